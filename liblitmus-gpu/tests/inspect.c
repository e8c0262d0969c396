// SPDX-License-Identifier: MIT
#include "inspect.h"

#include <fcntl.h>
#include <linux/litmus_gpusync.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "device/interrupts.h"
#include "gpusync_check.h"
#include "litmus/backend.h"

static void lock(const struct cluster_view *view)
{
	if (cluster_lock(view, LGPU_FOREVER))
		abort();
}

/* The protocol's state, held still: the shared one under its mutex, or a copy of the kernel's. */
struct look {
	struct gpusync core;
	void *copy;
};

static struct look copy_from_kernel(const struct cluster_view *view)
{
	int od = litmus_open_object(view, LITMUS_GPUSYNC_NONE, NO_GPU);
	struct litmus_gpusync_snapshot snapshot = { (uint32_t)od };
	int size = ioctl(control_fd_of(view), LRT_gpusync_snapshot, &snapshot);
	struct look look = { .copy = size > 0 ? malloc(size) : NULL };

	snapshot.size = (uint32_t)size;
	snapshot.buffer = (uintptr_t)look.copy;
	if (!look.copy || ioctl(control_fd_of(view), LRT_gpusync_snapshot, &snapshot) != size ||
	    gpusync_attach(&look.core, look.copy, size, NULL))
		abort();
	litmus_close_object(view, od);
	return look;
}

static struct look begin_look(const struct cluster_view *view)
{
	if (view->gpus && domain_info(view->domain)->backend == LGPU_BACKEND_LITMUS)
		return copy_from_kernel(view);
	lock(view);
	return (struct look){ view->core };
}

static void end_look(const struct cluster_view *view, const struct look *look)
{
	if (look->copy)
		free(look->copy);
	else
		cluster_unlock_with_effects(view, NULL);
}

struct inspected_task inspect_task(lgpu_domain *domain, int id)
{
	const struct cluster_view *view = &domain->clusters[domain->slots[id].task.cluster];
	struct inspected_task task = { .helper_tid = domain->slots[id].helper_tid };
	struct look look = begin_look(view);

	task.waits = gpusync_waits(&look.core, id);
	task.effective = (int)gpusync_effective(&look.core, id);
	for (unsigned int i = 0; i < 2; i++) {
		uint32_t engine = gpusync_owned_lock(&look.core, id, i);

		task.owns[i] = engine == GPUSYNC_NONE ? -1 : (int)engine;
	}
	end_look(view, &look);
	return task;
}

uint64_t inspect_deadline_ns(int tid)
{
	struct litmus_gpusync_priority priority = { tid ?: gettid() };
	int fd = open("/dev/litmus/ctrl", O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return 0;
	if (ioctl(fd, LRT_gpusync_get_priority, &priority))
		abort();
	close(fd);
	return priority.deadline_ns;
}

int inspect_interrupt_thread(const char *pci_address)
{
	struct helpers helpers = { 0 };

	find_interrupt_threads(&helpers, pci_address, 0);
	return helpers.count ? helpers.list[0].tid : 0;
}

static int rank_in_table(const struct ranks *ranks, unsigned int id)
{
	return ranks_is_aside(ranks, id) ? 0 : ranks->of[id];
}

static bool enough_have_a_rank(const struct ranks *ranks, unsigned int tasks)
{
	int levels = ranks->highest - LOWEST_JOB_RANK + 1, ranked = 0, pending = 0;

	for (unsigned int id = 0; id < tasks; id++) {
		pending += rank_in_table(ranks, id) != 0;
		ranked += rank_in_table(ranks, id) >= LOWEST_JOB_RANK;
	}
	return ranked == pending || ranked == levels || ranked >= levels / 2 + ranks->cpus;
}

static bool ranks_are_in_order(const struct ranks *ranks, unsigned int tasks)
{
	for (unsigned int a = 0; a < tasks; a++) {
		int of_a = rank_in_table(ranks, a);

		for (unsigned int b = a + 1; b < tasks && of_a; b++) {
			int of_b = rank_in_table(ranks, b);
			bool both_overflow = of_a == OVERFLOW_RANK && of_b == OVERFLOW_RANK;
			bool a_is_earlier = ranks->deadline_ns[a] <= ranks->deadline_ns[b];

			if (of_b && !both_overflow && (a_is_earlier ? of_a <= of_b : of_a >= of_b))
				return false;
		}
		if (of_a && of_a < OVERFLOW_RANK)
			return false;
		/* Who can run has a place; and if places are short, nobody else has. */
		if (ranks->users[a] ? ranks_is_aside(ranks, a) :
				      of_a && !task_set_is_empty(&ranks->overflow))
			return false;
	}
	return enough_have_a_rank(ranks, tasks);
}

const char *inspect_invariants(lgpu_domain *domain)
{
	static _Thread_local struct gpusync_violation violation;
	const char *broken = NULL;

	for (unsigned int i = 0; !broken && i < domain_info(domain)->clusters; i++) {
		const struct cluster_view *view = &domain->clusters[i];
		struct look look = begin_look(view);

		if (view->gpus && !gpusync_check(&look.core, &violation))
			broken = violation.text;
		if (!ranks_are_in_order(&view->shared->ranks, domain_info(domain)->max_tasks))
			broken = "the ranks are not in EDF order";
		end_look(view, &look);
	}
	return broken;
}

void inspect_lock(lgpu_domain *domain)
{
	lock(&domain->clusters[0]);
}

void inspect_unlock(lgpu_domain *domain)
{
	cluster_unlock_with_effects(&domain->clusters[0], NULL);
}

void inspect_begin_release(lgpu_domain *domain, int id, bool commit)
{
	const struct gpusync *core = &domain->clusters[0].core;

	if (gpusync_token_release(core, id, GPUSYNC_NO_SAMPLE))
		abort();
	if (commit)
		gpusync_undo_commit(core->log);
}

bool inspect_share_is_inside(lgpu_domain *domain, int nice)
{
	struct share_board *board = domain->clusters[0].shares;
	bool is_inside;

	if (pthread_mutex_lock(&board->mutex))
		abort();
	is_inside = board->state.levels[nice - GPUSYNC_MIN_NICE].inside;
	pthread_mutex_unlock(&board->mutex);
	return is_inside;
}

void inspect_share_begin_step(lgpu_domain *domain)
{
	struct share_board *board = domain->clusters[0].shares;
	struct gpusync_bucket bucket = { .id = LGPU_MAX_TASKS };

	if (pthread_mutex_lock(&board->mutex))
		abort();
	gpusync_share_request(&board->state, &board->log, &bucket, GPUSYNC_MIN_NICE, now_ns());
}

/* A job begins; or it ends or, if it @may_wait, begins or stops waiting. */
static void take_random_step(struct ranks *ranks, unsigned int id, uint64_t deadline_ns,
			     bool may_wait)
{
	bool can_run = !ranks->users[id];

	if (!ranks->of[id])
		ranks_insert(ranks, id, deadline_ns);
	else if (!can_run && !may_wait)
		ranks_remove(ranks, id);
	ranks_follow(ranks, id, id, can_run);
	ranks_set_idle_aside(ranks);
}

double inspect_rank_churn(unsigned int tasks, unsigned int seed, bool with_waits)
{
	static struct ranks ranks, before;
	unsigned int jobs = 0, moved = 0;

	ranks.cpus = (int)(seed % 32);
	ranks_reset(&ranks, highest_job_rank(MAX_TOP_RANK));
	for (unsigned int time = 0; time < 5000; time++) {
		unsigned int id = (unsigned int)rand_r(&seed) % tasks;
		uint64_t deadline_ns = time + (unsigned int)rand_r(&seed) % (2 * tasks);

		ranks.moved = (struct task_set){ 0 };
		before = ranks;
		jobs += !ranks.of[id];
		take_random_step(&ranks, id, deadline_ns, with_waits && rand_r(&seed) % 2);
		for (unsigned int other = 0; other < tasks; other++) {
			if (other == id || ranks.of[other] == before.of[other])
				continue;
			if (!ranks.of[other] || !before.of[other] ||
			    !task_set_has(&ranks.moved, other))
				return -1;
			moved++;
		}
		if (!ranks_are_in_order(&ranks, tasks))
			return -1;
	}
	return (double)moved / jobs;
}

uint32_t inspect_swap_tail(lgpu_domain *domain, unsigned int engine, uint32_t tail)
{
	return atomic_exchange(&domain->shared->boards[engine].tail, tail);
}

uint64_t inspect_due_ns(lgpu_domain *domain, int id, enum lgpu_engine engine)
{
	return atomic_load(&domain->slots[id].due_ns[engine]);
}

void inspect_post(lgpu_domain *domain, int id, enum lgpu_engine engine, uint64_t due_ns)
{
	atomic_store(&domain->slots[id].due_ns[engine], due_ns);
}
