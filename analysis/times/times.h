/* SPDX-License-Identifier: MIT */
/*
 * The arithmetic of reading many times at once, for rtgpu_analysis/bulk_times.py.
 *
 * It knows no units and no syntax. It gives the caller the texts' few shapes, and the caller says
 * what the digits of each shape count. A shape has 1 for each digit, except that a first digit of 0
 * stays: "0,500" has a decimal comma, and "1,500" may not.
 *
 * Each text ends with a NUL, the last one too. Those that hold nothing but spaces are skipped.
 */
#ifndef RTGPU_TIMES_H
#define RTGPU_TIMES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The last digit before any exponent counts factor * 10^power. A factor of 0 stands for no time. */
struct times_scale {
	uint8_t factor;
	int8_t power;
};

/*
 * Puts the shapes in @shapes as they first appear, and their bytes in @shapes_size. A few may be
 * listed again. Each text gets the number of its shape in @values. Returns how many do. There must
 * be room for @size bytes of shapes, and for @size / 2 values.
 */
size_t times_find_shapes(const char *texts, size_t size, char *shapes, size_t *shapes_size,
			 uint64_t *values);

/*
 * Replaces each number in @values by the text's value, with halves rounded to even. That is 0 for a
 * value over @largest, and for one under @rounds_from that is not whole.
 */
void times_convert(const char *texts, size_t size, const struct times_scale *scales,
		   uint64_t rounds_from, uint64_t largest, uint64_t *values);

#ifdef __cplusplus
}
#endif

#endif
