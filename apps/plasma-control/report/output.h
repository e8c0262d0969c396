// SPDX-License-Identifier: MIT
#pragma once

#include <cstdio>
#include <functional>
#include <string>

namespace rtgpu::plasma {

// A file that is checked before the first shot, and not touched until after the last.
class Output {
public:
	// {task} in @pattern stands for @task_name. Throws BadInput if it could not be written.
	Output(std::string pattern, std::string task_name);

	bool is_same_file(const Output &other) const;
	// Throws unless all that @fill writes reaches the file.
	void write(const std::function<void(FILE *)> &fill) const;

private:
	std::string path;
};

} // namespace rtgpu::plasma
