// SPDX-License-Identifier: MIT
/*
 * The PCIe tree: cards hang on switches, and each switch has one uplink. Each direction of a link
 * has one bandwidth while the other is idle, and one while it is not. Its copies get equal shares
 * of that, and a copy goes at its least share along its route.
 *
 * Only uplinks are kept here. All that enters a card passes its one inbound engine, and all that
 * leaves it the outbound one, so a card's own link never has two users in one direction. For the
 * same reason an uplink has at most as many users as its switch has cards.
 */
#include "model.h"

static void find_switches(struct sim *sim)
{
	const struct lgpu_gpu_info *gpus = sim->params.gpus;
	u32 count = sim->domain->gpus;

	for (u32 gpu = 0; gpu < count; gpu++)
		sim->switch_of[gpu] = (u8)gpu;
	for (u32 a = 0; a < count; a++) {
		for (u32 b = 0; b < count; b++) {
			u8 kept = sim->switch_of[a], merged = sim->switch_of[b];

			if (kept == merged ||
			    (gpus[a].card != gpus[b].card && gpus[a].distances[b] > 1))
				continue;
			for (u32 gpu = 0; gpu < count; gpu++)
				if (sim->switch_of[gpu] == merged)
					sim->switch_of[gpu] = kept;
		}
	}
}

void pcie_init(struct sim *sim)
{
	find_switches(sim);
	for (u32 i = 0; i < sim->domain->gpus; i++) {
		sim->upward[i].opposite = &sim->downward[i];
		sim->upward[i].bytes_per_s = sim->params.outbound_bytes_per_s;
		sim->downward[i].opposite = &sim->upward[i];
		sim->downward[i].bytes_per_s = sim->params.inbound_bytes_per_s;
	}
}

static void plan_route(struct sim *sim, struct task *task)
{
	u16 from = task->operation.from_gpu, to = task->operation.to_gpu;
	struct flow *flow = &task->flow;

	flow->link_count = 0;
	if (from != NONE && to != NONE && sim->switch_of[from] == sim->switch_of[to])
		return;
	if (from != NONE)
		flow->links[flow->link_count++] = &sim->upward[sim->switch_of[from]];
	if (to != NONE)
		flow->links[flow->link_count++] = &sim->downward[sim->switch_of[to]];
}

/* A copy that stays within its switch has no link, and goes as fast as one from the host. */
static u64 whole_ns(const struct sim *sim, const struct task *task)
{
	const struct flow *flow = &task->flow;
	u64 bytes = task->operation.bytes, time_ns = 0;

	for (u32 i = 0; i < flow->link_count; i++) {
		const struct link *link = flow->links[i];
		u64 rate = link->bytes_per_s[link->opposite->count > 0];

		time_ns = max_u64(time_ns, transfer_ns(bytes, rate) * link->count);
	}
	return time_ns ?: transfer_ns(bytes, sim->params.inbound_bytes_per_s[0]);
}

/* What is left is rounded down, so that no copy takes longer than at its slowest speed. */
static void repace(struct sim *sim, const struct link *link)
{
	for (const struct node *node = link->users; node; node = node->next) {
		struct flow *flow = &node->task->flow;
		unsigned __int128 left_ns = flow->end_ns - sim->now_ns;
		u64 new_ns = whole_ns(sim, node->task);

		if (new_ns == flow->whole_ns)
			continue;
		flow->end_ns = sim->now_ns + (u64)(left_ns * new_ns / flow->whole_ns);
		flow->whole_ns = new_ns;
		heap_update(&sim->timers, timer_of(node->task, flow->end_ns));
	}
}

/* @flow has been counted in or out, and is on no link's list. */
static void repace_others(struct sim *sim, const struct flow *flow)
{
	for (u32 i = 0; i < flow->link_count; i++) {
		repace(sim, flow->links[i]);
		repace(sim, flow->links[i]->opposite);
	}
}

void pcie_begin(struct sim *sim, struct task *task)
{
	struct flow *flow = &task->flow;

	plan_route(sim, task);
	for (u32 i = 0; i < flow->link_count; i++)
		flow->links[i]->count++;
	repace_others(sim, flow);
	for (u32 i = 0; i < flow->link_count; i++) {
		flow->nodes[i] = (struct node){ flow->links[i]->users, task };
		flow->links[i]->users = &flow->nodes[i];
	}
	flow->whole_ns = whole_ns(sim, task);
	flow->end_ns = sim->now_ns + flow->whole_ns;
	set_state(sim, task, ON_LINKS);
	timer_set(sim, task, flow->whole_ns);
}

void pcie_end(struct sim *sim, struct task *task)
{
	struct flow *flow = &task->flow;

	for (u32 i = 0; i < flow->link_count; i++) {
		struct link *link = flow->links[i];
		struct node **at = &link->users;

		while (*at != &flow->nodes[i])
			at = &(*at)->next;
		*at = flow->nodes[i].next;
		link->count--;
	}
	repace_others(sim, flow);
}
