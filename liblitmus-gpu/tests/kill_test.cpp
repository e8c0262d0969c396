// SPDX-License-Identifier: MIT
// SIGKILL at every step of each update of the shared state.
//
// A victim's call is single-stepped once, to learn its path. Then, for each point on that path, the
// scene is built afresh, and the victim is run to that point and killed. The state must be sound,
// the survivors must get all their locks, and nothing may be left when they have gone.
//
// Two kills leave the same behind unless a store to shared memory or a system call lies between
// them, so the points are those after each. With LGPU_KILL_EVERYWHERE=1 they are all instructions.
#include <cstring>
#include <map>

#include "checkup.h"
#include "puppet.h"
#include "stepping.h"
#include "support.h"

namespace {

using Call = Puppet::Call;

constexpr unsigned int places = 6;

template <Call... calls>
int in_turn(lgpu_task *task)
{
	int result = 0;

	((result = result ? result : calls(task ? task : Puppet::task())), ...);
	return result;
}

// Long enough for one sleep, and for the sweep after it.
template <Call call>
int impatiently(lgpu_task *task)
{
	lgpu_task_set_timeout(task, ms);
	return call(task);
}

int lock_outbound(lgpu_task *task)
{
	return lgpu_engine_lock(task, LGPU_ENGINE_COPY_OUT);
}

constexpr Call begin_job = in_turn<Puppet::start, lgpu_job_wait>;
constexpr Call own_engine = in_turn<lgpu_token_acquire, lock_execute>;
constexpr Call whole_hold = in_turn<own_engine, unlock_execute, lgpu_token_release>;

// Gives up what the task holds, and then needs each lock of a GPU once more.
int carry_on(lgpu_task *task)
{
	for (const lgpu_engine engine : { LGPU_ENGINE_EXECUTE, LGPU_ENGINE_COPY_OUT })
		lgpu_engine_unlock(task, engine);
	lgpu_token_release(task);
	check(lgpu_job_wait(task));
	check(lgpu_token_acquire(task));
	for (const lgpu_engine engine :
	     { LGPU_ENGINE_EXECUTE, LGPU_ENGINE_COPY_IN, LGPU_ENGINE_COPY_OUT }) {
		check(lgpu_engine_lock(task, engine));
		check(lgpu_engine_unlock(task, engine));
	}
	return lgpu_token_release(task);
}

// A domain of two CPUs in which nothing moves but what the test moves.
class Scene {
public:
	explicit Scene(lgpu_domain_params params) : domain(completed(params))
	{
		stepping_hold_waiters(true);
	}

	~Scene()
	{
		puppets.clear();
		stepping_hold_waiters(false);
	}

	// The last one is the victim.
	Puppet &puppet(const lgpu_task_params &params, Call first = nullptr)
	{
		Puppet &added = puppets.emplace_back(domain.name(), params);

		if (first)
			check(added.run(first));
		return added;
	}

	Puppet &victim() { return puppets.back(); }

	// A survivor that makes @call, and has that role then.
	void survivor(const lgpu_task_params &params, Call call, checkup_role role)
	{
		const unsigned int held = stepping_held_waiters();
		Actor &actor = survivors.emplace_back(domain, params, [](lgpu_task *task) {
			return lgpu_task_set_timeout(task, 20 * second); // so that a hang ends
		});

		if (role == CHECKUP_WAITER || role == CHECKUP_DONOR) {
			calls.push_back(actor.begin(call));
			while (stepping_held_waiters() == held && !has_returned(calls.back()))
				sleep_for(20 * us);
		} else {
			check(actor.run(call));
		}
		ASSERT_EQ(checkup_role_of(domain, actor.id), role);
	}

	void kill_and_check()
	{
		puppets.clear();
		ASSERT_OK(stepping_check_as_newcomer(domain));
		if (survivors.empty())
			return check_that_nothing_is_left();
		ASSERT_STREQ(checkup_state(domain), nullptr);
		for (Actor &actor : survivors)
			calls.push_back(actor.begin(carry_on));
		stepping_hold_waiters(false);
		for (auto &call : calls)
			ASSERT_EQ(call.get(), 0);
		ASSERT_STREQ(checkup_state(domain), nullptr);
		survivors.clear();
		check_that_nothing_is_left();
	}

	const Domain domain;

private:
	static lgpu_domain_params completed(lgpu_domain_params params)
	{
		params.backend = LGPU_BACKEND_POSIX;
		params.max_tasks = places;
		params.cpu_count = 2;
		params.tokens_per_gpu = std::max(params.tokens_per_gpu, 1U);
		params.chunk_bytes = 4 * KiB;
		params.trace_events = 1;
		return free_running(params);
	}

	static bool has_returned(const std::future<int> &call)
	{
		return call.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
	}

	void check_that_nothing_is_left() const
	{
		for (unsigned int id = 0; id < places; id++) {
			const std::string name = "heir-" + std::to_string(id);
			const lgpu_task_params heir = { .name = name.c_str(), .period_ns = second };

			ASSERT_GE(lgpu_domain_declare(domain, &heir), 0) << lgpu_last_error();
		}
		ASSERT_STREQ(checkup_leaks(domain), nullptr);
	}

	std::list<Puppet> puppets;
	std::list<Actor> survivors;
	std::vector<std::future<int>> calls;
};

struct Update {
	lgpu_domain_params domain;
	std::function<void(Scene &)> set_up;
	Call call;
	int result;
	bool takes_mutex = true;
};

struct Instruction {
	uintptr_t address;
	unsigned int visits; // to that address, with this one
	bool follows_an_effect;
};

std::vector<Instruction> learn_path(const Update &update)
{
	Scene scene(update.domain);
	std::vector<Instruction> path;
	std::map<uintptr_t, unsigned int> visits;
	size_t bytes = 0;
	const auto *memory = static_cast<const char *>(checkup_memory(scene.domain, &bytes));
	bool had_effect = true;

	update.set_up(scene);
	std::vector<char> before(memory, memory + bytes);

	scene.victim().aim(update.call);
	for (bool goes_on = true; goes_on;) {
		const uintptr_t address = scene.victim().next_address();

		path.push_back({ address, ++visits[address], had_effect });
		had_effect = scene.victim().is_at_system_call();
		goes_on = scene.victim().step();
		if (std::memcmp(before.data(), memory, bytes) != 0) {
			std::memcpy(before.data(), memory, bytes);
			had_effect = true;
		}
	}
	EXPECT_EQ(scene.victim().result(), update.result);
	scene.kill_and_check();
	return path;
}

// Where a breakpoint leads soonest to @point. Each pass of one costs about three single steps.
size_t best_shortcut(const std::vector<Instruction> &path, size_t point)
{
	const auto cost = [&](size_t at) { return 3 * path[at].visits + point - at; };
	size_t best = point;

	for (size_t back = 1; back <= point && back < cost(best); back++)
		if (cost(point - back) < cost(best))
			best = point - back;
	return best;
}

// Returns whether that was inside the state mutex.
bool kill_before(const Update &update, const std::vector<Instruction> &path, size_t point)
{
	Scene scene(update.domain);

	update.set_up(scene);
	Puppet &victim = scene.victim();
	const size_t shortcut = best_shortcut(path, point);

	victim.aim(update.call);
	victim.run_to(path[shortcut].address, path[shortcut].visits);
	for (size_t at = shortcut; at < point; at++)
		victim.step();
	EXPECT_EQ(victim.next_address(), path[point].address) << "the victim took another path";
	scene.kill_and_check();
	return checkup_deaths_in_mutex(scene.domain);
}

class KillAtEveryStep : public testing::Test {
protected:
	void SetUp() override
	{
		if (usable_cpus() < 2 || !Puppet::is_possible())
			GTEST_SKIP() << "this needs two CPUs, and the right to use ptrace";
	}

	void TearDown() override { stepping_make_ranks_scarce(false); }

	static void prove(const Update &update)
	{
		const bool everywhere = std::getenv("LGPU_KILL_EVERYWHERE");
		const std::vector<Instruction> path = learn_path(update);
		unsigned int kills = 0, inside = 0;

		for (size_t point = 0; point < path.size() && !HasFailure(); point++) {
			SCOPED_TRACE("killed after " + std::to_string(point) + " instructions");
			if (everywhere || path[point].follows_an_effect) {
				inside += kill_before(update, path, point);
				kills++;
			}
		}
		EXPECT_EQ(inside > 0, update.takes_mutex);
		std::printf("%zu instructions, %u kills, %u with a recovery of the state mutex\n",
			    path.size(), kills, inside);
	}
};

// One token, and so room for one waiter behind its holder. The rest donate, or wait in PQ.
void queue_behind_a_holder(Scene &scene)
{
	scene.survivor(due_in(7), lgpu_token_acquire, CHECKUP_WAITER);
	scene.survivor(due_in(10), lgpu_token_acquire, CHECKUP_WAITER);
	scene.survivor(due_in(5), lgpu_token_acquire, CHECKUP_DONOR);
}

void hold_a_contended_token(Scene &scene)
{
	scene.puppet(due_in(9), in_turn<begin_job, lgpu_token_acquire>);
	queue_behind_a_holder(scene);
}

void own_a_contended_engine(Scene &scene)
{
	scene.puppet(due_in(9), in_turn<begin_job, own_engine>);
	scene.survivor(due_in(3), own_engine, CHECKUP_WAITER);
	scene.survivor(due_in(1), lgpu_token_acquire, CHECKUP_DONOR);
}

TEST_F(KillAtEveryStep, OfStartingATask)
{
	prove({ {},
		[](Scene &scene) {
			// Without a device, whose helper thread would not repeat exactly.
			scene.puppet({ .period_ns = second, .flags = LGPU_TASK_NO_GPU });
			scene.survivor(due_in(1), lgpu_token_acquire, CHECKUP_HOLDER);
		},
		Puppet::start });
}

TEST_F(KillAtEveryStep, OfLeavingWithAnEngineAndAToken)
{
	prove({ { .tokens_per_gpu = 2 }, own_a_contended_engine, lgpu_task_leave });
}

void be_among_other_jobs(Scene &scene)
{
	scene.puppet(due_in(2), begin_job);
	scene.survivor(due_in(3), lgpu_token_acquire, CHECKUP_HOLDER);
	scene.survivor(due_in(1), lgpu_token_acquire, CHECKUP_WAITER);
}

TEST_F(KillAtEveryStep, OfEndingAJobAndBeginningTheNext)
{
	prove({ {}, be_among_other_jobs, lgpu_job_wait });
}

TEST_F(KillAtEveryStep, OfPostponingADeadline)
{
	prove({ {}, be_among_other_jobs, stepping_postpone });
}

TEST_F(KillAtEveryStep, OfCountingAJobWithoutTheMutex)
{
	prove({ .set_up = [](Scene &scene) { scene.puppet(due_in(1), Puppet::start); },
		.call = stepping_count_a_job,
		.takes_mutex = false });
}

TEST_F(KillAtEveryStep, OfABestEffortHoldAndItsFairShare)
{
	prove({ { .tokens_per_gpu = 2 },
		[](Scene &scene) {
			scene.puppet(best_effort, in_turn<begin_job, whole_hold>);
			scene.survivor(due_in(1), lgpu_token_acquire, CHECKUP_HOLDER);
			// It uses the buckets only later: its real clock would vary the victim's
			// path.
			scene.survivor(best_effort, lgpu_job_wait, CHECKUP_BYSTANDER);
		},
		whole_hold });
}

TEST_F(KillAtEveryStep, OfQueueingForATokenAndTimingOut)
{
	prove({ {},
		[](Scene &scene) {
			scene.puppet(due_in(1), begin_job);
			scene.survivor(due_in(9), lgpu_token_acquire, CHECKUP_HOLDER);
		},
		impatiently<lgpu_token_acquire>,
		-ETIMEDOUT });
}

TEST_F(KillAtEveryStep, OfDisplacingADonorAndTimingOut)
{
	prove({ {},
		[](Scene &scene) {
			scene.puppet(due_in(1), begin_job);
			scene.survivor(due_in(9), lgpu_token_acquire, CHECKUP_HOLDER);
			queue_behind_a_holder(scene);
			scene.survivor(due_in(4), lgpu_token_acquire, CHECKUP_DONOR);
		},
		impatiently<lgpu_token_acquire>,
		-ETIMEDOUT });
}

TEST_F(KillAtEveryStep, OfHandingATokenOn)
{
	prove({ {}, hold_a_contended_token, lgpu_token_release });
}

// Its job is the fifth, so the waiters are set aside; and so is the victim, until its time-out.
TEST_F(KillAtEveryStep, OfRunningOutOfRanks)
{
	stepping_make_ranks_scarce(true);
	prove({ {},
		[](Scene &scene) {
			scene.puppet(due_in(11), Puppet::start);
			scene.survivor(due_in(9), lgpu_token_acquire, CHECKUP_HOLDER);
			queue_behind_a_holder(scene);
		},
		in_turn<lgpu_job_wait, impatiently<lgpu_token_acquire>>,
		-ETIMEDOUT });
}

TEST_F(KillAtEveryStep, OfHandingATokenToAWaiterThatWasSetAside)
{
	stepping_make_ranks_scarce(true);
	prove({ {},
		[](Scene &scene) {
			hold_a_contended_token(scene);
			scene.survivor(due_in(11), lgpu_token_acquire, CHECKUP_WAITER);
		},
		lgpu_token_release });
}

TEST_F(KillAtEveryStep, OfHandingATokenToADonor)
{
	prove({ { .cards = 2 },
		[](Scene &scene) {
			scene.puppet(due_in(9), in_turn<begin_job, lgpu_token_acquire>);
			scene.survivor(due_in(8), lgpu_token_acquire, CHECKUP_HOLDER);
			scene.survivor(due_in(1), lgpu_token_acquire, CHECKUP_DONOR);
		},
		lgpu_token_release });
}

TEST_F(KillAtEveryStep, OfQueueingForAnEngineAndTimingOut)
{
	prove({ { .tokens_per_gpu = 3, .engine_order = LGPU_ORDER_PRIORITY },
		[](Scene &scene) {
			scene.puppet(due_in(1), in_turn<begin_job, lgpu_token_acquire>);
			scene.survivor(best_effort, own_engine, CHECKUP_HOLDER);
			scene.survivor(due_in(5), own_engine, CHECKUP_WAITER);
		},
		impatiently<lock_execute>,
		-ETIMEDOUT });
}

// The victim's state is on GPU 0, and its token on GPU 1.
void be_about_to_migrate(Scene &scene, Call on_gpu_0)
{
	lgpu_task_params pinned = due_in(9);

	pinned.gpu = LGPU_PIN(0);
	scene.puppet(due_in(1), in_turn<begin_job, lgpu_token_acquire, lgpu_token_release>);
	scene.survivor(pinned, on_gpu_0, CHECKUP_HOLDER);
	check(scene.victim().run(lgpu_token_acquire));
}

TEST_F(KillAtEveryStep, OfTakingAMigrationsLocksOneByOne)
{
	prove({ { .flags = LGPU_DOMAIN_NO_AFFINITY, .cards = 2, .two_locks = LGPU_LOCKS_NESTED },
		[](Scene &scene) { be_about_to_migrate(scene, lgpu_token_acquire); },
		in_turn<stepping_lock_migration, stepping_unlock_migration> });
}

TEST_F(KillAtEveryStep, OfQueueingForAGroupOfLocksAndTimingOut)
{
	prove({ { .flags = LGPU_DOMAIN_NO_AFFINITY, .cards = 2 },
		[](Scene &scene) {
			be_about_to_migrate(scene, in_turn<lgpu_token_acquire, lock_outbound>);
		},
		impatiently<stepping_lock_migration>,
		-ETIMEDOUT });
}

// The victim comes after another's death, and is killed while it clears up.
void follow_a_death(Scene &scene, Call last_words)
{
	hold_a_contended_token(scene);
	Puppet &first = scene.victim();

	scene.puppet(due_in(1), begin_job);
	check(first.run(last_words));
	first.kill();
}

template <bool commit>
int begin_release(lgpu_task *)
{
	inspect_lock(Puppet::domain());
	inspect_begin_release(Puppet::domain(), 0, commit);
	return 0;
}

int look_at_first_task(lgpu_task *)
{
	return status_of(Puppet::domain(), 0).state;
}

TEST_F(KillAtEveryStep, OfEvictingADeadHolder)
{
	prove({ {},
		[](Scene &scene) { follow_a_death(scene, lock_execute); },
		look_at_first_task,
		LGPU_TASK_DIED });
}

TEST_F(KillAtEveryStep, OfRollingBackADeadTasksStep)
{
	prove({ {},
		[](Scene &scene) { follow_a_death(scene, begin_release<false>); },
		look_at_first_task,
		LGPU_TASK_DIED });
}

TEST_F(KillAtEveryStep, OfFinishingADeadTasksStep)
{
	prove({ {},
		[](Scene &scene) { follow_a_death(scene, begin_release<true>); },
		look_at_first_task,
		LGPU_TASK_DIED });
}

TEST_F(KillAtEveryStep, OfTakingBackWhatAnotherHadToAbandon)
{
	prove({ { .tokens_per_gpu = 2 },
		[](Scene &scene) {
			own_a_contended_engine(scene);
			Puppet &first = scene.victim();

			scene.puppet(due_in(2), begin_job);
			check(first.run(stepping_abandon_all));
		},
		look_at_first_task,
		LGPU_TASK_READY });
}

} // namespace
