// SPDX-License-Identifier: MIT
// The control law, a lane's share at a time. The card, the emulated device and the reference all
// compute it from this source, and in integers, so the order of a sum cannot change a bit.
//
//   separate   m = (2 / 96) sum of sample * exp(i angle)        for each mode
//   filter     z = pole * z + (1 - |pole|) * m                  a band-pass at the mode's rotation
//   shift      u = gain * exp(i phase) * z
//   drive      coil = sum over the modes of Re(u * exp(-i angle))
#pragma once

#include "core/frame.h"

namespace rtgpu::plasma {

constexpr int mode_count = 4;

// Bits after the point. The first and the last are as many as keep a sum of 32 bits from
// overflowing, whatever the samples.
constexpr int sensor_bits = 15, pole_bits = 15, state_bits = 8, shift_bits = 12, coil_bits = 13;

template <typename Number>
struct Phasor {
	Number re, im;
};

struct Modes {
	Phasor<int32_t> of[mode_count];
};

struct LaneWeights {
	Phasor<int16_t> sensors[sensors_per_lane][mode_count];
	Phasor<int16_t> coils[coils_per_lane][mode_count];
};

struct Feedback {
	Phasor<int32_t> poles[mode_count];
	int32_t intake; // 1 - |pole|
	Phasor<int32_t> shift;
};

struct Law {
	LaneWeights weights[lanes];
	Feedback feedback;
};

PLASMA_SHARED int32_t round_off(int64_t value, int bits)
{
	return int32_t((value + (int64_t(1) << (bits - 1))) >> bits);
}

PLASMA_SHARED int16_t saturate(int32_t value)
{
	return int16_t(value < INT16_MIN ? INT16_MIN : value > INT16_MAX ? INT16_MAX : value);
}

PLASMA_SHARED Phasor<int64_t> operator*(Phasor<int32_t> a, Phasor<int32_t> b)
{
	return { int64_t(a.re) * b.re - int64_t(a.im) * b.im,
		 int64_t(a.re) * b.im + int64_t(a.im) * b.re };
}

// Adds what one lane's sensors see of each mode to @sums.
PLASMA_SHARED void separate(const LaneWeights &weights, Word input, Modes &sums)
{
	for (int i = 0; i < sensors_per_lane; i++) {
		for (int mode = 0; mode < mode_count; mode++) {
			sums.of[mode].re += weights.sensors[i][mode].re * sample_of(input, i);
			sums.of[mode].im += weights.sensors[i][mode].im * sample_of(input, i);
		}
	}
}

// Moves one mode's filter @z on by the @sum of all lanes. Returns the field that the coils make.
PLASMA_SHARED Phasor<int32_t> filter_and_shift(const Feedback &feedback, Phasor<int32_t> pole,
					       Phasor<int32_t> sum, Phasor<int32_t> &z)
{
	constexpr int excess_bits = sensor_bits - state_bits;
	Phasor<int64_t> next = pole * z;

	next.re += int64_t(feedback.intake) * (sum.re >> excess_bits);
	next.im += int64_t(feedback.intake) * (sum.im >> excess_bits);
	z = { round_off(next.re, pole_bits), round_off(next.im, pole_bits) };

	const Phasor<int64_t> u = feedback.shift * z;
	return { saturate(round_off(u.re, shift_bits + state_bits)),
		 saturate(round_off(u.im, shift_bits + state_bits)) };
}

// One lane's coils, without a tag.
PLASMA_SHARED Word drive(const LaneWeights &weights, const Modes &field)
{
	Word output = 0;

	for (int i = 0; i < coils_per_lane; i++) {
		int32_t sum = 0;

		for (int mode = 0; mode < mode_count; mode++)
			sum += weights.coils[i][mode].re * field.of[mode].re +
			       weights.coils[i][mode].im * field.of[mode].im;
		output |= sample_bits(saturate(round_off(sum, coil_bits)), i);
	}
	return output;
}

// A whole cycle on a CPU, without tags.
inline Frame respond(const Law &law, const Frame &input, Modes &state)
{
	Modes sums{}, field;
	Frame output;

	for (int lane = 0; lane < lanes; lane++)
		separate(law.weights[lane], input.words[lane], sums);
	for (int mode = 0; mode < mode_count; mode++)
		field.of[mode] = filter_and_shift(law.feedback, law.feedback.poles[mode],
						  sums.of[mode], state.of[mode]);
	for (int lane = 0; lane < lanes; lane++)
		output.words[lane] = drive(law.weights[lane], field);
	return output;
}

} // namespace rtgpu::plasma
