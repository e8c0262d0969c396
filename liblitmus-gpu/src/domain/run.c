// SPDX-License-Identifier: MIT
/* When a domain's jobs are released: the common start, the end, and each task's pattern. */
#include "domain/domain.h"

#define LAST_JOBS_CHECK_NS (5 * NS_PER_MS)
#define LAST_JOBS_LIMIT_NS (1000 * NS_PER_MS)

static void lower_end(struct shared *shared, uint64_t end_ns)
{
	uint64_t old_ns = atomic_load(&shared->end_ns);

	while (end_ns < old_ns && !atomic_compare_exchange_weak(&shared->end_ns, &old_ns, end_ns))
		;
}

/* Pairs with sleep_until_release(), which reads the count before the times. */
static void announce(struct shared *shared)
{
	atomic_fetch_add(&shared->run_changes, 1);
	futex_wake_all(&shared->run_changes);
}

int lgpu_domain_release(lgpu_domain *domain, uint64_t at_ns, uint64_t duration_ns)
{
	struct shared *shared = domain->shared;
	bool released;

	at_ns = at_ns ?: now_ns();
	shared_mutex_lock(&shared->roster);
	released = atomic_load(&shared->start_ns);
	if (!released) {
		lower_end(shared, add_saturating(at_ns, duration_ns));
		atomic_store(&shared->start_ns, at_ns);
	}
	pthread_mutex_unlock(&shared->roster);
	if (released)
		return fail(EALREADY, "the domain %s is running already", domain->segment.name);
	announce(shared);
	return 0;
}

void lgpu_domain_stop(lgpu_domain *domain)
{
	lower_end(domain->shared, now_ns());
	announce(domain->shared);
}

bool lgpu_domain_is_over(const lgpu_domain *domain)
{
	return now_ns() >= atomic_load(&domain->shared->end_ns) ||
	       (!atomic_load(&domain->shared->start_ns) &&
		!segment_creator_lives(&domain->segment));
}

/* After the end, a task that is idle until its next event has no job left, and need not say so. */
static bool has_jobs_left(const struct lgpu_domain *domain, bool has_ended)
{
	for (unsigned int id = 0; id < domain_info(domain)->max_tasks; id++) {
		const struct slot *slot = &domain->slots[id];

		if (load_acquire(&slot->state) == LGPU_TASK_READY &&
		    !load_relaxed(&slot->run_over) &&
		    (!has_ended || load_acquire(&slot->open_release_ns)))
			return true;
	}
	return false;
}

int wait_for_last_jobs(const struct lgpu_domain *domain, struct interrupt *interrupt)
{
	struct shared *shared = domain->shared;
	uint64_t since_ns = now_ns();
	int err = 0;

	while (!err) {
		uint32_t changes = atomic_load(&shared->run_changes); /* pairs with announce() */
		uint64_t end_ns = atomic_load(&shared->end_ns), time_ns = now_ns();

		if (time_ns >= add_saturating(end_ns, LAST_JOBS_LIMIT_NS) ||
		    !has_jobs_left(domain, time_ns >= end_ns))
			break;
		err = futex_wait_interruptible(&shared->run_changes, changes,
					       max_u64(end_ns, time_ns + LAST_JOBS_CHECK_NS),
					       interrupt, since_ns);
	}
	return err;
}

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t x)
{
	x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
	return x ^ x >> 31;
}

/* A function of task and job alone, so that runs repeat and the recorder can count a backlog. */
uint64_t next_release_ns(const struct lgpu_trace_task *task, uint64_t job, uint64_t release_ns)
{
	uint64_t seed = (job + 1) * LGPU_MAX_TASKS + task->task;

	return release_ns + task->period_ns + scramble(seed) % (task->jitter_ns + 1);
}
