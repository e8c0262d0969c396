// SPDX-License-Identifier: MIT
#pragma once

#include "core/plan.h"

#include <cstdio>
#include <span>
#include <vector>

namespace rtgpu::klt {

// Where every feature was in every frame.
class TrackLog {
public:
	struct Sighting {
		uint64_t id;
		Point point;
	};

	// Takes and touches all of its memory, so that record() causes no page fault.
	TrackLog(size_t frames, int features);

	// Adds a frame, from a tracker's slots. Does nothing once the log is full.
	void record(std::span<const Point> points, std::span<const uint64_t> ids);

	size_t frames() const { return recorded; }
	// In no order until sort().
	std::span<const Sighting> frame(size_t index) const;
	// Each frame by id. That is too slow to belong in a job.
	void sort();

	size_t sightings() const { return ends[recorded]; }
	uint64_t tracks() const { return id_count; }

	void write_csv(FILE *file) const;

private:
	std::vector<Sighting> all;
	std::vector<size_t> ends; // of no frames, of one, of two...
	size_t recorded = 0;
	uint64_t id_count = 0;
};

} // namespace rtgpu::klt
