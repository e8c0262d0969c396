// SPDX-License-Identifier: MIT
// What the controller knows of the machine, and the law's coefficients that follow from it.
#pragma once

#include "core/law.h"

#include <complex>
#include <numbers>

namespace rtgpu::plasma {

using Complex = std::complex<double>;

constexpr double full_turn = 2 * std::numbers::pi;
constexpr double sample_period_s = 5e-6; // of the plasma's time, however long a cycle takes
constexpr double filter_memory = 0.8; // |pole|
constexpr int max_gain = 8;

// A helical perturbation, with m periods the short way around the torus and n the long way.
struct Mode {
	int m, n;
	double rotation_hz;
};

constexpr Mode modes[mode_count] = { { 2, 1, 6e3 }, { 3, 1, 8e3 }, { 3, 2, 11e3 }, { 5, 2, 14e3 } };

// exp(i angle) of @mode at sensor or coil @index of @count, which lie evenly in four rings.
Complex pattern(const Mode &mode, int index, int count);

struct Setting {
	double gain = 0;
	double phase_degrees = 0;

	bool operator==(const Setting &) const = default;
};

Law design_law(Setting setting);

} // namespace rtgpu::plasma
