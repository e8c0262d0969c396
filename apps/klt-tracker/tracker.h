// SPDX-License-Identifier: MIT
// One stream's tracker: its buffers, the GPU work of a job, and the features' identities.
#pragma once

#include "core/plan.h"
#include "task.h"

#include <optional>
#include <span>
#include <vector>

namespace rtgpu::klt {

enum class Select { as_needed, always, never };

class Tracker {
public:
	// Before the task's first job. Nothing is allocated after this.
	Tracker(const Task &owner, const Settings &settings, Size size);

	// Within a job: moves the features into the next frame, under one token.
	void step(const uint8_t *pixels, const std::optional<Homography> &prediction = {},
		  Select select = Select::as_needed);

	// By slot. Only those for which is_live() holds mean anything.
	std::span<const Point> points() const { return { table, slot_ids.size() }; }
	std::span<const uint64_t> ids() const { return slot_ids; }

	int live_features() const { return live; }
	// Of the latest step.
	int gpu() const { return latest_gpu; }

private:
	enum class Work { track, select };

	static int launch(const lgpu_launch *on, void *self);
	void check_launch(int result) const;
	void run(Work next);
	bool needs_features() const;
	void note_losses();
	void name_new_features();

	lgpu_task *task;
	Frame frame{};
	lgpu_buffer *state = nullptr;
	lgpu_buffer *scratch = nullptr;
	Point *table; // the host's copy
	std::vector<uint64_t> slot_ids;
	uint64_t next_id = 0;
	int live = 0;
	int live_after_selection = 0;
	int frames_since_selection = 0;
	int latest_gpu = -1;
	Work work = Work::track;
	const char *launch_failure = nullptr;
};

} // namespace rtgpu::klt
