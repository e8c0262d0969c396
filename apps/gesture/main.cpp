// SPDX-License-Identifier: MIT
// SIGINT and SIGTERM end the run in good order, and then end the process as they would have. A
// second one ends it at once, as the first does a stage, which has nothing to save.
#include "app.h"
#include "options.h"

#include <csignal>

namespace {

std::atomic<bool> stop;
std::atomic<int> stop_signal;

void ask_to_stop(int number)
{
	stop_signal = number;
	stop = true;
	std::signal(number, SIG_DFL);
}

} // namespace

int main(int argc, char **argv)
{
	using namespace rtgpu::gesture;

	// The write that meets a closed pipe, or the limit on a file's size, reports it.
	std::signal(SIGPIPE, SIG_IGN);
	std::signal(SIGXFSZ, SIG_IGN);
	if (argc > 1 && command_of(argv[1]) <= Command::generate) {
		std::signal(SIGINT, ask_to_stop);
		std::signal(SIGTERM, ask_to_stop);
		if (std::signal(SIGHUP, ask_to_stop) == SIG_IGN) // under nohup
			std::signal(SIGHUP, SIG_IGN);
	}
	const int status = run_command(argc, argv, stop);

	if (stop_signal)
		std::raise(stop_signal);
	return status;
}
