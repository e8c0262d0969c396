// SPDX-License-Identifier: MIT
//
// A graph goes at the pace of its most overcharged ptask, and a hold of many tells little about
// each. So each is first timed alone. All those times include a set-up, which is learnt once for
// all: left to each ptask, the rarely run ones would be the last to shed it.
#include "estimates.hpp"

#include <algorithm>

namespace ptask::detail {
namespace {

constexpr unsigned int memory = 8, setup_memory = 64; // in holds

// The hold's thread may have been preempted, so a long one is believed only so far.
double error_ns(double held_ns, double expected_ns)
{
	return std::min(held_ns - expected_ns, expected_ns / 2);
}

void note_trial(Estimate &ptask, double held_ns)
{
	ptask.alone_ns = ptask.trials++ ? std::min(ptask.alone_ns, held_ns) : held_ns;
	ptask.charge_ns = ptask.alone_ns;
	if (ptask.trials == trial_invocations)
		ptask.cost_ns = ptask.alone_ns;
}

} // namespace

// Its launch takes time, however brief its kernel is.
double Estimator::added_ns(const Estimate &ptask) const
{
	return std::max(ptask.alone_ns - setup_ns, ptask.alone_ns / 8);
}

double Estimator::expected_ns(std::span<Estimate *const> hold) const
{
	double sum_ns = setup_ns;

	for (const Estimate *ptask : hold)
		sum_ns += added_ns(*ptask);
	return sum_ns;
}

// Costs keep holds short, so they jump if one was far over its limit.
void Estimator::learn_costs(std::span<Estimate *const> hold, double held_ns) const
{
	double sum_ns = 0;

	for (const Estimate *ptask : hold)
		sum_ns += ptask->cost_ns;
	const double gain = held_ns < sum_ns ? 0.5 : held_ns > 2 * limit_ns ? 1 : 0.25;

	for (Estimate *ptask : hold)
		ptask->cost_ns *= 1 + gain * (held_ns / sum_ns - 1);
}

// All ptasks but one have been spared theirs.
void Estimator::learn_setup(std::span<Estimate *const> hold, double held_ns)
{
	const double shortest_ns = std::ranges::min(hold, {}, &Estimate::alone_ns)->alone_ns;
	const auto spared = static_cast<double>(hold.size() - 1);

	setup_samples += setup_samples < setup_memory;
	setup_ns =
		std::clamp(setup_ns - error_ns(held_ns, expected_ns(hold)) / spared / setup_samples,
			   0.0, std::max(setup_ns, shortest_ns));
}

void Estimator::learn(std::span<Estimate *const> hold, double held_ns, bool was_fused)
{
	if (hold[0]->trials < trial_invocations) {
		note_trial(*hold[0], held_ns);
		return;
	}
	learn_costs(hold, held_ns);
	if (hold.size() > 1 && !was_fused) // kernels that run side by side save more than set-ups
		learn_setup(hold, held_ns);
	const double sum_ns = expected_ns(hold);
	const double change = error_ns(held_ns, sum_ns) / sum_ns / memory;

	for (Estimate *ptask : hold) {
		ptask->alone_ns += change * added_ns(*ptask);
		ptask->charge_ns = added_ns(*ptask) + setup_ns / static_cast<double>(hold.size());
	}
}

void charge_alike(std::span<Estimate *const> members)
{
	double sum_ns = 0;

	for (const Estimate *member : members)
		sum_ns += member->charge_ns;
	for (Estimate *member : members)
		member->charge_ns = sum_ns / static_cast<double>(members.size());
}

} // namespace ptask::detail
