// SPDX-License-Identifier: MIT
#include "report/output.h"

#include "common/error.h"
#include "common/file.h"

#include <filesystem>

#include <sys/stat.h>
#include <unistd.h>

namespace rtgpu::plasma {
namespace {

namespace fs = std::filesystem;

// An errno, or 0.
int why_unwritable(const fs::path &path)
{
	struct stat status {};

	if (!stat(path.c_str(), &status))
		return S_ISDIR(status.st_mode) ? EISDIR : access(path.c_str(), W_OK) ? errno : 0;
	if (errno != ENOENT)
		return errno;
	return access((path.parent_path() / ".").c_str(), W_OK) ? errno : 0;
}

} // namespace

Output::Output(std::string pattern, std::string task_name)
	: path(with_task_name(std::move(pattern), std::move(task_name)))
{
	if (const int error = why_unwritable(path))
		throw BadInput(path + ": cannot be written (" +
			       std::generic_category().message(error) +
			       "); name a file in a folder that exists, and that you may write to");
}

bool Output::is_same_file(const Output &other) const
{
	return fs::absolute(path).lexically_normal() == fs::absolute(other.path).lexically_normal();
}

void Output::write(const std::function<void(FILE *)> &fill) const
{
	if (FILE *file = std::fopen(path.c_str(), "we")) {
		fill(file);
		const bool has_failed = std::ferror(file);
		if (!std::fclose(file) && !has_failed)
			return;
	}
	const std::string why = std::generic_category().message(errno);
	throw std::runtime_error(path + ": could not be written (" + why +
				 "); make room, or name another place");
}

} // namespace rtgpu::plasma
