// SPDX-License-Identifier: MIT
// bench-control: the controller's cycle under each scheme, beside a kernel that only echoes.
#include "controller.h"
#include "plant/plasma.h"

#include <result.h>

namespace rtgpu::plasma {
namespace {

struct Effort {
	int rounds;
	uint32_t cycles;
};

constexpr Effort on_a_card = { 10, 2000 }, when_emulated = { 2, 200 };

struct Contender {
	Shot shot;
	bench::Samples times_us;

	std::string key() const
	{
		return shot.scheme->key + std::string(shot.echoes ? "_echo" : "");
	}
};

// In turns, so that all meet the same host. The first round warms the caches, and is not counted.
void race(Controller &controller, std::vector<Contender> &contenders, int rounds)
{
	for (int round = 0; round <= rounds; round++) {
		for (Contender &contender : contenders) {
			const std::optional<Cycles> cycles = controller.fire(contender.shot);

			if (round && cycles)
				for (const Cycle &cycle : *cycles)
					contender.times_us.push_back(cycle.time_ns / 1e3);
		}
	}
}

// The scheme is chosen before the race, and not by its result.
void add_headline(const Scheme &scheme, const std::vector<Contender> &contenders,
		  bench::Result &result)
{
	for (const Contender &contender : contenders) {
		if (contender.shot.scheme != &scheme || contender.shot.echoes)
			continue;
		result.add("cycle_p99_us", bench::percentile(contender.times_us, 99));
		result.add("cycle_p50_us", bench::percentile(contender.times_us, 50));
	}
	result.notes.push_back(std::string("cycle_p99_us is that of ") + scheme.name +
			       ", which plasma-control takes in a task set on this host.");
}

bench::Result measure()
{
	StopFlag never;
	const bench::Domain domain = make_private_domain(LGPU_DEVICE_AUTO);
	const bool is_emulated = domain.info().device == LGPU_DEVICE_EMULATED;
	const Effort effort = is_emulated ? when_emulated : on_a_card;

	Controller controller(domain.name(), all_schemes, default_idle_timeout_ns, never);
	bench::Result result{ "control", controller.hardware() };
	std::vector<Contender> contenders;
	for (const Scheme *scheme : all_schemes) {
		if (const std::string why = controller.why_unavailable(*scheme); !why.empty()) {
			result.notes.push_back(scheme->name + (" was left out: " + why));
			continue;
		}
		contenders.push_back({ { scheme, { 1, suppressing_degrees }, effort.cycles } });
		if (!scheme->needs_copier())
			contenders.push_back({ { scheme, {}, effort.cycles, true } });
	}
	race(controller, contenders, effort.rounds);

	add_headline(controller.quickest_scheme(), contenders, result);
	for (const Contender &contender : contenders)
		result.add_distribution(contender.key(), "us", contender.times_us);
	result.notes.emplace_back(
		"A cycle runs from before the plant's process writes 96 inputs until it has seen all 64 outputs, each of which equalled the CPU reference. An echo returns the same frames without computing.");
	if (is_emulated)
		result.notes.emplace_back(
			"The device is emulated: these are times between CPU threads, not a GPU's.");
	return result;
}

} // namespace
} // namespace rtgpu::plasma

int main()
{
	return bench::report(rtgpu::plasma::measure);
}
