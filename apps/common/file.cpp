// SPDX-License-Identifier: MIT
#include "common/file.h"

#include "common/error.h"

#include <algorithm>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace rtgpu {
namespace {

// Copies of a task that name one file would each replace the others' output. A lock on a byte of
// the folder, chosen by the file's name, gives them away and leaves nothing behind. A folder takes
// only read locks, so each asks who is in the way of a write lock. Without locks there is no check.
File claim_name(const std::filesystem::path &path)
{
	File folder(std::fopen((path.parent_path() / ".").c_str(), "re"));
	flock byte{ .l_type = F_RDLCK, .l_len = 1 };
	byte.l_start = off_t(std::filesystem::hash_value(path.filename()) >> 2);
	if (!folder || fcntl(fileno(folder.get()), F_OFD_SETLK, &byte) != 0)
		return {};
	byte.l_type = F_WRLCK;
	if (fcntl(fileno(folder.get()), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK)
		throw BadInput(
			path.string() +
			": another task is going to write this file; name another, or in a task set put {task} in the name");
	return folder;
}

bool is_standard_output(const std::string &path)
{
	struct stat named {};
	struct stat output {};
	return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
	       named.st_dev == output.st_dev && named.st_ino == output.st_ino;
}

} // namespace

File open_input(const std::string &path)
{
	File file(std::fopen(path.c_str(), "rbe"));
	if (!file)
		throw BadInput(path + ": cannot be read (" + describe_errno(errno) +
			       "); check its name and permissions");
	return file;
}

std::string with_task_name(std::string path, std::string name)
{
	constexpr std::string_view mark = "{task}";
	std::replace(name.begin(), name.end(), '/', '_');
	for (size_t at = 0; (at = path.find(mark, at)) != path.npos; at += name.size())
		path.replace(at, mark.size(), name);
	return path;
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

	draft_path = std::filesystem::path(path).replace_filename(".rtgpu-draft-" +
								  std::to_string(gettid()));
	if (!File(std::fopen(draft_path.c_str(), "wbxe")))
		throw refuse(errno);
	unlink(draft_path.c_str());
	claim = claim_name(path);
}

File Output::open() const
{
	if (!draft_path.empty())
		return File(std::fopen(draft_path.c_str(), "wbxe"));
	// Opened afresh, a file that the shell appends to would be emptied.
	if (is_standard_output(path))
		return File(fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "wb"));
	return File(std::fopen(path.c_str(), "wbe"));
}

void Output::write(const std::function<void(FILE *)> &fill) const
{
	const bool has_draft = !draft_path.empty();
	File file = open();
	if (file) {
		struct stat replaced {};
		if (has_draft && stat(path.c_str(), &replaced) == 0)
			fchmod(fileno(file.get()), replaced.st_mode & ACCESSPERMS);
		try {
			fill(file.get());
		} catch (...) {
			if (has_draft)
				unlink(draft_path.c_str());
			throw;
		}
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

} // namespace rtgpu
