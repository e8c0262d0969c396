/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* All that differs between building the core in Linux and anywhere else. */
#ifndef GPUSYNC_TYPES_H
#define GPUSYNC_TYPES_H

#ifdef __KERNEL__

#include <linux/bitops.h>
#include <linux/compiler.h>
#include <linux/math64.h>
#include <linux/stddef.h>
#include <linux/types.h>

#define gpusync_barrier() barrier()
#define gpusync_div(dividend, divisor) div_u64(dividend, divisor)
#define gpusync_lowest_bit(word) ((u32)__ffs(word))
#define gpusync_lowest_bit64(word) ((u32)__ffs64(word))

#else

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#ifndef __always_inline /* glibc has it, as Linux does */
#define __always_inline inline
#endif

#define gpusync_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define gpusync_div(dividend, divisor) ((u64)(dividend) / (u32)(divisor))
#define gpusync_lowest_bit(word) ((u32)__builtin_ctz(word))
#define gpusync_lowest_bit64(word) ((u32)__builtin_ctzll(word))

#endif /* __KERNEL__ */

#endif /* GPUSYNC_TYPES_H */
