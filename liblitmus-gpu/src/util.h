/* SPDX-License-Identifier: MIT */
/* Time, futexes, threads and failure reports: what every part of the library uses. */
#ifndef LGPU_UTIL_H
#define LGPU_UTIL_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "litmus_gpu_trace.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define MIB (UINT64_C(1) << 20)
#define CACHE_LINE 64

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define load_relaxed(word) atomic_load_explicit(word, memory_order_relaxed)
#define load_acquire(word) atomic_load_explicit(word, memory_order_acquire)
#define store_relaxed(word, value) atomic_store_explicit(word, value, memory_order_relaxed)
#define store_release(word, value) atomic_store_explicit(word, value, memory_order_release)

/* Sets lgpu_last_error(). */
__attribute__((cold, format(printf, 1, 2))) void explain(const char *format, ...);

/* Evaluates to -@error, a constant or a saved errno, and sets lgpu_last_error(). */
#define fail(error, ...) (explain(__VA_ARGS__), -(error))
#define refuse(error) fail(error, "%s: %s", __func__, lgpu_strerror(error))

/* Returns -errno, and sets lgpu_last_error() to the text followed by errno's meaning. */
__attribute__((cold, format(printf, 1, 2))) int fail_errno(const char *format, ...);

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t sub_saturating(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* An estimate that is safer low: it drops to a sample at once, and rises by steps. 0 is none. */
static inline void follow_low(uint64_t *estimate, uint64_t sample)
{
	if (*estimate && sample > *estimate)
		sample = *estimate + min_u64(sample - *estimate, *estimate) / 4;
	*estimate = max_u64(sample, 1);
}

static inline uint64_t align_up(uint64_t size, uint64_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static inline uint64_t bit(unsigned int index)
{
	return UINT64_C(1) << index;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* A system call, some 30 times dearer than now_ns(): keep it out of the engine calls. */
static inline uint64_t thread_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec to_timespec(uint64_t time_ns)
{
	return (struct timespec){ (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

void sleep_until_ns(uint64_t time_ns);

bool all_zero(const uint64_t *words, size_t count);

/* Sleeps while *@word is @expected, until @until_ns at most. May return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns);
void futex_wake_all(_Atomic uint32_t *word);

/* See lgpu_task_set_interrupt(). */
struct interrupt {
	lgpu_interrupt_fn *fn;
	void *arg;
	uint64_t asked_ns;
};

/* A signal that came before the sleep, or to another thread, wakes nobody. */
#define INTERRUPT_CHECK_NS (50 * NS_PER_MS)

/* Gives 0, or -EINTR if the program wants the wait to end. */
int interrupt_ask(struct interrupt *interrupt);

/* futex_wait(), as a part of a wait that began at @since_ns. Gives 0, or -EINTR to end that. */
int futex_wait_interruptible(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns,
			     struct interrupt *interrupt, uint64_t since_ns);

/* A robust mutex for shared memory. */
void shared_mutex_init(pthread_mutex_t *mutex, bool inherit_priority);
/* For a mutex whose data is whole after every single store. */
void shared_mutex_lock(pthread_mutex_t *mutex);

/* A thread of the library's own: not real-time, and deaf to the program's signals. */
int start_thread(pthread_t *thread, const char *name, void *(*body)(void *), void *arg);

#endif
