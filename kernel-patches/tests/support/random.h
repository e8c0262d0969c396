/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stdlib.h>

#include "system.h"

/* From 0 to @count - 1, of the sequence that srandom() chose. */
static inline long below(long count)
{
	return random() % count;
}

#define ONE_OF(type, ...) (((type[]){ __VA_ARGS__ })[below(ARRAY_SIZE(((type[]){ __VA_ARGS__ })))])

#endif /* TESTS_RANDOM_H */
