// SPDX-License-Identifier: GPL-2.0-only
/*
 * Clustered EDF: which tasks are to run, and where.
 *
 * A decision only links tasks to CPUs; each CPU then follows its link as soon as it can (Block et
 * al., "A Flexible Real-Time Locking Protocol for Multiprocessors", RTCSA 2007). So a job waits for
 * at most one non-preemptive section, and no decision needs a second run queue's lock.
 *
 * Invariant, whenever the cluster's lock is free: the linked entities are those that one gets by
 * going down the priorities until the CPUs run out, skipping any pinned entity whose CPU has gone
 * to a higher pinned one. Restoring it takes O(log n), plus O(m) while a pinned entity waits.
 */
#include "class.h"

#define entity_of(rb) rb_entry(rb, struct litmus_entity, node)

static bool higher_first(struct rb_node *a, const struct rb_node *b)
{
	return litmus_prio_higher(&entity_of(a)->prio, &entity_of(b)->prio);
}

static bool lower_first(struct rb_node *a, const struct rb_node *b)
{
	return litmus_prio_higher(&entity_of(b)->prio, &entity_of(a)->prio);
}

static struct litmus_entity *first_of(struct rb_root_cached *tree)
{
	return rb_entry_safe(rb_first_cached(tree), struct litmus_entity, node);
}

static bool outranks(const struct litmus_entity *a, const struct litmus_entity *b)
{
	return litmus_prio_higher(&a->prio, &b->prio);
}

static void add_waiting(struct litmus_cluster *cluster, struct litmus_entity *se)
{
	rb_add_cached(&se->node, se->pinned ? &se->pinned->pinned : &cluster->ready, higher_first);
	cluster->nr_pinned += !!se->pinned;
}

static void remove_waiting(struct litmus_cluster *cluster, struct litmus_entity *se)
{
	rb_erase_cached(&se->node, se->pinned ? &se->pinned->pinned : &cluster->ready);
	cluster->nr_pinned -= !!se->pinned;
}

static void set_link(struct litmus_cpu *cpu, struct litmus_entity *se)
{
	WRITE_ONCE(cpu->link, se);
	if (se)
		WRITE_ONCE(se->link, cpu);
	__assign_bit(cpu->id, cpumask_bits(&cpu->cluster->free), !se);
	litmus_event(.type = LITMUS_EV_LINK, .pid = se ? litmus_task_of(se)->pid : 0, .c = cpu->id,
		     .cluster = cpu->cluster->id);
}

/* Returns the CPU that this frees. The caller links it anew, or kicks it. */
static struct litmus_cpu *unlink(struct litmus_cluster *cluster, struct litmus_entity *se)
{
	struct litmus_cpu *cpu = se->link;

	rb_erase_cached(&se->node, &cluster->linked);
	WRITE_ONCE(se->link, NULL);
	set_link(cpu, NULL);
	return cpu;
}

/* The highest entity that waits, other than behind a higher one that is pinned to the same CPU. */
static struct litmus_entity *best_waiting(struct litmus_cluster *cluster)
{
	struct litmus_entity *best = first_of(&cluster->ready);
	int i;

	if (likely(!cluster->nr_pinned))
		return best;
	for_each_cpu(i, &cluster->cpus) {
		struct litmus_cpu *cpu = litmus_cpu(i);
		struct litmus_entity *se = first_of(&cpu->pinned);

		if (!se || (cpu->link && cpu->link->pinned && !outranks(se, cpu->link)))
			continue;
		if (!best || outranks(se, best))
			best = se;
	}
	return best;
}

/* A free CPU for @se, if need be at the cost of a lower entity. @near is where it would like. */
static struct litmus_cpu *make_room(struct litmus_cluster *cluster, struct litmus_entity *se,
				    struct litmus_cpu *near)
{
	struct litmus_entity *victim;
	struct litmus_cpu *cpu;
	unsigned int free;

	if (cpumask_test_cpu(near->id, &cluster->free))
		return near;
	if (se->pinned && near->link->pinned) {
		victim = near->link;
	} else {
		free = cpumask_first(&cluster->free);
		if (free < nr_cpu_ids)
			return litmus_cpu(free);
		victim = first_of(&cluster->linked);
	}
	if (!outranks(se, victim))
		return NULL;
	cpu = unlink(cluster, victim);
	add_waiting(cluster, victim);
	return cpu;
}

static bool try_to_link(struct rq *rq, struct litmus_cluster *cluster, struct litmus_entity *se)
{
	struct litmus_cpu *near = se->pinned ?: litmus_cpu(task_cpu(litmus_task_of(se)));
	struct litmus_cpu *cpu = make_room(cluster, se, near);

	if (!cpu)
		return false;

	/* One that is pinned, or still runs, gets its own CPU. Whoever was linked there moves. */
	if (cpu != near && near->cluster == cluster && (se->pinned || near->running == se) &&
	    !near->link->pinned) {
		struct litmus_entity *other = near->link;

		set_link(near, NULL);
		set_link(cpu, other);
		litmus_kick(rq, cpu);
		cpu = near;
	}
	remove_waiting(cluster, se);
	rb_add_cached(&se->node, &cluster->linked, lower_first);
	set_link(cpu, se);
	if (cpu->running != se)
		litmus_kick(rq, cpu);
	return true;
}

/* Restores the invariant. @vacated, unless NULL, has lost its link and has not been told. */
static void settle(struct rq *rq, struct litmus_cluster *cluster, struct litmus_cpu *vacated)
{
	struct litmus_entity *se;

	lockdep_assert_held(&cluster->lock);

	do {
		se = best_waiting(cluster);
	} while (se && try_to_link(rq, cluster, se));

	if (vacated && !vacated->link)
		litmus_kick(rq, vacated);

	se = first_of(&cluster->linked);
	if (se) {
		WRITE_ONCE(cluster->lowest_cpu, se->link->id);
		WRITE_ONCE(cluster->lowest_deadline, se->prio.deadline);
	}
	litmus_event(.type = LITMUS_EV_SETTLED, .cluster = cluster->id);
}

static struct litmus_cpu *take_out(struct litmus_cluster *cluster, struct litmus_entity *se)
{
	if (se->link)
		return unlink(cluster, se);
	remove_waiting(cluster, se);
	return NULL;
}

static void note_ready(struct litmus_task *lt)
{
	struct litmus_entity *se = &lt->se;

	litmus_event(.type = LITMUS_EV_READY, .pid = lt->task->pid, .a = se->prio.deadline,
		     .b = litmus_event_tie(&se->prio), .c = se->pinned ? se->pinned->id : 0,
		     .cluster = se->cluster->id,
		     .flags = litmus_event_flags(&se->prio) | (se->pinned ? LITMUS_EVF_PINNED : 0) |
			      (lt->home ? 0 : LITMUS_EVF_GUEST));
}

/* Lets @lt compete in @cluster at its effective priority, whether or not it competed before. */
void litmus_compete(struct rq *rq, struct litmus_task *lt, struct litmus_cluster *cluster,
		    struct litmus_cpu *pinned)
{
	struct litmus_entity *se = &lt->se;
	struct litmus_cpu *vacated = NULL;

	lockdep_assert_rq_held(rq);

	if (se->cluster != cluster)
		litmus_withdraw(rq, lt, LITMUS_UNREADY_GONE);
	else if (se->pinned == pinned && litmus_prio_same(&se->prio, &lt->effective))
		return;

	guard(raw_spinlock)(&cluster->lock);
	if (se->link && se->pinned == pinned) {
		/* It keeps its CPU unless settle() finds it beaten. */
		rb_erase_cached(&se->node, &cluster->linked);
		se->prio = lt->effective;
		rb_add_cached(&se->node, &cluster->linked, lower_first);
	} else {
		if (se->cluster)
			vacated = take_out(cluster, se);
		se->prio = lt->effective;
		se->cluster = cluster;
		se->pinned = pinned;
		add_waiting(cluster, se);
	}
	note_ready(lt);
	settle(rq, cluster, vacated);
}

void litmus_withdraw(struct rq *rq, struct litmus_task *lt, enum litmus_unready_reason reason)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));
	struct litmus_entity *se = &lt->se;
	struct litmus_cluster *cluster = se->cluster;

	lockdep_assert_rq_held(rq);

	if (!cluster)
		return;

	guard(raw_spinlock)(&cluster->lock);
	litmus_event(.type = LITMUS_EV_UNREADY, .pid = lt->task->pid, .c = reason,
		     .cluster = cluster->id);
	if (cpu->running == se) {
		cpu->running = NULL;
		/* It may have been in a non-preemptive section, with the link waiting. */
		if (cpu->link != se)
			resched_curr(rq);
	}
	settle(rq, cluster, take_out(cluster, se));
	se->cluster = NULL;
}

/* The CPU that a task is about to be linked to. It takes no lock: a wrong guess costs a pull. */
int litmus_likely_cpu(struct litmus_cluster *cluster, const struct litmus_prio *prio, int prev)
{
	unsigned int free;

	if (cpumask_test_cpu(prev, &cluster->free))
		return prev;
	free = cpumask_first(&cluster->free);
	if (free < nr_cpu_ids)
		return free;
	if (prio->deadline >= READ_ONCE(cluster->lowest_deadline) &&
	    cpumask_test_cpu(prev, &cluster->cpus))
		return prev;
	return READ_ONCE(cluster->lowest_cpu);
}
