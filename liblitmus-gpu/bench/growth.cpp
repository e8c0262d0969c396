// SPDX-License-Identifier: MIT
// Every task is a thread on one CPU. In a wave a gatekeeper holds the lock while each task begins a
// job, with a deadline in random order, and queues. Then the lock passes through them all.
#include "growth.h"

#include <algorithm>
#include <cstdio>
#include <random>
#include <span>
#include <thread>

#include <litmus_gpu_watch.h>

#include "handles.h"
#include "pi_mutex.h"

namespace bench {
namespace {

constexpr unsigned int few = 10, many = 1000, rounds = 3;
constexpr unsigned int batches = 8, requests_per_batch = 2000;
// Arrivals lie in the past, so no wave waits for a timer. Those of one wave spread over this.
constexpr uint64_t wave_ns = 4096;
constexpr lgpu_task_params sporadic = { .period_ns = 1,
					.deadline_ns = 1000 * second,
					.release = LGPU_SPORADIC };

// The last is the control: the same threads between jobs, and the C library's PI mutex.
enum class Lock { token, engine, pi_mutex };

// Unlike the clock on the wall, it leaves out whatever else the host runs.
double process_cpu_ns()
{
	timespec time{};

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return static_cast<double>(time.tv_sec * second + time.tv_nsec);
}

// The standard one spins and yields, and that would be counted.
class Barrier {
public:
	explicit Barrier(unsigned int count) { pthread_barrier_init(&barrier, nullptr, count); }
	Barrier(const Barrier &) = delete;
	~Barrier() { pthread_barrier_destroy(&barrier); }

	void wait() { pthread_barrier_wait(&barrier); }

private:
	pthread_barrier_t barrier{};
};

class Crowd {
public:
	Crowd(Lock contested, unsigned int count)
		: lock(contested), tasks(count), waves(requests_per_batch / count),
		  domain({ .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE,
			   .backend = LGPU_BACKEND_POSIX,
			   .device = LGPU_DEVICE_EMULATED,
			   .max_tasks = count + 1,
			   .cpu_count = 1,
			   .tokens_per_gpu = lock == Lock::token ? 1 : LGPU_TOKENS_UNLIMITED,
			   .chunk_bytes = 4 * KiB }),
		  turn(count + 1), all_here(2)
	{
	}

	// A sample is the CPU time per request of a batch of waves.
	Samples measure()
	{
		std::vector<std::jthread> threads;

		threads.reserve(tasks);
		return or_exit([&] {
			for (unsigned int i = 0; i < tasks; i++)
				threads.emplace_back([this, i] { or_exit([&] { queue_up(i); }); });
			return keep_gate();
		});
	}

	double queued = 0;

private:
	// The others would wait at the barrier for ever.
	template <typename Body>
	static auto or_exit(Body body) -> decltype(body())
	{
		try {
			return body();
		} catch (const std::exception &error) {
			std::fprintf(stderr, "%s\n", error.what());
			_exit(3);
		}
	}

	// No job can arrive before the first.
	static void become_ready(const Task &task)
	{
		check(lgpu_job_wait(task));
		check(lgpu_job_finish(task));
	}

	void begin_job(const Task &task, uint64_t arrival_ns) const
	{
		if (lock != Lock::pi_mutex)
			check(lgpu_job_wait_until(task, arrival_ns));
	}

	void take(const Task &task)
	{
		if (lock == Lock::pi_mutex) {
			control.lock();
			return;
		}
		check(lgpu_token_acquire(task));
		if (lock == Lock::engine)
			check(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE));
	}

	void give_back(const Task &task)
	{
		if (lock == Lock::pi_mutex) {
			control.unlock();
			return;
		}
		if (lock == Lock::engine)
			check(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE));
		check(lgpu_token_release(task));
		check(lgpu_job_finish(task));
	}

	void report_if_last(std::atomic<uint64_t> &count)
	{
		if (++count % tasks == 0)
			all_here.wait();
	}

	void queue_up(unsigned int seed)
	{
		const Task task(domain.name(), sporadic);
		std::mt19937 random(seed);

		become_ready(task);
		turn.wait();
		for (uint64_t wave = 0; wave <= uint64_t{ batches } * waves; wave++) {
			turn.wait();
			begin_job(task, origin_ns + wave * wave_ns + random() % wave_ns);
			report_if_last(arrivals);
			take(task);
			give_back(task);
			report_if_last(departures);
		}
	}

	// As an outsider sees it. The last to arrive may not have asked yet.
	double count_queued() const
	{
		const auto seen = std::make_unique<lgpu_snapshot>();
		lgpu_watch *watch = nullptr;

		check(lgpu_watch_open(&watch, domain.name(), 0));
		const int err = lgpu_watch_snapshot(watch, seen.get());

		lgpu_watch_close(watch);
		check(err);
		return static_cast<double>(std::ranges::count_if(
			std::span(seen->tasks, seen->task_count), [](const auto &task) {
				return task.awaits[0] >= 0 || task.place == LGPU_PLACE_PQ ||
				       task.place == LGPU_PLACE_DONOR ||
				       task.place == LGPU_PLACE_FQ;
			}));
	}

	void run_wave(const Task &gatekeeper, bool counts)
	{
		begin_job(gatekeeper, 1);
		take(gatekeeper);
		turn.wait();
		all_here.wait();
		if (counts)
			queued = count_queued();
		give_back(gatekeeper);
		all_here.wait();
	}

	Samples keep_gate()
	{
		const Task gatekeeper(domain.name(), sporadic);
		Samples samples;

		become_ready(gatekeeper);
		turn.wait();
		origin_ns = lgpu_now_ns();
		run_wave(gatekeeper, true);
		for (unsigned int batch = 0; batch < batches; batch++) {
			sleep_for(10 * ms); // for whoever else needs the CPU
			const double before_ns = process_cpu_ns();

			for (unsigned int wave = 0; wave < waves; wave++)
				run_wave(gatekeeper, false);
			samples.push_back((process_cpu_ns() - before_ns) / (waves * (tasks + 1)));
		}
		return samples;
	}

	const Lock lock;
	const unsigned int tasks, waves;
	const Domain domain;
	Barrier turn, all_here;
	PiMutex control;
	std::atomic<uint64_t> arrivals = 0, departures = 0, origin_ns = 0;
};

double add_growth_of(Result &result, Lock lock, const std::string &name)
{
	const auto key = [&](unsigned int tasks) {
		return name + "_request_at_" + std::to_string(tasks) + "_ns";
	};
	double queued = many;

	for (unsigned int round = 0; round < rounds; round++) {
		Crowd small(lock, few), large(lock, many);

		append(result.raw[key(few)], small.measure());
		append(result.raw[key(many)], large.measure());
		queued = std::min(queued, large.queued);
	}
	const double few_ns = percentile(result.raw[key(few)], 50);
	const double many_ns = percentile(result.raw[key(many)], 50);

	result.add(key(few), few_ns);
	result.add(key(many), many_ns);
	if (lock != Lock::pi_mutex)
		result.add(name + "_queued", queued);
	result.add(name + "_growth", many_ns / few_ns);
	return many_ns / few_ns;
}

} // namespace

void add_growth(Result &result)
{
	const double token = add_growth_of(result, Lock::token, "token");
	const double engine = add_growth_of(result, Lock::engine, "engine");

	add_growth_of(result, Lock::pi_mutex, "pi_mutex");
	result.add("growth", std::max(token, engine));
	result.notes.emplace_back(
		"A request's cost is the process's CPU time, with its job's start and end, ranks, "
		"sleeps and wake-ups. *_queued is how many of the 1,000 were seen waiting at once. "
		"pi_mutex_growth is what so many threads' cache misses do to a bare mutex.");
}

} // namespace bench
