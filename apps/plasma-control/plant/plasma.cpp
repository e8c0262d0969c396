// SPDX-License-Identifier: MIT
#include "plant/plasma.h"

namespace rtgpu::plasma {
namespace {

constexpr double saturation[mode_count] = { 3000, 4000, 2000, 1500 };
constexpr double growth_per_s = 2000;
constexpr double coupling_per_s = 4000;
// The rotation wanders about what the controller expects.
constexpr double wander_share = 0.05, wander_hz = 700;
constexpr double sensor_noise = 200, mode_noise = 40;

} // namespace

Plasma::Plasma()
{
	for (int mode = 0; mode < mode_count; mode++) {
		for (int i = 0; i < sensor_count; i++)
			at_sensors[i][mode] = pattern(modes[mode], i, sensor_count);
		for (int i = 0; i < coil_count; i++)
			at_coils[i][mode] = pattern(modes[mode], i, coil_count);
		phasors[mode] = std::polar(saturation[mode], double(mode));
	}
}

double Plasma::noise(double most)
{
	return most * (double(random()) * (2.0 / std::minstd_rand::max()) - 1);
}

Amplitudes Plasma::amplitudes() const
{
	Amplitudes result;

	for (int mode = 0; mode < mode_count; mode++)
		result[mode] = float(std::sqrt(std::norm(phasors[mode])));
	return result;
}

Frame Plasma::sense()
{
	Frame frame{};

	for (int i = 0; i < sensor_count; i++) {
		double field = noise(sensor_noise);

		for (int mode = 0; mode < mode_count; mode++)
			field += phasors[mode].real() * at_sensors[i][mode].real() +
				 phasors[mode].imag() * at_sensors[i][mode].imag();
		frame.words[i / sensors_per_lane] |=
			sample_bits(saturate(int32_t(field)), i % sensors_per_lane);
	}
	return frame;
}

void Plasma::advance(const Frame &coils)
{
	const Complex coupling =
		-std::polar(coupling_per_s, -full_turn * suppressing_degrees / 360);
	const double wander = 1 + wander_share * std::sin(full_turn * wander_hz * time_s);

	for (int mode = 0; mode < mode_count; mode++) {
		Complex &a = phasors[mode];
		Complex field;

		for (int i = 0; i < coil_count; i++)
			field += at_coils[i][mode] *
				 double(sample_of(coils.words[i / coils_per_lane],
						  i % coils_per_lane));
		field *= 2.0 / coil_count;

		const double growth = growth_per_s * (1 - std::norm(a / saturation[mode]));
		a += (growth * a + coupling * field) * sample_period_s;
		a += Complex{ noise(mode_noise), noise(mode_noise) };
		a *= std::polar(1.0,
				full_turn * modes[mode].rotation_hz * wander * sample_period_s);
	}
	time_s += sample_period_s;
}

} // namespace rtgpu::plasma
