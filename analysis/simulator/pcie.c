// SPDX-License-Identifier: MIT
/*
 * The PCIe tree: cards hang on switches, and each switch has one uplink. Every link carries the
 * copy bandwidth in each direction, and a copy gets an equal share of the busiest on its route.
 *
 * Only uplinks are kept here. All that enters a card passes its one inbound engine, and all that
 * leaves it the outbound one, so a card's own link never has two users in one direction. For the
 * same reason an uplink has at most as many users as its switch has cards.
 */
#include "model.h"

void pcie_find_switches(struct sim *sim)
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

static u32 share_of(const struct flow *flow)
{
	u32 share = 1;

	for (u32 i = 0; i < flow->link_count; i++)
		if (flow->links[i]->count > share)
			share = flow->links[i]->count;
	return share;
}

/* Progress is rounded up, so that a copy among at most n never takes over n times as long. */
static void reshare(struct sim *sim, const struct link *link)
{
	for (const struct node *node = link->users; node; node = node->next) {
		struct flow *flow = &node->task->flow;
		u32 share = share_of(flow);

		if (share == flow->share)
			continue;
		flow->left_ns -= (sim->now_ns - flow->since_ns + flow->share - 1) / flow->share;
		flow->since_ns = sim->now_ns;
		flow->share = share;
		heap_update(&sim->timers,
			    timer_of(node->task, sim->now_ns + flow->left_ns * share));
	}
}

void pcie_begin(struct sim *sim, struct task *task)
{
	struct flow *flow = &task->flow;

	plan_route(sim, task);
	for (u32 i = 0; i < flow->link_count; i++) {
		struct link *link = flow->links[i];

		link->count++;
		reshare(sim, link);
		flow->nodes[i] = (struct node){ link->users, task };
		link->users = &flow->nodes[i];
	}
	flow->share = share_of(flow);
	flow->left_ns = transfer_ns(sim->domain, task->operation.bytes);
	flow->since_ns = sim->now_ns;
	set_state(sim, task, ON_LINKS);
	timer_set(sim, task, flow->left_ns * flow->share);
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
		reshare(sim, link);
	}
}
