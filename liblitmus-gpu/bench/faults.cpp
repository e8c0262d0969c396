// SPDX-License-Identifier: MIT
// Kills tasks of a contended posix domain at random, and times how soon the others go on.
#include <array>
#include <charconv>
#include <csignal>
#include <random>
#include <utility>

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "checkup.h"
#include "handles.h"
#include "processes.h"
#include "result.h"

using namespace bench;

namespace {

constexpr unsigned int tasks = 8, kills_per_large_victim = 200;
constexpr unsigned int most_restarts = 10;
constexpr size_t large_bytes = 1024 * MiB;
constexpr uint64_t hang_ns = 10 * second, poll_ns = 250 * us;
constexpr int nobody = -1;

// What the workers and the killer tell each other, apart from the library.
struct Board {
	std::atomic<int> victim = nobody; // a task's id
	std::atomic<uint64_t> recovered_ns;
	std::atomic<int> owner = nobody; // of the execution engine
	std::atomic<bool> had_two_owners;
	std::atomic<bool> is_paused; // while a process ends and another starts, without priority
	struct {
		std::atomic<int> id;
		std::atomic<uint64_t> jobs;
	} workers[tasks];
};

struct Hang : std::runtime_error {
	using std::runtime_error::runtime_error;
};

struct Violation : std::runtime_error {
	using std::runtime_error::runtime_error;
};

// In small pages, which take the longest to free.
void occupy(size_t bytes)
{
	auto *memory = static_cast<volatile char *>(map_memory(bytes, MAP_PRIVATE));

	madvise(const_cast<char *>(memory), bytes, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < bytes; offset += 4 * KiB)
		memory[offset] = 1;
}

// A task that competes for one GPU without pause, and says when it has got past a dead one.
class Worker {
public:
	// Deadlines differ, so that a new request often outranks a holder and donates to it.
	Worker(const Domain &joined, Board &shared, unsigned int number)
		: domain(joined), board(shared), index(number),
		  task(domain.name(), { .period_ns = us,
					.deadline_ns = (index + 1) * 300 * us,
					.release = LGPU_SPORADIC })
	{
		board.workers[index].id = task.info().id;
	}

	void run() const
	{
		while (check(lgpu_job_wait_until(task, lgpu_now_ns())) == 0) {
			const bool began_after = is_victim_cleared();

			run_job();
			if (began_after) // for the case that nobody was waiting
				note_recovery();
			board.workers[index].jobs++;
			while (board.is_paused)
				sleep_for(ms);
		}
	}

private:
	void run_job() const
	{
		take([&] { return lgpu_token_acquire(task); });
		for (int chunk = 0; chunk < 50; chunk++) { // so that some kills cut a step short
			take([&] { return lgpu_engine_lock(task, LGPU_ENGINE_COPY_IN); });
			check(lgpu_engine_unlock(task, LGPU_ENGINE_COPY_IN));
		}
		take([&] { return lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE); });
		const int victim = board.victim; // first: the killer clears it after the owner
		const int last = board.owner.exchange(board.workers[index].id);

		if (last != nobody && last != victim)
			board.had_two_owners = true;
		check(lgpu_execute_synthetic(task, 100 * us));
		board.owner = nobody;
		check(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE));
		check(lgpu_token_release(task));
	}

	// A request made before the victim's locks were freed, and granted after, ends the
	// recovery.
	template <typename Lock>
	void take(Lock lock) const
	{
		const bool began_after = is_victim_cleared();

		check(lock());
		if (!began_after && is_victim_cleared())
			note_recovery();
	}

	bool is_victim_cleared() const
	{
		const int victim = board.victim;

		return victim != nobody && checkup_is_known_dead(domain, victim);
	}

	void note_recovery() const
	{
		uint64_t not_yet = 0;

		board.recovered_ns.compare_exchange_strong(not_yet, lgpu_now_ns());
	}

	const Domain &domain;
	Board &board;
	const unsigned int index;
	const Task task;
};

// A process that does not outlive this object, or this process.
class Process {
public:
	explicit Process(const std::function<void()> &body)
		: pid(fork_child(SIGKILL, std::cref(body)))
	{
	}
	Process(const Process &) = delete;

	~Process()
	{
		kill();
		if (pid)
			waitpid(pid, nullptr, 0);
	}

	void kill() const
	{
		if (pid)
			::kill(pid, SIGKILL);
	}

	bool has_ended()
	{
		if (pid && waitpid(pid, &status, WNOHANG) == pid)
			pid = 0;
		return !pid;
	}

	bool has_failed() { return has_ended() && status; }

private:
	pid_t pid;
	int status = 0;
};

struct Tally {
	unsigned int kills = 0, hangs = 0, invariant_failures = 0, in_mutex = 0, between_jobs = 0;
	bool is_real_time = false;
	std::map<checkup_role, unsigned int> by_role;
	Samples recovery_ms, sleeper_ms, large_recovery_ms, large_exit_ms;
	std::vector<std::string> notes;

	void note(const char *failure)
	{
		notes.push_back("After kill " + std::to_string(kills) + ": " + failure + ".");
	}
};

double to_ms(uint64_t time_ns)
{
	return static_cast<double>(time_ns) / ms;
}

unsigned int cluster_cpus()
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) < 2 ? 1 : 2;
}

// One domain and its workers. It has no spare place, so a slot that leaked would stop the run.
class Arena {
public:
	explicit Arena(Tally &results) : tally(results) {}
	Arena(const Arena &) = delete;

	~Arena()
	{
		tally.in_mutex += checkup_deaths_in_mutex(domain);
		munmap(&board, sizeof(board));
	}

	void start()
	{
		const sched_param param = { checkup_top_rank(domain) };

		tally.is_real_time =
			!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param);
		prctl(PR_SET_TIMERSLACK, 1);
		for (unsigned int index = 0; index < tasks; index++)
			spawn(index, 0);
		await_progress();
	}

	// Returns the place of the victim, which a new worker with that much memory has taken.
	unsigned int kill_any(checkup_role role, size_t successor_bytes)
	{
		unsigned int index = random() % tasks;

		await("no task takes the victim's part", [&] {
			nap();
			for (unsigned int tried = 0; tried < tasks && !has(index, role); tried++)
				index = (index + 1) % tasks;
			return has(index, role);
		});
		kill(index, role, tally.recovery_ms);
		replace(index, successor_bytes);
		return index;
	}

	void kill_large(unsigned int index)
	{
		await("the large task gets no token", [&] {
			nap();
			return has(index, CHECKUP_HOLDER);
		});
		tally.large_exit_ms.push_back(kill(index, CHECKUP_HOLDER, tally.large_recovery_ms));
		replace(index, 0);
	}

	void finish()
	{
		lgpu_domain_stop(domain);
		for (auto &worker : workers)
			await("a task does not stop", [&] { return worker->has_ended(); });
		require_health();
		require(checkup_leaks(domain));
	}

private:
	static void require(const char *wrong)
	{
		if (wrong)
			throw Violation(wrong);
	}

	void require_health()
	{
		require(board.had_two_owners ? "two tasks owned one engine" : nullptr);
		for (auto &worker : workers)
			require(worker && worker->has_failed() ? "a survivor has failed" : nullptr);
	}

	void await(const char *what_hangs, const std::function<bool()> &condition)
	{
		for (const uint64_t end_ns = lgpu_now_ns() + hang_ns; !condition();
		     sleep_for(poll_ns)) {
			if (lgpu_now_ns() > end_ns) {
				require_health();
				throw Hang(what_hangs);
			}
		}
	}

	void await_progress()
	{
		std::array<uint64_t, tasks> before;

		for (unsigned int index = 0; index < tasks; index++)
			before[index] = board.workers[index].jobs;
		for (unsigned int index = 0; index < tasks; index++)
			await("a survivor finishes no job",
			      [&] { return board.workers[index].jobs > before[index]; });
		require_health();
		require(checkup_state(domain));
	}

	void spawn(unsigned int index, size_t bytes)
	{
		board.workers[index].id = nobody;
		workers[index] = std::make_unique<Process>([&] {
			if (bytes)
				occupy(bytes);
			Worker(domain, board, index).run();
		});
		// To fill the memory may take long, and is no hang.
		while (bytes && !has_joined(index))
			sleep_for(10 * ms);
		await("a new task cannot join", [&] { return has_joined(index); });
		board.is_paused = false;
	}

	void replace(unsigned int index, size_t bytes)
	{
		int id = board.victim;
		lgpu_task_status status;

		check(lgpu_domain_get_task(domain, id, &status));
		require(status.state == LGPU_TASK_DIED ? checkup_state(domain) :
							 "a dead task is taken to be alive");
		board.owner.compare_exchange_strong(id, nobody);
		board.victim = nobody;
		spawn(index, bytes);
		await_progress();
	}

	// The control: how late a thread that only sleeps wakes up. It also makes the moment
	// random.
	void nap()
	{
		const uint64_t due_ns = lgpu_now_ns() + 100 * us + random() % ms;

		sleep_until(due_ns);
		late_ns = lgpu_now_ns() - due_ns;
	}

	bool has(unsigned int index, checkup_role role) const
	{
		return checkup_role_of(domain, board.workers[index].id) == role;
	}

	bool has_joined(unsigned int index)
	{
		return board.workers[index].id != nobody || workers[index]->has_ended();
	}

	// Such a task bars nobody, so nobody looks for it.
	bool died_between_jobs(unsigned int index)
	{
		const int id = board.workers[index].id;

		return workers[index]->has_ended() && !checkup_is_in_job(domain, id) &&
		       !checkup_is_known_dead(domain, id);
	}

	// Returns how long the process took to end. The survivors get no help from this one.
	double kill(unsigned int index, checkup_role role, Samples &recovery_ms)
	{
		board.recovered_ns = 0;
		board.victim = board.workers[index].id.load();
		const uint64_t killed_ns = lgpu_now_ns();

		workers[index]->kill();
		tally.kills++;
		tally.by_role[role]++;
		tally.sleeper_ms.push_back(to_ms(late_ns));
		await("the death is not noticed", [&] {
			return board.recovered_ns ||
			       (lgpu_now_ns() > killed_ns + 10 * ms && died_between_jobs(index));
		});
		board.is_paused = true;
		await("the victim does not die", [&] { return workers[index]->has_ended(); });
		const uint64_t ended_ns = lgpu_now_ns();

		workers[index].reset();
		if (board.recovered_ns)
			recovery_ms.push_back(to_ms(board.recovered_ns - killed_ns));
		else
			tally.between_jobs++;
		return to_ms(ended_ns - killed_ns);
	}

	Tally &tally;
	const Domain domain{ { .flags = LGPU_DOMAIN_FREE_RUNNING,
			       .backend = LGPU_BACKEND_POSIX,
			       .device = LGPU_DEVICE_EMULATED,
			       .max_tasks = tasks,
			       .cpu_count = cluster_cpus(),
			       .tokens_per_gpu = 2,
			       .chunk_bytes = 4 * KiB } };
	Board &board = new_shared<Board>();
	std::array<std::unique_ptr<Process>, tasks> workers;
	std::minstd_rand random{ tally.kills + 1 };
	uint64_t late_ns = 0;
};

void run_arena(Tally &tally, unsigned int kills)
{
	constexpr checkup_role roles[] = { CHECKUP_HOLDER, CHECKUP_WAITER, CHECKUP_DONOR };
	Arena arena(tally);

	arena.start();
	while (tally.kills < kills) {
		const bool large_is_next =
			tally.kills % kills_per_large_victim == 10 && tally.kills + 1 < kills;
		const unsigned int index =
			arena.kill_any(roles[tally.kills % 3], large_is_next ? large_bytes : 0);

		if (large_is_next)
			arena.kill_large(index);
	}
	arena.finish();
}

// After a failure it goes on in a new domain, so that failures are counted.
Tally run(unsigned int kills)
{
	Tally tally;

	do {
		try {
			run_arena(tally, kills);
		} catch (const Hang &hang) {
			tally.hangs++;
			tally.note(hang.what());
		} catch (const Violation &violation) {
			tally.invariant_failures++;
			tally.note(violation.what());
		}
	} while (tally.kills < kills && tally.hangs + tally.invariant_failures < most_restarts);
	return tally;
}

Result measure(unsigned int kills)
{
	Tally tally = run(kills);
	Result result{ "faults", cpu_model() + "; emulated GPU" };

	result.add("kills", tally.kills);
	result.add("hangs", tally.hangs);
	result.add("invariant_failures", tally.invariant_failures);
	for (const auto &[name, samples] : { std::pair{ "recovery", &tally.recovery_ms },
					     { "sleeper", &tally.sleeper_ms },
					     { "large_recovery", &tally.large_recovery_ms },
					     { "large_exit", &tally.large_exit_ms } })
		if (!samples->empty())
			result.add_distribution(name, "ms", *samples);
	result.add("holders_killed", tally.by_role[CHECKUP_HOLDER]);
	result.add("waiters_killed", tally.by_role[CHECKUP_WAITER]);
	result.add("donors_killed", tally.by_role[CHECKUP_DONOR]);
	result.add("killed_inside_mutex", tally.in_mutex);
	result.add("killed_between_jobs", tally.between_jobs);
	result.notes = std::move(tally.notes);
	result.notes.emplace_back(
		"recovery: from the kill until a waiting survivor has its lock. sleeper: how late "
		"a thread that only sleeps woke up. large: victims with 1 GiB of memory.");
	result.notes.emplace_back(tally.is_real_time ? "All ran under SCHED_FIFO." :
						       "CPU priorities were not enforced.");
	return result;
}

unsigned int parse_kills(std::string_view text)
{
	unsigned int kills = 0;
	const auto [end, error] = std::from_chars(text.begin(), text.end(), kills);

	if (error != std::errc() || end != text.end() || !kills)
		throw std::runtime_error("usage: bench-faults KILLS, a number above 0");
	return kills;
}

} // namespace

int main(int argc, char **argv)
{
	return report([&] { return measure(parse_kills(argc == 2 ? argv[1] : "")); });
}
