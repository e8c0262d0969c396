/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Doubly linked lists of nodes. Outside a list, both halves of a node's link are GPUSYNC_NONE. */
#ifndef GPUSYNC_LIST_H
#define GPUSYNC_LIST_H

#include "core.h"

#define GPUSYNC_FQ_LINK GPUSYNC_CLAIMS

static inline struct gpusync_link *link_of(const struct gpusync *gs, u32 node)
{
	return &gs->tasks[gpusync_node_task(node)].links[gpusync_node_link(node)];
}

/* At most 3 stores. */
static __always_inline void node_append(const struct gpusync *gs, struct gpusync_list *list,
					u32 node)
{
	u32 tail = list->tail;

	if (tail == GPUSYNC_NONE) {
		set16(gs, &list->head, node);
	} else {
		set16(gs, &link_of(gs, tail)->next, node);
		set16(gs, &link_of(gs, node)->prev, tail);
	}
	set16(gs, &list->tail, node);
}

/* At most 4 stores. */
static __always_inline void node_unlink(const struct gpusync *gs, struct gpusync_list *list,
					u32 node)
{
	struct gpusync_link *link = link_of(gs, node);
	u32 prev = link->prev;
	u32 next = link->next;

	if (prev == GPUSYNC_NONE) {
		set16(gs, &list->head, next);
	} else {
		set16(gs, &link_of(gs, prev)->next, next);
		set16(gs, &link->prev, GPUSYNC_NONE);
	}
	if (next == GPUSYNC_NONE) {
		set16(gs, &list->tail, prev);
	} else {
		set16(gs, &link_of(gs, next)->prev, prev);
		set16(gs, &link->next, GPUSYNC_NONE);
	}
}

#endif /* GPUSYNC_LIST_H */
