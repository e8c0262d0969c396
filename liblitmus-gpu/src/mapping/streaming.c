// SPDX-License-Identifier: MIT
/*
 * Copies by the CPU to and from mapped device memory, which is write-combining and not cached.
 * Streaming stores leave as whole lines, a bus packet each. A plain load is a round trip over the
 * bus however narrow it is; a streaming load fetches its whole line, and several can be under way.
 */
#include "mapping/streaming.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

/* Each moves whole lines, and the mapped side is aligned to one. */
typedef void lines_fn(char *to, const char *from, size_t size);

static void write_lines_sse2(char *to, const char *from, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m128i))
		_mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
}

__attribute__((target("avx2"))) static void write_lines_avx2(char *to, const char *from,
							     size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m256i))
		_mm256_stream_si256((__m256i *)(to + i),
				    _mm256_loadu_si256((const __m256i *)(from + i)));
}

__attribute__((target("avx2"))) static void read_lines_avx2(char *to, const char *from, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m256i))
		_mm256_storeu_si256((__m256i *)(to + i),
				    _mm256_stream_load_si256((const __m256i *)(from + i)));
}

__attribute__((target("avx512f"))) static void read_lines_avx512(char *to, const char *from,
								 size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(__m512i))
		_mm512_storeu_si512(to + i, _mm512_stream_load_si512((void *)(from + i)));
}

static void write_lines(char *to, const char *from, size_t size)
{
	if (__builtin_cpu_supports("avx2"))
		write_lines_avx2(to, from, size);
	else
		write_lines_sse2(to, from, size);
}

static void read_lines(char *to, const char *from, size_t size)
{
	if (__builtin_cpu_supports("avx512f"))
		read_lines_avx512(to, from, size);
	else if (__builtin_cpu_supports("avx2"))
		read_lines_avx2(to, from, size);
	else
		memcpy(to, from, size);
}

#define store_fence() _mm_sfence()
#define full_fence() _mm_mfence()
#else
#define write_lines memcpy
#define read_lines memcpy
#define store_fence() atomic_thread_fence(memory_order_seq_cst)
#define full_fence() atomic_thread_fence(memory_order_seq_cst)
#endif

/* How many of @size bytes lie before the first line that starts at or after @mapped. */
static size_t head_bytes(const void *mapped, size_t size)
{
	return min_u64(-(uintptr_t)mapped % CACHE_LINE, size);
}

void lgpu_mapped_write(void *mapped, const void *from, size_t size)
{
	size_t head = head_bytes(mapped, size), tail = size - (size - head) % CACHE_LINE;

	memcpy(mapped, from, head);
	write_lines((char *)mapped + head, (const char *)from + head, tail - head);
	memcpy((char *)mapped + tail, (const char *)from + tail, size - tail);
	store_fence();
}

/* Loads the whole line, as memcpy() would make a round trip for each of several loads. */
static void read_within_line(char *to, const char *from, size_t size)
{
	size_t offset = (uintptr_t)from % CACHE_LINE;
	char line[CACHE_LINE];

	if (!size)
		return;
	read_lines(line, from - offset, CACHE_LINE);
	memcpy(to, line + offset, size);
}

void lgpu_mapped_read(void *to, const void *mapped, size_t size)
{
	size_t head = head_bytes(mapped, size), tail = size - (size - head) % CACHE_LINE;

	full_fence(); /* drops the lines that earlier streaming loads have left in their buffers */
	read_within_line(to, mapped, head);
	read_lines((char *)to + head, (const char *)mapped + head, tail - head);
	read_within_line((char *)to + tail, (const char *)mapped + tail, size - tail);
}

void mapped_write_through(void *mapped, const void *from, size_t size)
{
	lgpu_mapped_write(mapped, from, size);
	full_fence();
	(void)((const volatile char *)mapped)[size - 1];
}
