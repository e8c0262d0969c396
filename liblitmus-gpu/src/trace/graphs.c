// SPDX-License-Identifier: MIT
/*
 * Graphs in the trace. The recorder may be in another process, so an outline reaches it through
 * the domain's ring of bytes, as whole blocks of the file. The roster mutex orders the writers.
 */
#include <string.h>

#include "task/task.h"

struct part {
	struct lgpu_trace_block block;
	const void *records;
};

static size_t record_bytes_of(const struct part *part)
{
	return part->block.records * part->block.record_bytes;
}

/* Copies to the ring at *@at, which it advances. The recorder sees nothing of it yet. */
static int append(const struct lgpu_domain *domain, uint64_t *at, const void *from, size_t size)
{
	char *ring = domain_outlines(domain);

	while (size) {
		size_t offset = *at % OUTLINE_RING_BYTES;
		size_t bytes = min_u64(size, OUTLINE_RING_BYTES - offset);
		int err = segment_reserve(&domain->segment,
					  (size_t)(ring + offset - (char *)domain->shared), bytes);

		if (err)
			return err;
		memcpy(ring + offset, from, bytes);
		from = (const char *)from + bytes;
		size -= bytes;
		*at += bytes;
	}
	return 0;
}

/* All of the blocks or none. The roster mutex is held. */
static int publish(const struct lgpu_domain *domain, const struct part *parts, size_t count)
{
	struct ring *ring = &domain->shared->outlines;
	uint64_t at = load_relaxed(&ring->written), end = at;
	int err = 0;

	for (size_t i = 0; i < count; i++)
		end += sizeof(parts[i].block) + record_bytes_of(&parts[i]);
	if (!ring_has_room(ring, end - 1, OUTLINE_RING_BYTES))
		return 0;
	for (size_t i = 0; i < count && !err; i++)
		err = append(domain, &at, &parts[i].block, sizeof(parts[i].block)) ?:
			      append(domain, &at, parts[i].records, record_bytes_of(&parts[i]));
	if (!err)
		store_release(&ring->written, end); /* pairs with drain_outlines() */
	return err;
}

int lgpu_domain_trace_graph(lgpu_domain *domain, struct lgpu_trace_graph *graph,
			    const struct lgpu_trace_ptask *ptasks,
			    const struct lgpu_trace_channel *channels)
{
	const struct part parts[] = {
		{ { LGPU_BLOCK_GRAPH, sizeof(*graph), 1 }, graph },
		{ { LGPU_BLOCK_PTASKS, sizeof(*ptasks), graph->ptasks }, ptasks },
		{ { LGPU_BLOCK_CHANNELS, sizeof(*channels), graph->channels }, channels },
	};
	struct shared *shared = domain->shared;
	int err;

	for (uint32_t i = 0; i < graph->channels; i++)
		if (channels[i].from >= graph->ptasks || channels[i].to >= graph->ptasks)
			return fail(EINVAL, "channel %u leads out of the graph's %u ptasks", i,
				    graph->ptasks);
	graph->first_label = atomic_fetch_add(&shared->labels, graph->ptasks);
	if (!atomic_load(&shared->tracing))
		return 0;
	shared_mutex_lock(&shared->roster);
	err = publish(domain, parts, ARRAY_SIZE(parts));
	pthread_mutex_unlock(&shared->roster);
	return err;
}

void lgpu_task_trace_invocation(lgpu_task *task, const struct lgpu_trace_invocation *invocation)
{
	const struct tracer *tracer = &task->member.tracer;
	struct lgpu_trace_invocation *record;
	uint64_t written;

	if (!is_tracing(tracer))
		return;
	written = load_relaxed(&tracer->invocation_ring->written);
	if (!ring_has_room(tracer->invocation_ring, written, INVOCATION_RING_RECORDS))
		return;
	record = &tracer->invocations[written % INVOCATION_RING_RECORDS];
	*record = *invocation;
	record->task = tracer->task;
	/* Pairs with drain()'s acquire. */
	store_release(&tracer->invocation_ring->written, written + 1);
}
