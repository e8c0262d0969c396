// SPDX-License-Identifier: MIT
// The PTask variant: the graph of the paper's figure 8. It has no thread, copy or wait of its own.
#include "device/kernels.h"
#include "device/platform.h"
#include "variants/pipeline.h"

#include <ptask.hpp>

namespace rtgpu::gesture {
namespace {

using ptask::Call;
using ptask::Template;

// A frame for each of catusb, copy in, the kernels, copy out and hidinput, and some to spare.
constexpr unsigned int frames_under_way = 8;
constexpr size_t longest_name = 63;

template <typename T>
const T &argument(const Call &call, int index)
{
	return *static_cast<const T *>(call.arguments[index]);
}

// The same function queues the work on a card, and computes on the emulated device.
ptask::Kernel kernel(const char *(*launch)(const Call &))
{
	const auto checked = [launch](const Call &call) {
		if (const char *cause = launch(call))
			throw std::runtime_error(cause);
	};

	return { .launcher = checked, .emulated = checked };
}

const char *launch_xform(const Call &call)
{
	return transform(call.stream, argument<Projection>(call, 0), argument<Depth *>(call, 1),
			 argument<RawCell *>(call, 2), true);
}

const char *launch_filter(const Call &call)
{
	return filter(call.stream, argument<Size>(call, 0), argument<RawCell *>(call, 1),
		      argument<RawCell *>(call, 2), argument<Cell *>(call, 3));
}

class Dataflow final : public Pipeline {
public:
	Dataflow(const Cameras &from, const Platform &platform, uint64_t period_ns)
		: name(platform.name().substr(0, longest_name)), cameras(from),
		  detector(from.calibration),
		  graph(ptask::Runtime({ .domain = platform.info().name, .name = name }),
			{ .name = name, .period_ns = period_ns })
	{
		const Size grid = cameras.calibration.grid();
		const Template raw = Template::array<RawCell>(grid.width, grid.height);
		const Template smooth = Template::array<Cell>(grid.width, grid.height);
		ptask::Ptask filter = graph.gpu_task("filter", kernel(launch_filter));
		ptask::Ptask hidinput = graph.cpu_task("hidinput", [this](const Call &call) {
			call.port<Report>(1)[0] = detector.step(call.port<Cell>(0).data());
		});

		filter.constant(grid);
		for (int i = 0; i < camera_count; i++) {
			const ptask::Port cloud = add_camera(i, raw);

			graph.connect(cloud, filter.input("cloud" + std::to_string(i), raw), inner);
		}
		graph.connect(filter.output("smooth", smooth), hidinput.input("cloud", smooth),
			      inner);
		reports = graph.output(hidinput.output("report", Template::array<Report>()), edge);
	}

	void start()
	{
		graph.run();
		for (int i = 0; i < camera_count; i++)
			push(feeds[i].projection, cameras.calibration.projection(i));
	}

	std::string dot() const { return graph.dot(); }
	unsigned int depth() const override { return frames_under_way; }

	void submit(uint64_t frame) override
	{
		try {
			for (Feed &feed : feeds)
				push(feed.frames, frame);
		} catch (const ptask::Error &error) {
			if (error.code() == EPIPE)
				throw RunIsOver();
			throw;
		}
	}

	Report collect() override
	{
		try {
			if (const ptask::Block block = reports.pull())
				return block.read<Report>()[0];
		} catch (const ptask::Error &) {
			blame_a_frame();
			throw;
		}
		throw RunIsOver();
	}

private:
	static inline const ptask::ChannelParams inner = { .capacity = 2 },
						 edge = { .capacity = frames_under_way };

	struct Feed {
		ptask::Channel frames, projection;
		uint64_t bad_frame = UINT64_MAX;
		std::exception_ptr failure;
	};

	// Returns the port of the camera's cloud.
	ptask::Port add_camera(int i, const Template &raw)
	{
		const Size size = cameras.calibration.frame;
		const Template image = Template::array<Depth>(size.width, size.height);
		ptask::Ptask catusb =
			graph.cpu_task("catusb" + std::to_string(i),
				       [this, i](const Call &call) { capture(i, call); });
		ptask::Ptask xform =
			graph.gpu_task("xform" + std::to_string(i), kernel(launch_xform));

		feeds[i].frames =
			graph.input(catusb.input("frame", Template::array<uint64_t>()), edge);
		feeds[i].projection = graph.input(xform.sticky("calibration",
							       Template::opaque(sizeof(Projection)),
							       ptask::Binding::parameter));
		graph.connect(catusb.output("depth", image), xform.input("depth", image), inner);
		return xform.output("cloud", raw);
	}

	// Straight into the datablock, which is pinned.
	void capture(int camera, const Call &call)
	{
		const uint64_t frame = call.port<uint64_t>(0)[0];

		try {
			cameras.capture(camera, frame, call.port<Depth>(1).data());
		} catch (...) {
			feeds[camera].bad_frame = frame;
			feeds[camera].failure = std::current_exception();
			throw;
		}
	}

	// The graph's error has only the text of what a camera threw, and not its kind.
	void blame_a_frame()
	{
		graph.terminate();
		if (const Feed &first = feeds[feeds[1].bad_frame < feeds[0].bad_frame];
		    first.failure)
			std::rethrow_exception(first.failure);
	}

	template <typename T>
	static void push(ptask::Channel &channel, const T &value)
	{
		channel.push_copy(std::span(&value, 1));
	}

	const std::string name;
	const Cameras &cameras;
	Detector detector;
	Feed feeds[camera_count];
	ptask::Channel reports;
	ptask::Graph graph; // last, so that its ptasks end before what they use
};

} // namespace

std::unique_ptr<Pipeline> make_graph(const Cameras &cameras, const Platform &platform,
				     uint64_t period_ns)
{
	auto dataflow = std::make_unique<Dataflow>(cameras, platform, period_ns);

	dataflow->start();
	return dataflow;
}

std::string draw_graph(const Cameras &cameras, const Platform &platform, uint64_t period_ns)
{
	return Dataflow(cameras, platform, period_ns).dot();
}

} // namespace rtgpu::gesture
