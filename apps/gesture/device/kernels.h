// SPDX-License-Identifier: MIT
// The two kernels, which every variant runs.
//   transform: adds a frame's points to a cloud, which it first empties if @clears
//   filter:    merges two clouds, and smooths them
#pragma once

#include "core/cloud.h"

namespace rtgpu::gesture {

// On @stream of a card, where they only queue the work. A null stream stands for the emulated
// device, where they compute. They return null, or why the launch failed.
const char *transform(void *stream, const Projection &projection, const Depth *frame,
		      RawCell *cloud, bool clears);
const char *filter(void *stream, Size grid, const RawCell *a, const RawCell *b, Cell *smooth);

// Both cameras' frames, one after the other in @pair, into one cloud.
inline const char *transform_pair(void *stream, const Projection (&projections)[camera_count],
				  const Depth *pair, RawCell *cloud)
{
	for (int i = 0; i < camera_count; i++, pair += projections[0].frame.area())
		if (const char *cause = transform(stream, projections[i], pair, cloud, i == 0))
			return cause;
	return nullptr;
}

// In bands of rows, which different threads may compute at once.
namespace cpu {

constexpr int band_rows = 16;

constexpr int bands(Size size)
{
	return (size.height + band_rows - 1) / band_rows;
}

void clear(Size grid, RawCell *cloud);
void transform(const Projection &projection, const Depth *frame, RawCell *cloud, int band);
void filter(Size grid, const RawCell *a, const RawCell *b, Cell *smooth, int band);

} // namespace cpu

namespace cuda {

bool is_built();
const char *transform(void *stream, const Projection &projection, const Depth *frame,
		      RawCell *cloud, bool clears);
const char *filter(void *stream, Size grid, const RawCell *a, const RawCell *b, Cell *smooth);

} // namespace cuda
} // namespace rtgpu::gesture
