// SPDX-License-Identifier: MIT
// SIGINT and SIGTERM end the shot in good order, and then end the process as they would have.
#include "app.h"

#include <csignal>
#include <cstdio>

#include <unistd.h>

namespace {

constexpr unsigned int grace_s = 1;

rtgpu::plasma::StopFlag stop;
std::atomic<int> stop_signal;

void die_of_stop_signal()
{
	std::signal(stop_signal, SIG_DFL);
	std::raise(stop_signal);
}

// The next job may be far off. The plant ends with its socket, and the locks are handed on.
void die_if_deaf(int)
{
	if (stop.is_deaf)
		die_of_stop_signal();
	alarm(grace_s);
}

void ask_to_stop(int number)
{
	stop_signal = number;
	stop.is_asked = true;
	std::signal(SIGALRM, die_if_deaf);
	alarm(grace_s);
}

} // namespace

int main(int argc, char **argv)
{
	std::signal(SIGINT, ask_to_stop);
	std::signal(SIGTERM, ask_to_stop);
	if (std::signal(SIGHUP, ask_to_stop) == SIG_IGN) // under nohup
		std::signal(SIGHUP, SIG_IGN);
	const int status = rtgpu::plasma::run_command(argc, argv, stop);

	if (stop_signal) {
		std::fflush(stdout);
		die_of_stop_signal();
	}
	return status;
}
