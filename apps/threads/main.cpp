// SPDX-License-Identifier: MIT
// rtgpu-threads runs a task set's apps as threads of one process, for `rtgpu run --threads`.
// Its arguments are, for each task: NAME FOLDER ARGC ARG0 ARG1...
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <sched.h>
#include <unistd.h>

#include <litmus_gpu_domain.h>

#include "app_main.h"

namespace {

using AppMain = int(int, char **);

struct Task {
	const char *name;
	const char *folder;
	AppMain *app;
	std::vector<char *> arguments; // ends in a null pointer, as main()'s do
	int status = rtgpu::exit_done;
};

AppMain *find_app(std::string_view command)
{
	if (command == "gesture")
		return rtgpu::gesture_main;
	if (command == "gpuspin")
		return rtgpu::gpuspin_main;
	if (command == "graphspin")
		return rtgpu::graphspin_main;
	if (command == "klt-tracker")
		return rtgpu::klt_tracker_main;
	if (command == "plasma-control")
		return rtgpu::plasma_control_main;
	throw std::invalid_argument("only rtgpu's own apps can run as threads, not " +
				    std::string(command));
}

std::vector<Task> parse_tasks(char **next, char **end)
{
	std::vector<Task> tasks;

	while (next != end) {
		const long count = end - next > 3 ? std::strtol(next[2], nullptr, 10) : 0;

		if (count < 1 || count > end - next - 3)
			throw std::invalid_argument("give NAME FOLDER ARGC ARG0... for each task");
		tasks.push_back(
			{ next[0], next[1], find_app(next[3]), { next + 3, next + 3 + count } });
		tasks.back().arguments.push_back(nullptr);
		next += 3 + count;
	}
	return tasks;
}

// Threads share a working folder, unless each takes a copy of it.
bool enter_folder(const Task &task)
{
	char here[4096];

	if (getcwd(here, sizeof(here)) && !std::strcmp(here, task.folder))
		return true;
	if (!unshare(CLONE_FS) && !chdir(task.folder))
		return true;
	std::fprintf(stderr, "%s: cannot work in %s: %s\n", task.name, task.folder,
		     std::strerror(errno));
	return false;
}

// Until a task has finished a job, the others are waiting for it to get ready.
bool has_begun(lgpu_domain *domain)
{
	lgpu_task_status status{};

	for (unsigned int id = 0; !lgpu_domain_get_task(domain, id, &status); id++)
		if (status.jobs)
			return true;
	return false;
}

void run_task(Task &task, lgpu_domain *domain)
{
	lgpu_thread_assign(task.name);
	task.status = enter_folder(task) ? task.app(static_cast<int>(task.arguments.size()) - 1,
						    task.arguments.data()) :
					   rtgpu::exit_bad_input;
	if (task.status == rtgpu::exit_done)
		return;
	std::fprintf(stderr, "%s: failed with status %d\n", task.name, task.status);
	if (!has_begun(domain))
		lgpu_domain_stop(domain);
}

int run_all(std::vector<Task> tasks)
{
	lgpu_domain *domain = nullptr;
	std::vector<std::jthread> threads;
	int status = rtgpu::exit_done;

	if (lgpu_domain_open(&domain, std::getenv("LGPU_DOMAIN")))
		throw std::invalid_argument(std::string("LGPU_DOMAIN: ") + lgpu_last_error());
	threads.reserve(tasks.size());
	try {
		for (Task &task : tasks)
			threads.emplace_back(run_task, std::ref(task), domain);
	} catch (const std::system_error &) {
		lgpu_domain_stop(domain);
		throw;
	}
	threads.clear();
	lgpu_domain_close(domain);
	for (const Task &task : tasks)
		status = std::max(status, task.status);
	return status;
}

} // namespace

int main(int argc, char **argv)
{
	try {
		return run_all(parse_tasks(argv + 1, argv + argc));
	} catch (const std::exception &error) {
		std::fprintf(stderr, "rtgpu-threads: %s\n", error.what());
		return dynamic_cast<const std::invalid_argument *>(&error) ? rtgpu::exit_bad_input :
									     rtgpu::exit_failed;
	}
}
