// SPDX-License-Identifier: MIT
// The controller, its kernel and the plant's process, on the device under test.
#include "tests/support.h"

#include <csignal>

namespace rtgpu::plasma {
namespace {

using testing::HasSubstr;

constexpr Setting suppressing = { 1, suppressing_degrees };

class PlasmaController : public OnEitherDevice {};
PLASMA_INSTANTIATE(PlasmaController);

TEST_P(PlasmaController, EverySchemeGivesTheCourseOfTheCpuReference)
{
	StopFlag stop;
	const bench::Domain domain = make_private_domain(device_under_test);
	Controller controller(domain.name(), all_schemes, patient_ns, stop);
	std::string left_out;

	// The greatest gain drives the coils into saturation.
	for (const Setting setting : { suppressing, Setting{ max_gain, exciting_degrees } }) {
		for (const Scheme &scheme : schemes) {
			if (const std::string why = controller.why_unavailable(scheme);
			    !why.empty()) {
				left_out = why;
				continue;
			}
			const Cycles cycles =
				controller.fire({ &scheme, setting, 300 }).value_or(Cycles());
			EXPECT_TRUE(amplitudes_of(cycles) == amplitudes_of(simulate(setting, 300)))
				<< scheme.name;
			EXPECT_EQ(std::ranges::count(cycles, 0U, &Cycle::time_ns), 0);
		}
	}
	if (!left_out.empty())
		GTEST_SKIP() << "only H+D and Hpin were tested: " << left_out;
}

TEST_P(PlasmaController, AShotMayHaveMoreCyclesThanThereAreTags)
{
	constexpr uint32_t count = abort_tag + 10;
	const Scheme *wanted[] = { &hpin };
	StopFlag stop;
	const bench::Domain domain = make_private_domain(device_under_test);
	Controller controller(domain.name(), wanted, patient_ns, stop);
	const Cycles cycles = controller.fire({ &hpin, suppressing, count }).value_or(Cycles());

	EXPECT_TRUE(amplitudes_of(cycles) == amplitudes_of(simulate(suppressing, count)));
}

// A shot on another thread, so that the test's own can be a rival task.
class Firing {
public:
	Firing(const bench::Domain &domain, Shot shot, uint64_t idle_timeout_ns = patient_ns)
		: ending(std::async(std::launch::async, &Firing::run, this, domain.name(), shot,
				    idle_timeout_ns)),
		  setup(set_up.get_future().get())
	{
	}

	~Firing()
	{
		stop.is_asked = true;
		may_fire = true;
	}

	const std::string &why_unavailable() const { return setup.why_unavailable; }
	pid_t plant_id() const { return setup.plant; }
	void begin() { may_fire = true; }
	void ask_to_stop() { stop.is_asked = true; }
	// "finished", "stopped", or the failure.
	std::string end() { return ending.get(); }

private:
	struct Setup {
		pid_t plant;
		std::string why_unavailable;
	};

	std::string run(const char *domain, Shot shot, uint64_t idle_timeout_ns)
	{
		std::optional<Controller> controller;

		try {
			controller.emplace(domain, Schemes(&shot.scheme, 1), idle_timeout_ns, stop);
			set_up.set_value({ controller->plant_id(),
					   controller->why_unavailable(*shot.scheme) });
			eventually([this] { return may_fire.load(); });
			return controller->fire(shot) ? "finished" : "not fired";
		} catch (const Stopped &) {
			return "stopped";
		} catch (const std::exception &error) {
			if (!controller)
				set_up.set_exception(std::current_exception());
			return error.what();
		}
	}

	StopFlag stop;
	std::atomic<bool> may_fire = false;
	std::promise<Setup> set_up;
	std::future<std::string> ending;
	Setup setup;
};

bool is_gone(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

TEST_P(PlasmaController, HoldsTheExecutionEngineAllThroughAShot)
{
	const bench::Domain domain = make_private_domain(device_under_test);
	const Rival rival(domain, 0);
	Firing firing(domain, { &hpin, suppressing, 300 });

	EXPECT_TRUE(rival.runs_kernel());
	kill(firing.plant_id(), SIGSTOP);
	firing.begin();
	EXPECT_TRUE(rival.is_soon_kept_out());
	kill(firing.plant_id(), SIGCONT);
	EXPECT_TRUE(rival.runs_kernel());
	EXPECT_EQ(firing.end(), "finished");
}

TEST_P(PlasmaController, LeavesTheOtherPartitionToOtherTasks)
{
	if (device_under_test == LGPU_DEVICE_CUDA && host.card[0].max_partitions < 2)
		GTEST_SKIP() << "the card has no partitions";
	const bench::Domain domain({ .flags = LGPU_DOMAIN_PRIVATE | LGPU_DOMAIN_FREE_RUNNING |
					      LGPU_DOMAIN_NO_CPU_PRIORITIES,
				     .device = device_under_test,
				     .partitions = 2 });
	const lgpu_task_params place = { .name = "plasma-control",
					 .release = LGPU_BEST_EFFORT,
					 .gpu = LGPU_PIN(1) };
	bench::check(lgpu_domain_declare(domain, &place));
	const Rival rival(domain, 0);
	Firing firing(domain, { &hpin, suppressing, max_cycles });

	firing.begin();
	await_work_of(firing.plant_id());
	kill(firing.plant_id(), SIGSTOP);
	EXPECT_TRUE(rival.runs_kernel());
	firing.ask_to_stop();
	EXPECT_EQ(firing.end(), "stopped");
}

// The engine's unlock waits for the kernel. So once the rival has run, no kernel is left.
class PlasmaEnding : public OnTheDevice, public testing::WithParamInterface<const Scheme *> {
protected:
	void expect_ending(uint64_t idle_timeout_ns, const std::function<void(Firing &)> &cause,
			   const std::string &ending)
	{
		const bench::Domain domain = make_private_domain(device_under_test);
		const Rival rival(domain, 0);
		Firing firing(domain, { GetParam(), suppressing, max_cycles }, idle_timeout_ns);

		if (!firing.why_unavailable().empty())
			GTEST_SKIP() << firing.why_unavailable();
		cause(firing);
		EXPECT_THAT(firing.end(), HasSubstr(ending));
		EXPECT_TRUE(is_gone(firing.plant_id()));
		EXPECT_TRUE(rival.runs_kernel());
	}

	// Longer than a test may take, so that it cannot be what ends the kernel.
	static constexpr uint64_t never_ns = 1000 * bench::second;
};

TEST_P(PlasmaEnding, AStopEndsKernelAndPlant)
{
	const auto cause = [](Firing &firing) {
		firing.begin();
		await_work_of(firing.plant_id());
		firing.ask_to_stop();
	};

	expect_ending(never_ns, cause, "stopped");
}

TEST_P(PlasmaEnding, ThePlantsDeathEndsTheKernel)
{
	const auto cause = [](Firing &firing) {
		firing.begin();
		await_work_of(firing.plant_id());
		kill(firing.plant_id(), SIGKILL);
	};

	expect_ending(never_ns, cause, "the plant's process was killed by signal 9");
}

TEST_P(PlasmaEnding, AKernelWithoutInputEndsItself)
{
	const auto cause = [](Firing &firing) {
		kill(firing.plant_id(), SIGSTOP);
		firing.begin();
	};

	expect_ending(50 * bench::ms, cause, "no input for 50 ms");
}

INSTANTIATE_TEST_SUITE_P(, PlasmaEnding, testing::ValuesIn(all_schemes), [](const auto &instance) {
	return instance.param->key + ("_" + device_name());
});

} // namespace
} // namespace rtgpu::plasma
