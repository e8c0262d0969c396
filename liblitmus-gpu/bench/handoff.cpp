// SPDX-License-Identifier: MIT
#include "handoff.h"

#include <future>

#include <semaphore.h>

#include "handles.h"
#include "pi_mutex.h"

namespace bench {
namespace {

constexpr uint64_t settle_ns = 100 * us; // ample for the waiter to fall asleep

void pin_to(uint32_t cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

// Even turns use the engine lock, and odd ones the mutex.
class Contest {
public:
	Contest()
	{
		sem_init(&locked, 0, 0);
		sem_init(&finished, 0, 0);
	}

	void own(const Task &task, int turn)
	{
		lock(task, turn);
		sem_post(&locked);
		sleep_for(settle_ns);
		unlocked_ns = lgpu_now_ns();
		unlock(task, turn);
		await(finished);
	}

	double wait(const Task &task, int turn)
	{
		await(locked);
		lock(task, turn);
		const uint64_t elapsed_ns = lgpu_now_ns() - unlocked_ns;

		unlock(task, turn);
		sem_post(&finished);
		return static_cast<double>(elapsed_ns);
	}

private:
	static void await(sem_t &semaphore)
	{
		const timespec limit = { std::time(nullptr) + 30, 0 };

		if (sem_timedwait(&semaphore, &limit))
			throw std::runtime_error("the other thread of a hand-over has failed");
	}

	void lock(const Task &task, int turn)
	{
		if (turn % 2)
			mutex.lock();
		else
			check(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE));
	}

	void unlock(const Task &task, int turn)
	{
		if (turn % 2)
			mutex.unlock();
		else
			check(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE));
	}

	PiMutex mutex;
	sem_t locked{}, finished{};
	uint64_t unlocked_ns = 0;
};

} // namespace

Handoffs measure_handoffs(int rounds, bool on_one_cpu)
{
	const Domain domain({ .flags = LGPU_DOMAIN_FREE_RUNNING, .device = LGPU_DEVICE_EMULATED });
	const lgpu_domain_info &info = domain.info();
	Handoffs handoffs;
	Contest contest;

	auto owner = std::async(std::launch::async, [&] {
		const Task task(domain.name(), { .period_ns = 2000 * second });

		pin_to(info.cpus[0]);
		task.enter();
		for (int turn = 0; turn < 2 * rounds; turn++)
			contest.own(task, turn);
	});
	const Task task(domain.name(), { .period_ns = 1000 * second });

	pin_to(info.cpus[on_one_cpu ? 0 : info.cpu_count - 1]);
	task.enter();
	for (int turn = 0; turn < 2 * rounds; turn++)
		(turn % 2 ? handoffs.pi_mutex_ns : handoffs.engine_ns)
			.push_back(contest.wait(task, turn));
	owner.get();
	return handoffs;
}

} // namespace bench
