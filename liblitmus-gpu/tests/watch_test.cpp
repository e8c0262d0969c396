// SPDX-License-Identifier: MIT
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <span>

#include <litmus_gpu_watch.h>

#include "support.h"

namespace {

class Watch {
public:
	explicit Watch(const std::string &name, unsigned int flags = 0)
	{
		lgpu_watch *opened = nullptr;

		error = lgpu_watch_open(&opened, name.c_str(), flags);
		handle.reset(opened);
	}

	operator lgpu_watch *() const { return handle.get(); }
	int try_look() { return lgpu_watch_snapshot(handle.get(), seen.get()); }

	const lgpu_snapshot &look()
	{
		check(try_look());
		return *seen;
	}

	int error;
	const std::unique_ptr<lgpu_snapshot> seen = std::make_unique<lgpu_snapshot>();

private:
	std::unique_ptr<lgpu_watch, void (*)(lgpu_watch *)> handle{ nullptr, lgpu_watch_close };
};

lgpu_domain_params on_posix(lgpu_domain_params params = {})
{
	params.backend = LGPU_BACKEND_POSIX;
	return free_running(params);
}

std::string path_of(const std::string &name)
{
	return "/dev/shm/rtgpu." + name;
}

std::string contents_of(const std::string &name)
{
	std::string bytes(std::filesystem::file_size(path_of(name)), 0);

	std::ifstream(path_of(name)).read(bytes.data(), std::ssize(bytes));
	return bytes;
}

int execution_engine(const Domain &domain)
{
	return static_cast<int>(lgpu_domain_get_gpu(domain, 0)->engines[LGPU_ENGINE_EXECUTE]);
}

// A small domain whose one member is another process. Its task owns an engine for ever.
class Stranger {
public:
	Stranger()
	{
		EXPECT_TRUE(eventually([&] {
			Watch watch(name);

			return !watch.error && watch.look().task_count &&
			       watch.seen->tasks[0].owns[0] >= 0;
		}));
	}

	~Stranger() { std::filesystem::remove(path_of(name)); }

	const std::string name = unique_name();
	Child child{ [this] {
		const Domain domain(
			on_posix({ .name = name.c_str(), .max_tasks = 2, .trace_events = 16 }));
		const Task task(domain.name(), due_in(1));

		task.enter();
		check(lock_execute(task));
		pause();
	} };
};

TEST(Watch, ShowsHoldersQueuesAndDonors)
{
	const Domain domain(free_running({ .cpu_count = 1, .tokens_per_gpu = 2 }));
	Actor owner(domain, due_in(50)), donee(domain, due_in(60)), donor(domain, due_in(10)),
		last(domain, due_in(70));
	Watch watch(domain.name());

	ASSERT_OK(watch.error);
	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(donee.run(lgpu_token_acquire));
	ASSERT_OK(owner.run(lock_execute));
	auto engine = donee.block_in(lock_execute);
	auto first = donor.block_in(lgpu_token_acquire), second = last.block_in(lgpu_token_acquire);
	const auto &tasks = watch.look().tasks;

	EXPECT_EQ(watch.seen->task_count, 4U);
	EXPECT_EQ(watch.seen->clusters[0].locks, LGPU_LOCKS_EXACT);
	EXPECT_EQ(tasks[owner.id].place, LGPU_PLACE_HOLDER);
	EXPECT_EQ(tasks[owner.id].owns[0], execution_engine(domain));
	EXPECT_EQ(tasks[owner.id].inherits, donor.id);
	EXPECT_NE(tasks[owner.id].token, tasks[donee.id].token);
	EXPECT_EQ(tasks[donee.id].awaits[0], execution_engine(domain));
	EXPECT_EQ(tasks[donor.id].place, LGPU_PLACE_DONOR);
	EXPECT_EQ(tasks[donor.id].partner, donee.id);
	EXPECT_EQ(tasks[last.id].place, LGPU_PLACE_PQ);
	EXPECT_EQ(tasks[last.id].gpu, -1);

	EXPECT_OK(owner.run(unlock_execute));
	EXPECT_OK(engine.get());
	EXPECT_OK(donee.run(unlock_execute));
	EXPECT_OK(owner.run(lgpu_token_release));
	EXPECT_OK(donee.run(lgpu_token_release));
	EXPECT_OK(first.get());
	EXPECT_OK(second.get());
}

TEST(Watch, EngineWaitersHaveTheirTurnsAndTheOwnerHasTheSamples)
{
	const Domain domain(free_running());
	Actor owner(domain, due_in(3)), urgent(domain, due_in(1)), early(domain, due_in(2));
	Watch watch(domain.name());

	for (Actor *actor : { &owner, &urgent, &early })
		ASSERT_OK(actor->run(lgpu_token_acquire));
	ASSERT_OK(lgpu_watch_sample(watch));
	ASSERT_OK(owner.run(lock_execute));
	auto first = early.block_in(lock_execute), second = urgent.block_in(lock_execute);

	for (int i = 0; i < 3; i++)
		EXPECT_OK(lgpu_watch_sample(watch));
	const lgpu_snapshot &seen = watch.look();

	EXPECT_LT(seen.tasks[early.id].engine_turn[0], seen.tasks[urgent.id].engine_turn[0]);
	EXPECT_EQ(seen.samples, 4U);
	EXPECT_EQ(seen.busy_samples[execution_engine(domain)], 3U);
	EXPECT_EQ(seen.tasks[owner.id].samples[LGPU_ENGINE_EXECUTE], 3U);
	EXPECT_EQ(watch.look().tasks[owner.id].samples[LGPU_ENGINE_EXECUTE], 0U);

	EXPECT_OK(owner.run(unlock_execute));
	EXPECT_OK(first.get());
	EXPECT_OK(early.run(unlock_execute));
	EXPECT_OK(second.get());
	EXPECT_OK(urgent.run(unlock_execute));
	EXPECT_OK(lgpu_watch_sample(watch));
	EXPECT_EQ(watch.look().busy_samples[execution_engine(domain)], 0U);
}

TEST(Watch, ADeadOwnerHasSamplesOnlyWhileItHasTheEngine)
{
	const Domain domain(free_running({ .max_tasks = 1 }));
	Watch watch(domain.name());
	const auto is_busy = [&] {
		check(lgpu_watch_sample(watch));
		return watch.look().busy_samples[execution_engine(domain)] == 1;
	};
	Child victim([&] {
		const Task task(domain.name(), due_in(1));

		task.enter();
		check(lock_execute(task));
		pause();
	});

	ASSERT_TRUE(eventually(is_busy));
	victim.kill();
	EXPECT_EQ(is_busy(), !on_litmus());
	const Actor successor(domain, due_in(1));

	EXPECT_FALSE(is_busy());
}

TEST(Watch, AHoldAgesUntilTheNextOneWhichHasAPrediction)
{
	const Domain domain(free_running());
	Actor holder(domain, due_in(1));
	Watch watch(domain.name());

	ASSERT_OK(holder.run(lgpu_token_acquire));
	for (int hold = 0; hold < 3; hold++) {
		EXPECT_EQ(watch.look().tasks[0].held_ns, 0U);
		EXPECT_EQ(watch.seen->tasks[0].predicted_ns >= 1 * ms, hold == 2);
		ASSERT_OK(holder.run(
			[](lgpu_task *task) { return lgpu_execute_synthetic(task, 2 * ms); }));
		EXPECT_GE(watch.look().tasks[0].held_ns, 2 * ms);
		ASSERT_OK(holder.run(lgpu_token_release));
		ASSERT_OK(holder.run(lgpu_token_acquire));
	}
}

TEST(Watch, ShowsThrottlingAndTheNiceValueInForce)
{
	const Domain domain(free_running());
	std::atomic<bool> over = false;
	Actor heavy(domain, best_effort), hog(domain, { .release = LGPU_BEST_EFFORT, .nice = 19 });
	Watch watch(domain.name());
	const auto work = [&](lgpu_task *task) {
		while (!over) {
			check(lgpu_token_acquire(task));
			check(lgpu_execute_synthetic(task, 3 * ms));
			check(lgpu_token_release(task));
		}
		return 0;
	};

	ASSERT_OK(heavy.run([](lgpu_task *task) { return lgpu_task_set_nice(task, -20); }));
	heavy.begin(work);
	hog.begin(work);
	EXPECT_TRUE(eventually([&] {
		const lgpu_task_snapshot &task = watch.look().tasks[hog.id];

		return task.place == LGPU_PLACE_THROTTLED && task.throttled_ns;
	}));
	over = true;
	EXPECT_EQ(watch.seen->tasks[heavy.id].nice, -20);
	EXPECT_EQ(watch.seen->tasks[hog.id].nice, 19);
}

TEST(Watch, SeesTheLastWholeStepWhileATaskIsStoppedAndThenDeadInsideTheMutex)
{
	const Domain domain(on_posix());
	Child victim([&] {
		const Task task(domain.name(), due_in(1));

		task.enter();
		inspect_lock(domain);
		inspect_begin_release(domain, 0, false);
		raise(SIGSTOP);
	});
	Watch watch(domain.name());
	const lgpu_cluster_snapshot &cluster = watch.seen->clusters[0];
	const lgpu_task_snapshot &task = watch.seen->tasks[0];

	ASSERT_TRUE(eventually([&] { return watch.look().clusters[0].mutex_health; }));
	watch.look();
	EXPECT_EQ(cluster.mutex_health, LGPU_HEALTH_STOPPED);
	EXPECT_EQ(cluster.mutex_tid, task.tid);
	EXPECT_EQ(cluster.locks, LGPU_LOCKS_EXACT);
	EXPECT_EQ(task.place, LGPU_PLACE_HOLDER);
	EXPECT_EQ(task.health, LGPU_HEALTH_STOPPED);

	victim.kill();
	watch.look();
	EXPECT_EQ(cluster.mutex_health, LGPU_HEALTH_DEAD);
	EXPECT_EQ(task.place, LGPU_PLACE_HOLDER);
	EXPECT_EQ(task.health, LGPU_HEALTH_DEAD);
	EXPECT_EQ(task.state, LGPU_TASK_READY) << "a watch clears up after nobody";
}

TEST(Watch, EitherWayOfReadingFollowsTheLocksFromBeforeTheFirstTaskToAfterTheLast)
{
	for (const unsigned int flags : { 0U, unsigned{ LGPU_WATCH_KERNEL } }) {
		const Domain domain(free_running());
		Watch watch(domain.name(), flags);
		const auto place = [&] {
			EXPECT_EQ(watch.look().clusters[0].locks, LGPU_LOCKS_EXACT);
			return watch.seen->tasks[0].place;
		};

		EXPECT_EQ(place(), LGPU_PLACE_NONE);
		{
			Actor holder(domain, due_in(1));

			ASSERT_OK(holder.run(lgpu_token_acquire));
			EXPECT_EQ(place(), LGPU_PLACE_HOLDER);
		}
		EXPECT_EQ(place(), LGPU_PLACE_NONE);
		EXPECT_EQ(watch.seen->task_count, 1U);
	}
}

TEST(Watch, WritesNothingAndKeepsNoDomainAlive)
{
	Stranger stranger;
	const std::string before = contents_of(stranger.name);
	Watch watch(stranger.name);

	ASSERT_OK(lgpu_watch_sample(watch));
	ASSERT_OK(watch.try_look());
	EXPECT_TRUE(contents_of(stranger.name) == before);

	stranger.child.kill();
	EXPECT_EQ(watch.try_look(), -ENOENT);
	const Domain successor(on_posix({ .name = stranger.name.c_str() }));

	EXPECT_EQ(lgpu_watch_sample(watch), -ENOENT);
}

TEST(Watch, AMemberThatWatchesStaysAMember)
{
	const Domain domain(free_running());

	ASSERT_OK(Watch(domain.name(), LGPU_WATCH_KERNEL).try_look());
	Child other([&] { EXPECT_OK(Watch(domain.name()).error); });

	EXPECT_EQ(other.wait(), 0);
}

TEST(Watch, BusyTasksNeverLookDamaged)
{
	const Domain domain(free_running({ .max_tasks = 3, .tokens_per_gpu = 2 }));
	std::atomic<bool> over = false;
	std::list<Actor> actors;
	Watch watch(domain.name());

	for (int i = 0; i < 3; i++)
		actors.emplace_back(domain, best_effort).begin([&](lgpu_task *task) {
			while (!over) {
				check(lgpu_token_acquire(task));
				check(lock_execute(task));
				check(unlock_execute(task));
				check(lgpu_token_release(task));
			}
			return 0;
		});
	for (int look = 0; look < 1000 && !HasFailure(); look++) {
		int owners = 0;

		for (const lgpu_task_snapshot &task : std::span(watch.look().tasks, 3))
			owners += task.owns[0] >= 0;
		EXPECT_LE(watch.seen->clusters[0].locks, LGPU_LOCKS_TORN);
		EXPECT_TRUE(owners <= 1 || watch.seen->clusters[0].locks == LGPU_LOCKS_TORN);
	}
	over = true;
}

TEST(Watch, DamageIsAnErrorOrAVerdictAndNeverAWildIndex)
{
	const Stranger stranger;
	const std::string whole = contents_of(stranger.name);
	const size_t used = whole.find_last_not_of('\0') + 1, block = 64;
	std::fstream file(path_of(stranger.name));
	const auto write = [&](size_t at, const char *bytes) {
		file.seekp(static_cast<std::streamoff>(at)).write(bytes, block).flush();
	};
	std::set<std::string> tried;
	unsigned int refused = 0, damaged = 0;

	for (size_t at = 0; at < used; at += block) {
		if (!tried.insert(whole.substr(at, block)).second)
			continue; // most are zeroes, or idle mutexes
		write(at, reinterpret_cast<const char *>(random_bytes(block, at).data()));
		Watch watch(stranger.name);
		const int err = watch.error ?: lgpu_watch_sample(watch) ?: watch.try_look();

		refused += err == -LGPU_EDOMAIN;
		damaged += watch.seen->clusters[0].locks == LGPU_LOCKS_DAMAGED;
		for (const lgpu_task_snapshot &task :
		     std::span(watch.seen->tasks, err ? 0 : watch.seen->task_count)) {
			EXPECT_LT(std::max(task.partner, task.inherits), 2);
			EXPECT_LT(std::max({ task.owns[0], task.owns[1], task.awaits[0] }), 3);
			EXPECT_LT(task.gpu, 1);
		}
		write(at, &whole[at]);
	}
	EXPECT_GT(refused, 0U);
	EXPECT_GT(damaged, 0U);

	Watch watch(stranger.name);

	ASSERT_OK(watch.try_look());
	std::filesystem::resize_file(path_of(stranger.name), 100);
	EXPECT_EQ(watch.try_look(), -LGPU_EDOMAIN);
	EXPECT_EQ(Watch(stranger.name).error, -LGPU_EDOMAIN);
}

} // namespace
