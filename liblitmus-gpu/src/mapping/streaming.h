/* SPDX-License-Identifier: MIT */
#ifndef LGPU_STREAMING_H
#define LGPU_STREAMING_H

#include "litmus_gpu_io.h"
#include "util.h"

/*
 * lgpu_mapped_write() of at least a byte, which returns once all have arrived: it reads the last
 * one back, and on PCIe no read overtakes a write.
 */
void mapped_write_through(void *mapped, const void *from, size_t size);

#endif
