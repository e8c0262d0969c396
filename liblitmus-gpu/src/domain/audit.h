/* SPDX-License-Identifier: MIT */
/*
 * What a process checks of a domain's changing state before it joins. Members trust that state, so
 * that no lock call pays for a check: a wild index would be a wild store, and the C library aborts
 * on a mutex that makes no sense. The audit reads copies, takes no lock, and so delays no task.
 */
#ifndef LGPU_AUDIT_H
#define LGPU_AUDIT_H

#include "domain/segment.h"

int audit_segment(const struct segment *segment);

#endif
