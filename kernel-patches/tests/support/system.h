/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks, clocks, files and processes. What is not meant to fail ends the program if it does. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* No process that spawn() starts outlives this, so none can spin for ever above all others. */
extern int life_limit_s;

_Noreturn void fail(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define FAIL(...) fail(__FILE_NAME__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("%s (errno %d)", #condition, errno))

#define EXPECT_BETWEEN(actual, low, high)                                                    \
	do {                                                                                 \
		long long actual_ = (actual), low_ = (low), high_ = (high);                  \
		if (actual_ < low_ || actual_ > high_)                                       \
			FAIL("%s is %lld, not %lld to %lld", #actual, actual_, low_, high_); \
	} while (0)

#define EXPECT_EQ(actual, wanted)                                                \
	do {                                                                     \
		long long actual_ = (actual), wanted_ = (wanted);                \
		if (actual_ != wanted_)                                          \
			FAIL("%s is %lld, not %lld", #actual, actual_, wanted_); \
	} while (0)

#define EXPECT_TEXT(actual, wanted)                                             \
	do {                                                                    \
		const char *actual_ = (actual);                                 \
		if (strcmp(actual_, wanted) != 0)                               \
			FAIL("%s is '%s', not '%s'", #actual, actual_, wanted); \
	} while (0)

#define WAIT_UNTIL(condition)                                              \
	do {                                                               \
		int64_t limit_ = now() + life_limit_s * 500000000LL;       \
		while (!(condition)) {                                     \
			if (now() > limit_)                                \
				FAIL("waited in vain for %s", #condition); \
			usleep(1000);                                      \
		}                                                          \
	} while (0)

/* A system call's result, or -errno. */
int result_of(long result);

int64_t now(void);
int64_t cpu_time(void);
void sleep_until(int64_t time);
/* Uses this much CPU time. */
void burn(int64_t duration);

/* The text lasts until the next call. */
const char *read_file(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns 0 or -errno. */
int write_file(const char *path, const char *text);
/* Zeros, shared with the children to come. */
void *shared_memory(size_t size);

int cpu_count(void);
int pin(pid_t tid, unsigned int cpu);
/* Puts the caller under SCHED_DEADLINE. */
int use_deadline(uint64_t runtime, uint64_t period);

/* As fork(). The child has a control page if the parent has one. */
pid_t spawn(void);
/* Its exit status, or minus the signal that ended it. */
int reap(pid_t child);
/* Whether the thread is suspended in this ioctl, or in this system call. */
bool sleeps_in_call(pid_t tid, unsigned int number);
bool sleeps_in_syscall(pid_t tid, int number);

/* Runs the block that follows in a child, whose id goes to @pid. */
#define CHILD(pid) for ((pid) = spawn(); !(pid); (pid) = (_exit(0), 0))

#endif /* TESTS_SYSTEM_H */
