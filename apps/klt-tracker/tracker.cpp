// SPDX-License-Identifier: MIT
#include "tracker.h"

#include "common/error.h"
#include "device/kernels.h"

namespace rtgpu::klt {
namespace {

constexpr uint64_t no_id = UINT64_MAX;
// How often a scene with too few corners for the table is searched again.
constexpr int retry_frames = 10;

} // namespace

Tracker::Tracker(const Task &owner, const Settings &settings, Size size)
	: task(owner.get()), table(reinterpret_cast<Point *>(
				     owner.allocate_pinned(settings.features * sizeof(Point)))),
	  slot_ids(settings.features, no_id)
{
	if (owner.info().device == LGPU_DEVICE_CUDA && !cuda::is_built())
		throw BadInput(
			"this build has no CUDA kernels, as nvcc was not found: install CUDA 12 or later and build again, or choose the emulated device with --device emulated");

	frame.plan = make_plan(settings, size);
	std::fill_n(table, settings.features, Point{});
	check(lgpu_buffer_create(task, &state, frame.plan.state_bytes, LGPU_BUFFER_STATE),
	      "allocate the tracker's state");
	check(lgpu_buffer_create(task, &scratch, frame.plan.scratch_bytes, 0),
	      "allocate the tracker's scratch memory");

	// The state is all zeros, a black frame without features, and stays so.
	const auto warm_up = [](const lgpu_launch *on, void *self) {
		for (const Work each : { Work::track, Work::select }) {
			static_cast<Tracker *>(self)->work = each;
			if (const int result = launch(on, self))
				return result;
		}
		return 0;
	};
	check_launch(lgpu_task_warm_up(task, warm_up, this));
}

int Tracker::launch(const lgpu_launch *on, void *self)
{
	Tracker &tracker = *static_cast<Tracker *>(self);
	Frame &frame = tracker.frame;
	frame.state = static_cast<uint8_t *>(lgpu_buffer_address(tracker.state, on->gpu));
	frame.scratch = static_cast<uint8_t *>(lgpu_buffer_address(tracker.scratch, on->gpu));
	tracker.latest_gpu = on->gpu;

	const bool is_tracking = tracker.work == Work::track;
	if (on->device == LGPU_DEVICE_EMULATED) {
		(is_tracking ? emulated::track : emulated::select)(frame);
		return 0;
	}
	tracker.launch_failure = (is_tracking ? cuda::track : cuda::select)(frame, on->stream);
	return tracker.launch_failure ? -LGPU_EDEVICE : 0;
}

void Tracker::check_launch(int result) const
{
	if (launch_failure)
		throw Failure(std::string("cannot launch the tracker's kernels: ") +
			      launch_failure +
			      "; check the driver with 'rtgpu doctor', or use --device emulated");
	check(result, "run the tracker's kernels");
}

void Tracker::run(Work next)
{
	work = next;
	check_launch(lgpu_execute(task, launch, this));
	check(lgpu_copy_out_at(task, table, state, frame.plan.points_at, points().size_bytes()),
	      "copy the features out");
}

void Tracker::step(const uint8_t *pixels, const std::optional<Homography> &prediction,
		   Select select)
{
	frame.current ^= 1;
	frame.is_predicted = prediction.has_value();
	frame.prediction = prediction.value_or(Homography{});

	check(lgpu_token_acquire(task), "get a GPU");
	check(lgpu_copy_in_at(task, state, frame.plan.pyramid_at[frame.current], pixels,
			      frame.plan.sizes[0].area()),
	      "copy the frame in");
	run(Work::track);
	note_losses();
	if (select == Select::always || (select == Select::as_needed && needs_features())) {
		run(Work::select);
		name_new_features();
	}
	check(lgpu_token_release(task), "release the GPU");
}

bool Tracker::needs_features() const
{
	const Settings &settings = frame.plan.settings;
	if (live == 0)
		return true;
	if (float(live) >= settings.refill * float(settings.features))
		return false;
	return float(live) < settings.refill * float(live_after_selection) ||
	       frames_since_selection >= retry_frames;
}

void Tracker::note_losses()
{
	for (size_t slot = 0; slot < slot_ids.size(); slot++) {
		if (!is_live(table[slot]) && slot_ids[slot] != no_id) {
			slot_ids[slot] = no_id;
			live--;
		}
	}
	frames_since_selection = std::min(frames_since_selection + 1, retry_frames);
}

void Tracker::name_new_features()
{
	for (size_t slot = 0; slot < slot_ids.size(); slot++) {
		if (is_live(table[slot]) && slot_ids[slot] == no_id) {
			slot_ids[slot] = next_id++;
			live++;
		}
	}
	live_after_selection = live;
	frames_since_selection = 0;
}

} // namespace rtgpu::klt
