// SPDX-License-Identifier: MIT
// Choosing a backend, and what only the litmus backend does.
#include <filesystem>
#include <fstream>
#include <list>

#include <sys/prctl.h>
#include <sys/resource.h>

#include "support.h"

namespace fs = std::filesystem;

namespace {

const char *const plugin_file = "/proc/litmus/active_plugin";

std::string first_line(const fs::path &path)
{
	std::string line;

	std::getline(std::ifstream(path), line);
	return line;
}

void expect_refusal(lgpu_domain_params params, const char *cause)
{
	params.backend = LGPU_BACKEND_LITMUS;
	EXPECT_THROW(Domain(free_running(params)), std::runtime_error);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, lgpu_last_error());
}

TEST(Backends, OnAStockKernelLitmusIsRefusedAndAutoIsPosix)
{
	if (fs::exists(plugin_file))
		GTEST_SKIP() << "this kernel has LITMUS^RT";
	expect_refusal({}, "use the posix backend");
	EXPECT_FALSE(on_litmus());
}

TEST(Backends, TheEnvironmentChoosesUnlessTheProgramHas)
{
	Child child([] {
		setenv("LGPU_BACKEND", "posix", 1);
		EXPECT_FALSE(on_litmus());
		setenv("LGPU_BACKEND", "litmos", 1);
		EXPECT_THROW(on_litmus(), std::runtime_error);
		EXPECT_PRED_FORMAT2(testing::IsSubstring, "auto, litmus or", lgpu_last_error());
		EXPECT_NO_THROW(Domain(free_running({ .backend = LGPU_BACKEND_POSIX })));
	});

	EXPECT_EQ(child.wait(), 0);
}

// A card whose one interrupt is @interrupt. Returns the thread that is found for it.
int thread_found_for(const std::string &interrupt)
{
	const fs::path root = fs::temp_directory_path() / unique_name();

	fs::create_directories(root / "bus/pci/devices/card/msi_irqs" / interrupt);
	setenv("LGPU_SYSFS", root.c_str(), 1);
	const int tid = inspect_interrupt_thread("card");

	unsetenv("LGPU_SYSFS");
	fs::remove_all(root);
	return tid;
}

TEST(Interrupts, AProcessThatIsOnlyNamedLikeAnInterruptThreadIsNoHelper)
{
	const std::string name = first_line("/proc/self/comm");

	prctl(PR_SET_NAME, "irq/9999-nvidia");
	EXPECT_EQ(thread_found_for("9999"), 0);
	prctl(PR_SET_NAME, name.c_str());
}

TEST(Interrupts, ACardsThreadIsFoundByItsInterrupt)
{
	for (const auto &process : fs::directory_iterator("/proc")) {
		const std::string name = first_line(process.path() / "comm");

		if (!name.starts_with("irq/") || !first_line(process.path() / "cmdline").empty())
			continue;
		EXPECT_EQ(thread_found_for(name.substr(4, name.find('-') - 4)),
			  std::stoi(process.path().filename()));
		EXPECT_EQ(thread_found_for("9999"), 0);
		return;
	}
	GTEST_SKIP() << "no interrupt thread can be seen from here";
}

class Litmus : public testing::Test {
protected:
	void SetUp() override
	{
		if (!on_litmus() || geteuid() || usable_cpus() != 4)
			GTEST_SKIP() << "this needs the litmus backend, root and 4 CPUs";
	}
};

TEST_F(Litmus, ADomainActivatesItsClustersAndPutsThePluginBack)
{
	const std::string before = first_line(plugin_file);
	{
		const Domain domain(free_running({ .cluster_size = 2 }));

		EXPECT_EQ(first_line(plugin_file), "C-EDF");
		EXPECT_EQ(first_line("/proc/litmus/domains/1"), "c");
	}
	EXPECT_EQ(first_line(plugin_file), before);
}

TEST_F(Litmus, NoDomainChangesTheClustersUnderAnother)
{
	const Domain first(free_running({ .cluster_size = 2 }));

	expect_refusal({ .cluster_size = 1 }, "another domain");
	EXPECT_EQ(Domain(free_running({ .cluster_size = 2 })).info().backend, LGPU_BACKEND_LITMUS);
	EXPECT_EQ(first_line("/proc/litmus/domains/1"), "c");
}

TEST_F(Litmus, DomainsThatStartTogetherAllGetThePlugin)
{
	const uint64_t start_ns = lgpu_now_ns() + 200 * ms;
	std::list<Child> children;

	for (int i = 0; i < 4; i++)
		children.emplace_back([&] {
			sleep_until(start_ns);
			const Domain domain(free_running({ .cluster_size = 2 }));

			EXPECT_EQ(domain.info().backend, LGPU_BACKEND_LITMUS);
		});
	for (Child &child : children)
		EXPECT_EQ(child.wait(), 0);
	std::ofstream(plugin_file) << "Linux"; // the one that switched may not have been the last
}

TEST_F(Litmus, ClustersThatTheKernelCannotMakeAreRefused)
{
	const std::string before = first_line(plugin_file);
	const uint32_t straddling[] = { 1, 2 };

	expect_refusal({ .cpus = straddling, .cpu_count = 2 }, "/proc/litmus/domains");
	EXPECT_EQ(first_line(plugin_file), before);
}

TEST_F(Litmus, AUserNeedsARealTimeLimitAndAPluginThatFits)
{
	const auto as_user = [](rlim_t rtprio, const std::function<void()> &body) {
		return Child([&] {
			       const rlimit limit = { rtprio, rtprio };

			       ASSERT_EQ(setrlimit(RLIMIT_RTPRIO, &limit) + setuid(65534), 0);
			       body();
		       })
			.wait();
	};

	EXPECT_EQ(as_user(0, [] { expect_refusal({}, "ulimit -r"); }), 0);
	EXPECT_EQ(as_user(1, [] { expect_refusal({ .cluster_size = 2 }, "as root, write 2"); }), 0);
	const Domain roots(free_running());

	EXPECT_EQ(as_user(1,
			  [] {
				  const Domain domain(free_running());
				  const Task task(domain.name(), due_in(1));

				  task.enter();
				  EXPECT_OK(lgpu_execute_synthetic(task, 1));
				  EXPECT_EQ(task.info().backend, LGPU_BACKEND_LITMUS);
			  }),
		  0);
}

TEST_F(Litmus, TheKernelHasEachJobsDeadline)
{
	const Domain domain(free_running());
	const Task task(domain.name(), { .period_ns = 1 * ms,
					 .deadline_ns = 5 * ms,
					 .jitter_ns = 2 * ms,
					 .release = LGPU_SPORADIC });

	for (int job = 0; job < 10; job++) {
		ASSERT_OK(lgpu_job_wait(task));
		sleep_for(job * ms); // waking past the deadline must not start a job
		EXPECT_EQ(inspect_deadline_ns(0), task.info().deadline_ns);
	}
}

TEST_F(Litmus, AKernelRunsOnTheEmulatedEngineAtItsTasksDeadline)
{
	const Domain domain(free_running());
	const Task task(domain.name(), due_in(1));
	const auto await_deadline = [](const lgpu_launch *, void *deadline_ns) {
		return eventually([=] {
			return inspect_deadline_ns(0) == *static_cast<uint64_t *>(deadline_ns);
		}) ?
			       0 :
			       -ETIME;
	};

	task.enter();
	uint64_t deadline_ns = task.info().deadline_ns;

	EXPECT_OK(lgpu_execute(task, await_deadline, &deadline_ns));
	EXPECT_EQ(inspect_deadline_ns(inspect_task(domain, 0).helper_tid), 0U);
}

TEST_F(Litmus, ATaskThatIsTakenOutOfRealTimeModeLosesItsTokenAndIsTold)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Actor holder(domain, due_in(2)), waiter(domain, due_in(1));
	const sched_param none{};

	ASSERT_OK(holder.run(lgpu_token_acquire));
	auto token = waiter.block_in(lgpu_token_acquire);

	ASSERT_EQ(sched_setscheduler(status_of(domain, holder.id).tid, SCHED_OTHER, &none), 0);
	EXPECT_OK(token.get());
	EXPECT_EQ(holder.run(lock_execute), -ECANCELED);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

} // namespace
