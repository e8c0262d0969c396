// SPDX-License-Identifier: MIT
// The variants that are one process without PTask, and the loop that drives all five.
#include "variants/pipeline.h"

#include "device/kernels.h"
#include "device/platform.h"
#include "team.h"
#include "variants/modules.h"

namespace rtgpu::gesture {
namespace {

// Each step is shared out among all CPUs.
class Host final : public Pipeline {
public:
	explicit Host(const Cameras &from)
		: cameras(from), projections{ from.calibration.projection(0),
					      from.calibration.projection(1) },
		  size(from.calibration.frame), grid(from.calibration.grid()),
		  pair(camera_count * size.area()), cloud(grid.area()), smooth(grid.area()),
		  detector(from.calibration)
	{
	}

	void submit(uint64_t frame) override
	{
		team.for_each(camera_count + 1, [&](int i) {
			if (i < camera_count)
				cameras.capture(i, frame, &pair[i * size.area()]);
			else
				cpu::clear(grid, cloud.data());
		});
		team.for_each(camera_count * cpu::bands(size), [&](int i) {
			const int camera = i / cpu::bands(size);

			cpu::transform(projections[camera], &pair[camera * size.area()],
				       cloud.data(), i % cpu::bands(size));
		});
		team.for_each(cpu::bands(grid), [&](int band) {
			cpu::filter(grid, cloud.data(), cloud.data(), smooth.data(), band);
		});
	}

	Report collect() override { return detector.step(smooth.data()); }

private:
	const Cameras &cameras;
	Projection projections[camera_count];
	Size size, grid;
	std::vector<Depth> pair;
	std::vector<RawCell> cloud;
	std::vector<Cell> smooth;
	Detector detector;
	Team team;
};

// One copy in and one out. Frames take the lanes in turn, so that the card works on some while the
// thread fetches the next and searches the last.
class Handcoded final : public Pipeline {
public:
	Handcoded(const Cameras &from, Gpu &on)
		: cameras(from), projections{ from.calibration.projection(0),
					      from.calibration.projection(1) },
		  pair_bytes(from.calibration.pair_bytes()),
		  cloud_bytes(from.calibration.cloud_bytes()), gpu(on), detector(from.calibration)
	{
		for (Lane &lane : lanes)
			lane = { static_cast<Depth *>(gpu.pin(pair_bytes)),
				 static_cast<Cell *>(gpu.pin(cloud_bytes)),
				 gpu.allocate(pair_bytes),
				 gpu.allocate(from.calibration.raw_cloud_bytes()),
				 gpu.allocate(cloud_bytes) };
	}

	unsigned int depth() const override { return Gpu::lanes; }

	void submit(uint64_t frame) override
	{
		const int index = int(frame % Gpu::lanes);
		const Lane &lane = lanes[index];

		cameras.capture_pair(frame, lane.input);
		gpu.begin(index);
		gpu.copy_in(lane.pair, lane.input, pair_bytes);
		gpu.transform(projections, lane.pair, lane.cloud);
		gpu.filter(projections[0].grid, lane.cloud, lane.smooth);
		gpu.copy_out(lane.output, lane.smooth, cloud_bytes);
		gpu.end();
	}

	Report collect() override
	{
		const int index = int(collected++ % Gpu::lanes);

		gpu.wait(index);
		return detector.step(lanes[index].output);
	}

private:
	struct Lane {
		Depth *input;
		Cell *output;
		Gpu::Buffer pair, cloud, smooth;
	};

	const Cameras &cameras;
	Projection projections[camera_count];
	size_t pair_bytes, cloud_bytes;
	Gpu &gpu;
	Lane lanes[Gpu::lanes];
	uint64_t collected = 0;
	Detector detector;
};

class Modular final : public Pipeline {
public:
	Modular(const Cameras &from, Gpu &gpu)
		: cameras(from), xform(Module::Kind::xform, from.calibration, gpu),
		  filter(Module::Kind::filter, from.calibration, gpu),
		  pair(static_cast<Depth *>(gpu.pin(xform.input_bytes))), detector(from.calibration)
	{
	}

	void submit(uint64_t frame) override { cameras.capture_pair(frame, pair); }

	Report collect() override
	{
		return detector.step(static_cast<const Cell *>(filter(xform(pair))));
	}

private:
	const Cameras &cameras;
	Module xform, filter;
	Depth *pair;
	Detector detector;
};

} // namespace

std::unique_ptr<Pipeline> make_pipeline(Variant variant, const Cameras &cameras, Platform &platform,
					const char *program)
{
	switch (variant) {
	case Variant::host:
		return std::make_unique<Host>(cameras);
	case Variant::handcoded:
		return std::make_unique<Handcoded>(cameras, platform.gpu());
	case Variant::modular:
		return std::make_unique<Modular>(cameras, platform.gpu());
	case Variant::pipes:
		return make_pipes(cameras, platform, program);
	default:
		return make_graph(cameras, platform, 0);
	}
}

void play(Pipeline &pipeline, unsigned int depth, uint64_t first,
	  const std::function<bool(uint64_t)> &await,
	  const std::function<void(const Report &)> &deliver)
{
	std::exception_ptr failure;
	unsigned int under_way = 0;

	for (uint64_t frame = first; await(frame); frame++) {
		try {
			pipeline.submit(frame);
		} catch (...) {
			failure = std::current_exception();
			break;
		}
		if (++under_way == depth) {
			deliver(pipeline.collect());
			under_way--;
		}
	}
	while (under_way--)
		deliver(pipeline.collect());
	if (failure)
		std::rethrow_exception(failure);
}

} // namespace rtgpu::gesture
