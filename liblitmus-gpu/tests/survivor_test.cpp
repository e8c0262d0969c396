// SPDX-License-Identifier: MIT
// What the others see when a member is stopped, forks, or leaves its id or its domain behind.
#include <csignal>
#include <filesystem>
#include <fstream>

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <litmus_gpu_lease.h>

#include "checkup.h"
#include "support.h"

namespace {

constexpr lgpu_domain_params one_token = { .tokens_per_gpu = 1 };
constexpr lgpu_domain_params one_posix_token = { .backend = LGPU_BACKEND_POSIX,
						 .tokens_per_gpu = 1 };

// Tells one process of an event in another.
class Flag {
public:
	Flag() = default;
	Flag(const Flag &) = delete;
	~Flag() { munmap(word, sizeof(*word)); }

	void raise(int value = 1) const { *word = value; }

	int await() const
	{
		EXPECT_TRUE(eventually([this] { return *word != 0; }));
		return *word;
	}

private:
	std::atomic<int> *word = static_cast<std::atomic<int> *>(mmap(
		nullptr, sizeof(*word), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

// A process whose task holds the token and the execution engine, and then does @more.
class Owner : Flag, public Child {
public:
	explicit Owner(
		const Domain &domain, const std::function<void()> &more = [] {})
		: Child([&] {
			  const Task task(domain.name(), due_in(9));

			  task.enter();
			  check(lock_execute(task));
			  more();
			  raise(getpid());
			  pause();
		  }),
		  process(await())
	{
	}

	const pid_t process;
};

bool exists(const std::string &domain)
{
	return std::filesystem::exists("/dev/shm/rtgpu." + domain);
}

void await_state(pid_t process, int state)
{
	siginfo_t info;

	ASSERT_EQ(waitid(P_PID, process, &info, state | WNOWAIT), 0);
}

int fifo_priority(pid_t thread)
{
	sched_param param{};

	EXPECT_EQ(sched_getparam(thread, &param), 0);
	return param.sched_priority;
}

// A process that only sleeps, with the id that is asked for. Below 0 if that is not allowed.
pid_t start_stranger(pid_t id)
{
	clone_args args = { .exit_signal = SIGCHLD,
			    .set_tid = reinterpret_cast<uintptr_t>(&id),
			    .set_tid_size = 1 };
	const timespec lifetime = { 100 };
	const long stranger = syscall(SYS_clone3, &args, sizeof(args));

	if (!stranger) { // the C library does not know of this process
		syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
		syscall(SYS_nanosleep, &lifetime, nullptr);
		syscall(SYS_exit_group, 0);
	}
	return static_cast<pid_t>(stranger);
}

TEST(Death, ARecycledPidIsNotTakenForTheDeadTask)
{
	const Domain domain(free_running(one_token));
	Owner victim(domain);

	victim.kill();
	const pid_t stranger = start_stranger(victim.process);

	if (stranger < 0)
		GTEST_SKIP() << "choosing a process's id needs root, and Linux 5.5";
	const sched_param like_a_task = { 5 };

	sched_setscheduler(stranger, SCHED_FIFO | SCHED_RESET_ON_FORK, &like_a_task);
	const int rank = fifo_priority(stranger);

	// Its request would raise the holder.
	EXPECT_OK(Actor(domain, due_in(1)).run([](lgpu_task *task) {
		lgpu_task_set_timeout(task, 30 * second);
		return lgpu_token_acquire(task);
	}));
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_DIED);
	EXPECT_EQ(fifo_priority(stranger), rank);
	kill(stranger, SIGKILL);
	waitpid(stranger, nullptr, 0);
}

TEST(Death, AKilledTaskFreesItsMemoryWithoutARealTimePriority)
{
	const Domain domain(free_running(one_posix_token));

	if (!domain.info().cpu_priorities_enforced)
		GTEST_SKIP() << "SCHED_FIFO is refused here";
	const Owner victim(domain);

	kill(victim.process, SIGKILL);
	await_state(victim.process, WEXITED); // unreaped, it is as one that is still ending
	EXPECT_GT(fifo_priority(victim.process), 0);
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_DIED);
	EXPECT_EQ(fifo_priority(victim.process), 0);
}

TEST(Death, AnExecByAThreadOtherThanTheFirstIsNoticed)
{
	const Domain domain(free_running(one_posix_token));
	const Flag entered;
	const Child program([&] {
		std::thread([&] {
			const Task task(domain.name(), due_in(9));

			task.enter();
			entered.raise(gettid());
			execlp("sleep", "sleep", "100", nullptr);
		}).join();
	});
	const pid_t thread = entered.await();
	Child newcomer([&] {
		ASSERT_TRUE(eventually([&] { return sched_getscheduler(thread) < 0; }));
		const Task task(domain.name(), due_in(1));

		lgpu_task_set_timeout(task, 20 * second);
		task.enter();
	});

	EXPECT_EQ(newcomer.wait(), 0);
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_DIED);
}

pid_t find_thread(const std::string &wanted)
{
	for (const auto &thread : std::filesystem::directory_iterator("/proc/self/task"))
		if (std::string name;
		    std::ifstream(thread.path() / "comm") >> name && name == wanted)
			return std::stoi(thread.path().filename());
	return 0;
}

TEST(Death, OnASoleCpuAnOrdinaryThreadEndsAfterTheTasks)
{
	const Domain domain(free_running({ .backend = LGPU_BACKEND_POSIX, .cpu_count = 1 }));
	cpu_set_t cpus;

	if (!domain.info().cpu_priorities_enforced)
		GTEST_SKIP() << "SCHED_FIFO is refused here";
	{
		const Task task(domain.name(), due_in(1));
		const pid_t rearguard = find_thread("lgpu-rearguard");

		task.enter();
		ASSERT_NE(rearguard, 0);
		EXPECT_EQ(sched_getscheduler(rearguard), SCHED_OTHER);
		ASSERT_EQ(sched_getaffinity(rearguard, sizeof(cpus), &cpus), 0);
		EXPECT_TRUE(CPU_COUNT(&cpus) == 1 && CPU_ISSET(domain.info().cpus[0], &cpus));
	}
	EXPECT_TRUE(eventually([] { return !find_thread("lgpu-rearguard"); }));
}

class DeadCreator : public testing::Test {
protected:
	void SetUp() override
	{
		const Flag created;

		creator = std::make_unique<Child>([&] {
			const Domain domain(free_running({ .name = name.c_str() }));

			created.raise();
			pause();
		});
		created.await();
	}

	const std::string name = unique_name();
	std::unique_ptr<Child> creator;
};

TEST_F(DeadCreator, TheDomainAdmitsTasksAndGoesWithItsLastMember)
{
	lgpu_domain *member = nullptr;

	ASSERT_OK(lgpu_domain_open(&member, name.c_str()));
	creator->kill();
	EXPECT_EQ(Child([&] { Task(name.c_str(), due_in(1)).enter(); }).wait(), 0);
	EXPECT_TRUE(exists(name));
	lgpu_domain_close(member);
	EXPECT_FALSE(exists(name));
}

TEST_F(DeadCreator, ADomainWithoutSurvivorsCannotBeJoined)
{
	lgpu_domain *domain = nullptr;

	creator->kill();
	EXPECT_EQ(lgpu_domain_open(&domain, name.c_str()), -ENOENT);
	EXPECT_FALSE(exists(name));
}

TEST_F(DeadCreator, ADomainWithoutSurvivorsIsRemovedWhenAnyOtherIsMade)
{
	const Flag entered;
	Child member([&] {
		const Task task(name.c_str(), due_in(1));

		task.enter();
		entered.raise();
		pause();
	});

	entered.await();
	creator->kill();
	{
		const Domain other(free_running());
	}
	EXPECT_TRUE(exists(name));
	member.kill();
	const Domain other(free_running());

	EXPECT_FALSE(exists(name));
}

TEST(Fork, TheChildIsAnOrdinaryProcessThatMustAskLikeAnyOther)
{
	const Domain domain(free_running(one_token));
	const Task task(domain.name(), due_in(1));

	task.enter();
	EXPECT_EQ(Child([&] {
			  EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
			  EXPECT_EQ(lgpu_token_release(task), -LGPU_ETHREAD);
			  EXPECT_EQ(lgpu_task_stop(task), -LGPU_ETHREAD);
#ifndef __SANITIZE_THREAD__ // which allows no new thread after the fork of several
			  const Task own(domain.name(), due_in(2));

			  lgpu_task_set_timeout(own, ms);
			  check(lgpu_job_wait(own));
			  EXPECT_EQ(lgpu_token_acquire(own), -ETIMEDOUT);
#endif
		  }).wait(),
		  0);
	EXPECT_TRUE(exists(domain.name()));
	EXPECT_OK(lgpu_token_release(task));
}

TEST(Fork, AChildThatOutlivesItsTaskKeepsNoLock)
{
	const Domain domain(free_running(one_token));
	const Flag orphan, may_end;
	Owner parent(domain, [&] {
		if (!fork()) {
			orphan.raise(getpid());
			may_end.await();
			_exit(0);
		}
	});

	orphan.await();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	parent.kill();
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	const Task task(domain.name(), due_in(1));

	task.enter();
	EXPECT_OK(lock_execute(task));
	EXPECT_EQ(waitpid(orphan.await(), nullptr, WNOHANG), 0);
	may_end.raise();
	waitpid(orphan.await(), nullptr, 0);
}

TEST(Fork, TheChildCannotUseALease)
{
	const Domain domain(free_running());
	lgpu_task_params params = due_in(1);
	lgpu_task *task = nullptr;

	params.domain = domain.name();
	ASSERT_OK(lgpu_lease_start(&task, &params));
	EXPECT_OK(lgpu_task_ready(task));
	EXPECT_OK(lgpu_lease_begin_job(task, 0));
	EXPECT_OK(lgpu_lease_lock(task, LGPU_ENGINE_EXECUTE));
	EXPECT_EQ(Child([&] { EXPECT_EQ(lgpu_lease_unlock(task), -LGPU_ETHREAD); }).wait(), 0);
	EXPECT_OK(lgpu_lease_unlock(task));
	EXPECT_OK(lgpu_task_stop(task));
}

// A process that is stopped half way through a step. Only the posix backend has such steps.
class StoppedInTheMutex : public testing::TestWithParam<int> {
protected:
	void stop()
	{
		go.raise();
		await_state(process.await(), WSTOPPED);
	}

	void continue_or_kill() { kill(process.await(), GetParam()); }

	const Domain domain{ free_running({ .backend = LGPU_BACKEND_POSIX, .tokens_per_gpu = 2 }) };
	const Flag process{}, go{};
	const Child stopped{ [this] {
		process.raise(getpid());
		go.await();
		inspect_lock(domain);
		::raise(SIGSTOP);
		inspect_unlock(domain);
	} };
};

int limit_waits(lgpu_task *task)
{
	return lgpu_task_set_timeout(task, 20 * ms);
}

TEST_P(StoppedInTheMutex, AWaiterTimesOutAndCanStop)
{
	Actor owner(domain, due_in(2));
	auto waiter = std::make_unique<Actor>(domain, due_in(1), [](lgpu_task *task) {
		return lgpu_task_set_timeout(task, 300 * ms);
	});

	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(owner.run(lock_execute));
	ASSERT_OK(waiter->run(lgpu_token_acquire));
	auto result = waiter->begin(lock_execute);

	eventually([&] {
		return waiter->inspect().waits ||
		       result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
	});
	stop();
	EXPECT_EQ(result.get(), -ETIMEDOUT);
	waiter->run(limit_waits);
	waiter->run([](lgpu_task *task) {
		EXPECT_EQ(lock_execute(task), -ETIMEDOUT);
		EXPECT_PRED_FORMAT2(testing::IsSubstring, "a stopped task", lgpu_last_error());
		return 0;
	});
	waiter.reset();

	continue_or_kill();
	EXPECT_STREQ(checkup_state(domain), nullptr);
	EXPECT_EQ(status_of(domain, 1).state, LGPU_TASK_STOPPED);
	EXPECT_EQ(owner.inspect().effective, owner.id);
}

TEST_P(StoppedInTheMutex, WhatAHolderGivesBackIsHandedOnAfterwards)
{
	Actor owner(domain, due_in(3)), heir(domain, due_in(2)), outsider(domain, due_in(1));

	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(owner.run(lock_execute));
	ASSERT_OK(heir.run(lgpu_token_acquire));
	auto engine = heir.block_in(lock_execute), token = outsider.block_in(lgpu_token_acquire);

	stop();
	owner.run(limit_waits);
	EXPECT_OK(owner.run(unlock_execute));
	EXPECT_OK(owner.run(lgpu_token_release));
	EXPECT_OK(owner.run(lgpu_job_finish));

	continue_or_kill();
	EXPECT_OK(engine.get());
	EXPECT_OK(token.get());
	EXPECT_FALSE(checkup_is_in_job(domain, owner.id));
	EXPECT_STREQ(checkup_state(domain), nullptr);
	ASSERT_OK(outsider.run(lgpu_token_release));
	EXPECT_OK(owner.run(lgpu_job_wait));
	EXPECT_OK(owner.run([](lgpu_task *task) {
		lgpu_task_set_timeout(task, 30 * second);
		return lgpu_token_acquire(task);
	}));
}

// Without a call of the library, so that it is the watchdog that postpones.
int spin_until_postponed(lgpu_task *task)
{
	const uint64_t limit_ns = lgpu_now_ns() + 10 * second;
	lgpu_task_info before, info;

	lgpu_task_get_info(task, &before);
	do
		lgpu_task_get_info(task, &info);
	while (info.postponed_ns == before.postponed_ns && lgpu_now_ns() < limit_ns);
	return info.postponed_ns == before.postponed_ns;
}

TEST_P(StoppedInTheMutex, APostponedJobTimesOutAndHasItsNewDeadlineAfterwards)
{
	constexpr uint64_t hour = 3600 * second;
	Actor owner(domain, due_in(25));
	Actor late(domain, { .period_ns = 10 * hour,
			     .deadline_ns = hour,
			     .budget = { .cpu_ns = 50 * ms,
					 .tokens = 1,
					 .on_overrun = LGPU_OVERRUN_POSTPONE } });

	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(owner.run(lock_execute));
	stop();
	late.run(limit_waits);
	EXPECT_OK(late.run(spin_until_postponed));
	EXPECT_EQ(late.run(lgpu_token_acquire), -ETIMEDOUT);
	EXPECT_EQ(late.run(lgpu_token_acquire), -ETIMEDOUT) << "which is one too many";
	EXPECT_OK(late.run(spin_until_postponed));

	continue_or_kill();
	late.run([](lgpu_task *task) { return lgpu_task_set_timeout(task, 30 * second); });
	ASSERT_OK(late.run(lgpu_token_acquire));
	auto engine = late.block_in(lock_execute);

	EXPECT_EQ(owner.inspect().effective, owner.id) << "an old deadline would be inherited";
	EXPECT_STREQ(checkup_state(domain), nullptr);
	EXPECT_OK(owner.run(unlock_execute));
	EXPECT_OK(engine.get());
}

INSTANTIATE_TEST_SUITE_P(Timeouts, StoppedInTheMutex, testing::Values(SIGCONT, SIGKILL),
			 [](const auto &test) {
				 return test.param == SIGCONT ? "ThenContinued" : "ThenKilled";
			 });

} // namespace
