// SPDX-License-Identifier: MIT
#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace rtgpu {

struct FileCloser {
	void operator()(FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, FileCloser>;

// Throws BadInput.
File open_input(const std::string &path);

bool has_byte_order_mark(std::string_view bytes);
// As UTF-8, whatever its byte-order mark says, with one kind of line end, of space and of minus
// sign. Throws BadInput, which ends with @if_too_large if the file has over @most_bytes.
std::string read_text(const std::string &path, size_t most_bytes, const std::string &if_too_large);

// @path with the task's @name for each {task}.
std::string with_task_name(std::string path, std::string name);

// A file that is written at the end of a run. One that is there already stays whole until the new
// one is. Links, pipes and devices are written through.
class Output {
public:
	// Throws BadInput if @target could not be written, or is another task's output.
	explicit Output(std::string target);

	// Throws Failure unless all that @fill writes reaches the file. If @fill throws, the
	// file stays as it was.
	void write(const std::function<void(FILE *)> &fill) const;

private:
	File open() const;

	std::string path;
	std::string draft_path; // empty when writing through
	File claim;
};

} // namespace rtgpu
