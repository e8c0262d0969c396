// SPDX-License-Identifier: MIT
#include "io/file.h"

#include "error.h"

#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace rtgpu::klt {

File open_input(const std::string &path)
{
	File file(std::fopen(path.c_str(), "rbe"));
	if (!file)
		throw BadInput(path + ": cannot be read (" + describe_errno(errno) +
			       "); check its name and permissions");
	return file;
}

Output::Output(std::string target) : path(std::move(target))
{
	const auto refuse = [&](int error) {
		return BadInput(
			path + ": cannot be written (" + describe_errno(error) +
			"); name a file in a folder that exists, and that you may write to");
	};

	struct stat status {};
	if (lstat(path.c_str(), &status) == 0) {
		const bool is_plain = S_ISREG(status.st_mode);
		if (stat(path.c_str(), &status) != 0 || access(path.c_str(), W_OK) != 0)
			throw refuse(errno);
		if (S_ISDIR(status.st_mode))
			throw refuse(EISDIR);
		if (!is_plain)
			return;
	} else if (errno != ENOENT) {
		throw refuse(errno);
	}

	draft_path = std::filesystem::path(path).replace_filename(".klt-tracker-" +
								  std::to_string(gettid()));
	if (!File(std::fopen(draft_path.c_str(), "wbxe")))
		throw refuse(errno);
	unlink(draft_path.c_str());
}

void Output::write(const std::function<void(FILE *)> &fill) const
{
	const bool has_draft = !draft_path.empty();
	File file(has_draft ? std::fopen(draft_path.c_str(), "wbxe") :
			      std::fopen(path.c_str(), "wbe"));
	if (file) {
		struct stat replaced {};
		if (has_draft && stat(path.c_str(), &replaced) == 0)
			fchmod(fileno(file.get()), replaced.st_mode & ACCESSPERMS);
		fill(file.get());
		if (!std::ferror(file.get()) && std::fclose(file.release()) == 0 &&
		    (!has_draft || std::rename(draft_path.c_str(), path.c_str()) == 0))
			return;
	}
	const int error = errno;
	if (has_draft)
		unlink(draft_path.c_str());
	throw Failure(path + ": could not be written (" + describe_errno(error) +
		      "); make room, or name another place");
}

} // namespace rtgpu::klt
