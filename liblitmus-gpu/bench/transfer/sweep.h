// SPDX-License-Identifier: MIT
// What the experiments share: their settings, and the timing of a grid of points.
#pragma once

#include "copier.h"

namespace bench {

struct Settings {
	bool is_real_time;
	uint64_t point_ns; // how long each point is measured for
	size_t largest_bytes;

	// From @least to @most, or to largest_bytes if that is less.
	std::vector<size_t> sizes(size_t least, size_t most, size_t factor) const;
};

struct Tally {
	uint64_t count = 0;
	double sum_ns = 0, max_ns = 0;

	void add(double one_ns);
	// Prints the row "LABELS,BYTES,SAMPLES,MEAN_NS,MAX_NS".
	void print(const std::string &labels, size_t bytes) const;
};

struct Point {
	std::string labels; // joined by commas
	size_t bytes;
	std::function<void()> step;
};

// The points take turns, in several rounds, so that a change on the host meets all alike.
void sweep(const Settings &settings, const std::vector<Point> &points);
// Runs @pass for each line of standard input, so that the caller can change the load in between.
void serve(const std::function<void()> &pass);

struct Scheme {
	const char *name;
	std::vector<lgpu_buffer *> buffers;
};

// @count buffers under each scheme that this host has, with a note if it lacks any.
std::vector<Scheme> make_schemes(const Task &task, size_t bytes, int count);

void run_methods(const Domain &domain, const Settings &settings);
void run_load(const Domain &domain, const Settings &settings);
void run_streams(const Domain &domain, const Settings &settings);
void run_throughput(const Domain &domain, const Settings &settings);
void run_matrix(const Domain &domain, const Settings &settings);

} // namespace bench
