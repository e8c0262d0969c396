// SPDX-License-Identifier: MIT
#include "core/tokamak.h"

namespace rtgpu::plasma {
namespace {

constexpr int rings = 4;

template <typename Number>
Phasor<Number> to_fixed(Complex value, int bits)
{
	return { Number(std::lround(std::ldexp(value.real(), bits))),
		 Number(std::lround(std::ldexp(value.imag(), bits))) };
}

LaneWeights design_weights(int lane)
{
	LaneWeights weights;

	// The patterns are orthogonal, so their least-squares fit is a plain projection.
	for (int mode = 0; mode < mode_count; mode++) {
		for (int i = 0; i < sensors_per_lane; i++)
			weights.sensors[i][mode] = to_fixed<int16_t>(
				pattern(modes[mode], lane * sensors_per_lane + i, sensor_count) *
					(2.0 / sensor_count),
				sensor_bits);
		for (int i = 0; i < coils_per_lane; i++)
			weights.coils[i][mode] = to_fixed<int16_t>(
				pattern(modes[mode], lane * coils_per_lane + i, coil_count),
				coil_bits);
	}
	return weights;
}

} // namespace

Complex pattern(const Mode &mode, int index, int count)
{
	const int per_ring = count / rings, ring = index / per_ring, place = index % per_ring;

	return std::polar(1.0, full_turn * (double(mode.m * ring) / rings +
					    double(mode.n * place) / per_ring));
}

Law design_law(Setting setting)
{
	Law law;

	for (int lane = 0; lane < lanes; lane++)
		law.weights[lane] = design_weights(lane);
	for (int mode = 0; mode < mode_count; mode++)
		law.feedback.poles[mode] = to_fixed<int32_t>(
			std::polar(filter_memory,
				   full_turn * modes[mode].rotation_hz * sample_period_s),
			pole_bits);
	law.feedback.intake = to_fixed<int32_t>(1 - filter_memory, pole_bits).re;
	law.feedback.shift = to_fixed<int32_t>(
		std::polar(setting.gain, full_turn * setting.phase_degrees / 360), shift_bits);
	return law;
}

} // namespace rtgpu::plasma
