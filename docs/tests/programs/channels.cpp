// SPDX-License-Identifier: MIT
// Three processes, joined by named channels. Each frame must pass the filter, once and in order.
#include <cassert>

#include <sys/wait.h>
#include <unistd.h>

#include <ptask/named_channel.hpp>

constexpr auto image = ptask::Template::array<uint8_t>(8, 8);

static void negate(const uint8_t *frame, uint8_t *edges)
{
	edges[0] = ~frame[0];
}

static void read_camera(std::span<uint8_t> pixels)
{
	static uint8_t number;

	pixels[0] = number++;
}

static void own()
{
	const ptask::Runtime runtime;
	ptask::Graph graph(runtime);
	ptask::Ptask filter = graph.gpu_task("filter", { .emulated = ptask::on_host(negate) });

#include "ptask-processes/three-programs.cpp"
}

static void feed()
{
#include "ptask-processes/three-programs-2.cpp"
}

static void drain()
{
	const ptask::Runtime runtime({ .name = "tracker" });
	ptask::Graph graph(runtime);
	int frames = 0;
	ptask::Ptask tracker = graph.cpu_task("tracker", [&](const ptask::Call &call) {
		assert(call.port<uint8_t>(0)[0] == static_cast<uint8_t>(~frames));
		call.port<int>(1)[0] = ++frames;
	});
	ptask::Channel tracker_input = graph.input(tracker.input("edges", image));
	ptask::Channel counts = graph.output(tracker.output("count", ptask::Template::array<int>()),
					     { .capacity = 1000 });

	graph.run();
#include "ptask-processes/three-programs-3.cpp"

	tracker_input.close();
	while (counts.pull())
		;
	assert(frames == 1000);
}

int main()
{
	for (const auto program : { own, feed, drain }) {
		if (!fork()) {
			program();
			return 0;
		}
	}
	for (int status; wait(&status) > 0;)
		assert(status == 0);
}
