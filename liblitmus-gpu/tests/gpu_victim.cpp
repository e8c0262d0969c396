// SPDX-License-Identifier: MIT
// A task that comes to grief on a card. It is a program because a fault spoils its whole process's
// context, and a mere fork of the test could not use CUDA. It says on its output how far it is.
#include <iostream>

#include "gpu_kernels.h"
#include "handles.h"

namespace {

using namespace bench;

constexpr lgpu_task_params hourly = { .period_ns = 3600 * second };

int fault_when_told(const lgpu_launch *on, void *)
{
	std::cout << "holding\n";
	std::cin.get();
	return launch_increment(on, nullptr, 1);
}

std::string fault(const char *domain)
{
	const Task task(domain, hourly);

	task.enter();
	const int err = lgpu_execute(task, fault_when_told, nullptr);

	return std::string(lgpu_error_name(err)) + ": " + lgpu_last_error();
}

void hold(const char *domain)
{
	const Task task(domain, hourly);
	auto *gate = new (task.pinned(sizeof(Gate))) Gate{};
	lgpu_launch on;

	task.enter();
	check(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE));
	check(lgpu_engine_get_launch(task, &on));
	if (launch_wait_at(&on, gate))
		throw std::runtime_error("the kernel was not launched");
	while (!gate->entered)
		sleep_for(100 * us);
	std::cout << "holding\n";
	pause();
}

} // namespace

// gpu-victim DOMAIN fault|hold
int main(int argc, char **argv)
try {
	if (argc != 3)
		return 2;
	std::cout << std::unitbuf;
	if (std::string_view(argv[2]) == "fault")
		std::cout << fault(argv[1]) + '\n';
	else
		hold(argv[1]);
	pause(); // its locks must be free without its death
} catch (const std::exception &error) {
	std::cout << error.what() << '\n';
	return 1;
}
