// SPDX-License-Identifier: MIT
// A periodic graph, whose ptask must run as a task with the graph's name and timing.
#include <cassert>
#include <cstdio>

#include <ptask.hpp>

int main()
{
	const ptask::Kernel kernel = { .synthetic_ns = 1000 };

#include "ptask-real-time/your-own-program.cpp"

	ptask::Channel frames = graph.output(left.output("frame", ptask::Template::opaque(64)));

	graph.run();
	assert(frames.pull());
	// The test looks at the domain meanwhile.
	std::puts("running");
	std::fflush(stdout);
	std::getchar();
}
