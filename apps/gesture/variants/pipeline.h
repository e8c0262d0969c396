// SPDX-License-Identifier: MIT
// The five ways to get from frames to reports. Failures throw.
#pragma once

#include "core/detector.h"
#include "io/cameras.h"

#include <functional>

namespace rtgpu::gesture {

class Platform;

enum class Variant { host, handcoded, modular, pipes, ptask };
constexpr const char *variant_names[] = { "host", "handcoded", "modular", "pipes", "ptask" };

// Thrown by a graph whose domain's run has ended, with frames still under way.
struct RunIsOver {};

class Pipeline {
public:
	virtual ~Pipeline() = default;

	// How many frames may have been submitted, and not yet collected.
	virtual unsigned int depth() const { return 1; }
	// Begins with that frame of the cameras. They come in order, from 0.
	virtual void submit(uint64_t frame) = 0;
	// Waits for the oldest.
	virtual Report collect() = 0;
	// What its other processes have used so far.
	virtual uint64_t child_cpu_ns() const { return 0; }
};

// @cameras and @platform must outlive the pipeline. @program takes the stages' commands.
std::unique_ptr<Pipeline> make_pipeline(Variant variant, const Cameras &cameras, Platform &platform,
					const char *program = "/proc/self/exe");
std::unique_ptr<Pipeline> make_pipes(const Cameras &cameras, const Platform &platform,
				     const char *program);
// With a period, each ptask is a real-time task.
std::unique_ptr<Pipeline> make_graph(const Cameras &cameras, const Platform &platform,
				     uint64_t period_ns);
// The PTask variant's graph, as DOT.
std::string draw_graph(const Cameras &cameras, const Platform &platform, uint64_t period_ns);

// Submits frames from @first on for as long as @await says, with up to @depth under way. If a frame
// is bad, those before it are delivered first.
void play(Pipeline &pipeline, unsigned int depth, uint64_t first,
	  const std::function<bool(uint64_t frame)> &await,
	  const std::function<void(const Report &)> &deliver);

} // namespace rtgpu::gesture
