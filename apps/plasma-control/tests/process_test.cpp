// SPDX-License-Identifier: MIT
// The command as a process on the device under test: signals and deaths, alone and in a set.
#include "app_main.h"
#include "tests/support.h"

#include <csignal>

namespace rtgpu::plasma {
namespace {

using testing::HasSubstr;

class PlasmaAlone : public OnEitherDevice {
protected:
	static void await_shot(const Command &command)
	{
		ASSERT_TRUE(
			eventually([&] { return !(command.output() + command.errors()).empty(); }));
		await_work_of(command.plant_id());
	}

	const Scratch scratch;
	const Words long_shots = { "--scheme", "H+D",	"--cycles",
				   "1000000",  "--csv", scratch / "shots.csv" };
};
PLASMA_INSTANTIATE(PlasmaAlone);

TEST_P(PlasmaAlone, CtrlCEndsBothProcesses)
{
	Command command(long_shots);

	await_shot(command);
	kill(-command.id(), SIGINT);
	EXPECT_EQ(command.finish(), -SIGINT);
	EXPECT_EQ(command.errors(), "plasma-control: stopped\n");
	EXPECT_FALSE(command.left_an_orphan());
	EXPECT_FALSE(std::filesystem::exists(scratch / "shots.csv"));
}

TEST_P(PlasmaAlone, ThePlantsDeathIsAFailure)
{
	Command command(long_shots);

	await_shot(command);
	kill(command.plant_id(), SIGTERM);
	EXPECT_EQ(command.finish(), exit_failed);
	EXPECT_EQ(command.errors(),
		  "plasma-control: the plant's process was killed by signal 15\n");
}

TEST_P(PlasmaAlone, AKilledControllerLeavesNoPlantAndNoSharedMemory)
{
	Command command(long_shots);

	await_shot(command);
	kill(command.id(), SIGKILL);
	EXPECT_EQ(command.finish(), -SIGKILL);
	EXPECT_TRUE(command.left_an_orphan()); // and that has now ended by itself
	for (const auto &entry : std::filesystem::directory_iterator("/dev/shm"))
		EXPECT_THAT(
			entry.path().string(),
			testing::Not(HasSubstr("private-" + std::to_string(command.id()) + "-")));
}

// The test does what `rtgpu run` would.
class Set {
public:
	Set(const Words &arguments, uint64_t period_ns)
		: domain({ .flags = LGPU_DOMAIN_NO_CPU_PRIORITIES, .device = device_under_test }),
		  id(declare(period_ns)),
		  command(arguments,
			  { std::string("LGPU_DOMAIN=") + domain.name(), "LGPU_TASK=coils" })
	{
		EXPECT_TRUE(eventually([this] {
			return status().state == LGPU_TASK_READY || !command.errors().empty();
		}));
		bench::check(lgpu_domain_release(domain, lgpu_now_ns(), LGPU_FOREVER));
	}

	lgpu_task_status status() const
	{
		lgpu_task_status result;

		bench::check(lgpu_domain_get_task(domain, id, &result));
		return result;
	}

	bool reaches_jobs(uint64_t jobs) const
	{
		return eventually([&] { return status().jobs >= jobs; });
	}

	const bench::Domain domain;
	const int id;
	Command command;

private:
	int declare(uint64_t period_ns) const
	{
		const lgpu_task_params params = { .name = "coils", .period_ns = period_ns };

		return bench::check(lgpu_domain_declare(domain, &params));
	}
};

class PlasmaInASet : public OnEitherDevice {};
PLASMA_INSTANTIATE(PlasmaInASet);

TEST_P(PlasmaInASet, FiresAShotPerJobAndKeepsTheFirstRound)
{
	const Scratch scratch;
	Set set({ "--cycles", "50", "--csv", scratch / "{task}.csv" }, 5 * bench::ms);

	ASSERT_TRUE(set.reaches_jobs(7));
	lgpu_domain_stop(set.domain);
	EXPECT_EQ(set.command.finish(), exit_done) << set.command.errors();
	EXPECT_THAT(set.command.output(),
		    HasSubstr("output of " + std::to_string(set.status().jobs) + " shots"));
	EXPECT_EQ(std::ranges::count(scratch.read("coils.csv"), '\n'), 1 + 3 * 50);
}

TEST_P(PlasmaInASet, SigtermEndsTheTaskAndKeepsTheCompleteShots)
{
	const Scratch scratch;
	Set set({ "--cycles", "50", "--csv", scratch / "shots.csv" }, 5 * bench::ms);

	ASSERT_TRUE(set.reaches_jobs(4));
	kill(set.command.id(), SIGTERM);
	EXPECT_EQ(set.command.finish(), -SIGTERM);
	EXPECT_FALSE(set.command.left_an_orphan());
	EXPECT_EQ(set.status().state, LGPU_TASK_STOPPED);
	EXPECT_EQ(std::ranges::count(scratch.read("shots.csv"), '\n'), 1 + 3 * 50);
}

TEST_P(PlasmaInASet, SigtermDoesNotWaitForADistantJob)
{
	Set set({ "--cycles", "50" }, 3600 * bench::second);

	ASSERT_TRUE(set.reaches_jobs(1));
	kill(set.command.id(), SIGTERM);
	EXPECT_EQ(set.command.finish(), -SIGTERM);
}

TEST_P(PlasmaInASet, AKilledControllersEngineIsHandedOn)
{
	Set set({ "--cycles", "1000000" }, bench::ms);
	const Rival rival(set.domain, 0);

	EXPECT_TRUE(rival.is_soon_kept_out());
	kill(set.command.id(), SIGKILL);
	EXPECT_TRUE(rival.runs_kernel());
	EXPECT_EQ(set.status().state, LGPU_TASK_DIED);
}

} // namespace
} // namespace rtgpu::plasma
