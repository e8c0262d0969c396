// SPDX-License-Identifier: MIT
// The simulated plant. Each mode is an unstable oscillator that saturates (Stuart and Landau):
//
//   da/dt = (growth * (1 - |a|^2 / saturation^2) + i rotation(t)) * a + coupling * field + noise
//
// Amplitudes are in counts of the digitizer. Every shot has the same noise.
#pragma once

#include "core/shot.h"

#include <random>

namespace rtgpu::plasma {

// The wall delays the coils' field. Its angle is chosen so that feedback suppresses at the phase
// at which it did in HBT-EP (Kato and others, Zero-Copy I/O, section 4).
constexpr double suppressing_degrees = 100, exciting_degrees = suppressing_degrees + 180;

class Plasma {
public:
	Plasma();

	// What the digitizer reads, without tags.
	Frame sense();
	// Lets one sample period pass under the field of @coils.
	void advance(const Frame &coils);
	Amplitudes amplitudes() const;

private:
	double noise(double most);

	Complex at_sensors[sensor_count][mode_count];
	Complex at_coils[coil_count][mode_count];
	Complex phasors[mode_count];
	double time_s = 0;
	std::minstd_rand random;
};

} // namespace rtgpu::plasma
