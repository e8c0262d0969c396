// SPDX-License-Identifier: MIT
// What crosses the bus in one cycle, each way: 32 words of 64 bits, one for each lane of a warp.
//
// Every word carries its cycle's tag above its samples. An aligned word arrives whole, so a reader
// that sees the tag in all of them has the frame, in whatever order they came. No flag follows the
// data, and so neither side needs a fence or a second trip over the bus.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define PLASMA_SHARED __host__ __device__ inline
#else
#define PLASMA_SHARED inline
#endif

namespace rtgpu::plasma {

constexpr int lanes = 32;
constexpr int sensors_per_lane = 3, sensor_count = lanes * sensors_per_lane;
constexpr int coils_per_lane = 2, coil_count = lanes * coils_per_lane;

using Word = uint64_t;
using Tag = uint16_t;

// Fresh memory has it, and a shot's last frame, so no shot can take another's frame for its own.
constexpr Tag rest_tag = 0;
// In any word of an input it ends the kernel. In an output it says that the kernel ended early.
constexpr Tag abort_tag = 0xffff;

// The tag of frame number @frame, in a shot of @frames.
PLASMA_SHARED Tag tag_for(uint32_t frame, uint32_t frames)
{
	return frame + 1 == frames ? rest_tag : Tag(1 + frame % (abort_tag - 1));
}

PLASMA_SHARED Tag tag_of(Word word)
{
	return Tag(word >> 48);
}

PLASMA_SHARED Word with_tag(Word word, Tag tag)
{
	return word << 16 >> 16 | Word(tag) << 48;
}

PLASMA_SHARED int16_t sample_of(Word word, int index)
{
	return int16_t(word >> 16 * index);
}

PLASMA_SHARED Word sample_bits(int16_t sample, int index)
{
	return Word(uint16_t(sample)) << 16 * index;
}

struct alignas(lanes * sizeof(Word)) Frame {
	Word words[lanes];

	Frame tagged(Tag tag) const
	{
		Frame result;
		for (int lane = 0; lane < lanes; lane++)
			result.words[lane] = with_tag(words[lane], tag);
		return result;
	}

	bool operator==(const Frame &) const = default;
};

// The layout of each buffer.
struct Port {
	Frame input;
	Frame output;
	Word outcome; // an Outcome, in the pinned buffer only
};

enum Outcome : Word { running, finished, aborted, starved };

} // namespace rtgpu::plasma
