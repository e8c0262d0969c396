/* SPDX-License-Identifier: MIT */
/*
 * A thread that outranks every job, and looks at its task while that runs the program's own code.
 *
 * The kernel's timers on a CPU clock expire only at a tick. This one sleeps on the wall clock, for
 * as long as the budget would last if the task ran throughout. It never wakes for a task that calls
 * the library in time.
 */
#ifndef LGPU_WATCHDOG_H
#define LGPU_WATCHDOG_H

#include <semaphore.h>

#include "member.h"

/* Is told the task's CPU clock. Returns how soon to look again, or LGPU_FOREVER. */
typedef uint64_t watchdog_fn(void *arg, uint64_t clock_cpu_ns);

struct watchdog {
	bool runs;
	const struct member *member;
	watchdog_fn *look;
	void *arg;
	clockid_t clock;
	int timer_fd;
	pthread_t thread;
	sem_t started;
	int error; /* an errno, if the thread could not take its rank */

	pthread_mutex_t mutex; /* held around @look */
	bool is_set; /* written by the task alone */
	bool stops;
};

/* All of these are for the task's thread. */
int watchdog_start(struct watchdog *watchdog, const struct member *member, watchdog_fn *look,
		   void *arg);
void watchdog_stop(struct watchdog *watchdog);
/* From here until watchdog_clear() has returned, what @look uses belongs to the watchdog. */
void watchdog_set(struct watchdog *watchdog, uint64_t delay_ns);
void watchdog_clear(struct watchdog *watchdog);

#endif
