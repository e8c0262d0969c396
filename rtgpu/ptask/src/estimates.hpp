// SPDX-License-Identifier: MIT
// How long ptasks take on a GPU, learnt from nothing but the lengths of whole holds.
#pragma once

#include <cstdint>
#include <span>

namespace ptask::detail {

// A ptask runs alone so many times. The shortest counts, since the first are often slow.
constexpr uint64_t trial_invocations = 3;

struct Estimate {
	double cost_ns = 0; // keeps holds within their limit; 0 until its trials are over
	double charge_ns = 0; // sets shares: its part of its latest hold
	double alone_ns = 0; // a hold of its own
	uint64_t trials = 0;
};

// One GPU's. It takes a hold to last for one set-up, and for what each ptask adds to that.
class Estimator {
public:
	explicit Estimator(double hold_limit_ns) : limit_ns(hold_limit_ns) {}

	void learn(std::span<Estimate *const> hold, double held_ns, bool was_fused);

private:
	double added_ns(const Estimate &ptask) const;
	double expected_ns(std::span<Estimate *const> hold) const;
	void learn_costs(std::span<Estimate *const> hold, double held_ns) const;
	void learn_setup(std::span<Estimate *const> hold, double held_ns);

	const double limit_ns;
	double setup_ns = 0;
	unsigned int setup_samples = 0;
};

// For the members of a segment, or the cheapest would earn them all its turns.
void charge_alike(std::span<Estimate *const> members);

} // namespace ptask::detail
