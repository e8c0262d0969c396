/* SPDX-License-Identifier: MIT */
#ifndef LGPU_TRANSFER_TABLE_H
#define LGPU_TRANSFER_TABLE_H

#include "litmus_gpu_domain.h"

struct transfer_table {
	uint32_t count;
	struct lgpu_transfer_row rows[LGPU_MAX_TRANSFER_ROWS];
};

/* The stored table, or else a built-in one. */
int transfer_table_load(struct transfer_table *table, const char *hardware);
bool transfer_table_is_sound(const struct transfer_table *table);
bool transfer_table_prefers_iorw(const struct transfer_table *table, enum lgpu_direction direction,
				 size_t size);

#endif
