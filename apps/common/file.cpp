// SPDX-License-Identifier: MIT
#include "common/file.h"

#include "common/error.h"

#include <algorithm>
#include <fcntl.h>
#include <filesystem>
#include <iconv.h>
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

// Null unless @bytes begin with the mark of UTF-32 or UTF-16, the first of which can begin with
// the second's.
const char *wide_encoding(std::string_view bytes)
{
	using namespace std::string_view_literals;
	if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv))
		return "UTF-32";
	return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ? "UTF-16" : nullptr;
}

std::string to_utf8(std::string bytes, const char *encoding, const std::string &path)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	if (intptr_t(converter) == -1)
		throw BadInput(path + ": this system cannot read " + encoding +
			       "; save the file as UTF-8");
	std::string text(bytes.size() / 2 * 3, '\0');
	char *from = bytes.data(), *to = text.data();
	size_t left = bytes.size(), room = text.size();
	iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	if (left != 0)
		throw BadInput(path + ": is not whole " + encoding + " text; save it as UTF-8");
	text.resize(text.size() - room);
	return text;
}

std::string tidied(std::string_view rest)
{
	constexpr std::pair<std::string_view, std::string_view> replacements[] = {
		{ "\xef\xbb\xbf", "" }, { "\r\r\n", "\n" },	 { "\r\n", "\n" }, { "\r", "\n" },
		{ "\xc2\xa0", " " },	{ "\xe2\x88\x92", "-" }, { "\x1a", "" },
	};
	std::string text;
	while (!rest.empty()) {
		const auto *found = std::ranges::find_if(replacements, [&](const auto &pair) {
			return rest[0] == pair.first[0] && rest.starts_with(pair.first);
		});
		const bool is_replaced = found != std::end(replacements);
		text += is_replaced ? found->second : rest.substr(0, 1);
		rest.remove_prefix(is_replaced ? found->first.size() : 1);
	}
	return text;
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

bool has_byte_order_mark(std::string_view bytes)
{
	return wide_encoding(bytes) || bytes.starts_with("\xef\xbb\xbf");
}

std::string read_text(const std::string &path, size_t most_bytes, const std::string &if_too_large)
{
	const File file = open_input(path);
	struct stat status {};
	if (fstat(fileno(file.get()), &status) == 0 && size_t(status.st_size) > most_bytes)
		throw BadInput(path + ": " + if_too_large);

	std::string bytes;
	char block[4096];
	for (size_t count = sizeof(block); count == sizeof(block) && bytes.size() <= most_bytes;) {
		count = std::fread(block, 1, sizeof(block), file.get());
		bytes.append(block, count);
	}
	if (bytes.size() > most_bytes) // a pipe has no size beforehand
		throw BadInput(path + ": " + if_too_large);
	if (std::ferror(file.get()))
		throw BadInput(path + ": cannot be read (" + describe_errno(errno) +
			       "); name a text file");
	if (const char *encoding = wide_encoding(bytes))
		bytes = to_utf8(std::move(bytes), encoding, path);
	if (const size_t at = bytes.find('\0'); at != bytes.npos)
		throw BadInput(path + ":" +
			       std::to_string(1 + std::count(&bytes[0], &bytes[at], '\n')) +
			       ": there is a NUL character; save the file as text, in UTF-8");
	return tidied(bytes);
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
