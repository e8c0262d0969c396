// SPDX-License-Identifier: MIT
#include "stepping.h"

#include "domain/audit.h"
#include "task/task.h"

#define TICK_NS (20 * NS_PER_US)
#define DAY_NS (86400 * NS_PER_S)

void *__real_calloc(size_t count, size_t size);
void __real_free(void *memory);
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __real_futex_wait_interruptible(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns,
				    struct interrupt *interrupt, uint64_t since_ns);
int __real_fifo_probe(void);

static int most_ranks = MAX_TOP_RANK;
static uint64_t counted_ns; /* 0 unless the process is to repeat */
static _Atomic uint32_t holds, held;

void stepping_make_repeatable(void)
{
	counted_ns = now_ns();
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!counted_ns || clock == CLOCK_REALTIME)
		return __real_clock_gettime(clock, time);
	counted_ns += TICK_NS;
	*time = to_timespec(counted_ns);
	return 0;
}

void *__wrap_calloc(size_t count, size_t size)
{
	static _Alignas(CACHE_LINE) char arena[MIB];
	static size_t used;
	size_t bytes = align_up(count * size, CACHE_LINE);

	if (!counted_ns)
		return __real_calloc(count, size);
	used += bytes;
	return used <= sizeof(arena) ? arena + used - bytes : NULL;
}

void __wrap_free(void *memory)
{
	if (!counted_ns)
		__real_free(memory);
}

void stepping_hold_waiters(bool hold)
{
	atomic_store(&holds, hold);
	futex_wake_all(&holds);
}

unsigned int stepping_held_waiters(void)
{
	return atomic_load(&held);
}

int __wrap_futex_wait_interruptible(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns,
				    struct interrupt *interrupt, uint64_t since_ns)
{
	if (counted_ns) { /* every sleep lasts until its timer */
		counted_ns = until_ns;
		return 0;
	}
	atomic_fetch_add(&held, 1);
	while (atomic_load(&holds))
		futex_wait(&holds, true, LGPU_FOREVER);
	atomic_fetch_sub(&held, 1);
	return __real_futex_wait_interruptible(word, expected, until_ns, interrupt, since_ns);
}

void stepping_make_ranks_scarce(bool scarce)
{
	most_ranks = scarce ? MIN_TOP_RANK : MAX_TOP_RANK;
}

int __wrap_fifo_probe(void)
{
	return (int)min_u64(__real_fifo_probe(), most_ranks);
}

int stepping_check_as_newcomer(lgpu_domain *domain)
{
	return audit_segment(&domain->segment);
}

static struct engine_set migration_of(const struct lgpu_task *task)
{
	return work_engines(task->platform, &(struct work){ WORK_COPY_PEER, task->token.gpu });
}

int stepping_lock_migration(lgpu_task *task)
{
	return lock_engines(task, migration_of(task), LGPU_ENGINE_COPY_IN);
}

int stepping_unlock_migration(lgpu_task *task)
{
	return backend_engines_unlock(&task->member, migration_of(task));
}

int stepping_postpone(lgpu_task *task)
{
	return posix_job_postpone(&task->member, task->job.deadline_ns + DAY_NS, &task->member);
}

int stepping_count_a_job(lgpu_task *task)
{
	cluster_count_job(task->member.cluster, task->member.slot, true);
	cluster_count_job(task->member.cluster, task->member.slot, false);
	return 0;
}

int stepping_abandon_all(lgpu_task *task)
{
	cluster_abandon(&task->member, ABANDONED_ENGINES);
	cluster_abandon(&task->member, ABANDONED_HOLD);
	cluster_abandon(&task->member, ABANDONED_JOB);
	return 0;
}
