// SPDX-License-Identifier: MIT
#include "task/watchdog.h"

#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "backend.h"

static void set_timer(const struct watchdog *watchdog, uint64_t delay_ns)
{
	struct itimerspec once = { .it_value =
					   to_timespec(delay_ns == LGPU_FOREVER ? 0 : delay_ns) };

	timerfd_settime(watchdog->timer_fd, 0, &once, NULL);
}

/* False once the task has stopped, or its thread has ended without that. */
static bool look_once(struct watchdog *watchdog)
{
	struct timespec used;
	bool goes_on;

	shared_mutex_lock(&watchdog->mutex);
	goes_on = !watchdog->stops && !clock_gettime(watchdog->clock, &used);
	if (goes_on && watchdog->is_set)
		set_timer(watchdog, watchdog->look(watchdog->arg, (uint64_t)used.tv_sec * NS_PER_S +
									  (uint64_t)used.tv_nsec));
	pthread_mutex_unlock(&watchdog->mutex);
	return goes_on;
}

static void *watch(void *arg)
{
	struct watchdog *watchdog = arg;
	int error = -backend_outrank_jobs(watchdog->member);
	uint64_t expiries;

	watchdog->error = error;
	sem_post(&watchdog->started);
	while (!error && look_once(watchdog))
		if (read(watchdog->timer_fd, &expiries, sizeof(expiries)) < 0 && errno != EINTR)
			break;
	/* Now: a join returns before the exit is complete, and then the plugin may be put back. */
	fifo_set_rank(0, 0);
	return NULL;
}

static void destroy(struct watchdog *watchdog)
{
	close(watchdog->timer_fd);
	pthread_mutex_destroy(&watchdog->mutex);
	sem_destroy(&watchdog->started);
	watchdog->runs = watchdog->is_set = false;
}

int watchdog_start(struct watchdog *watchdog, const struct member *member, watchdog_fn *look,
		   void *arg)
{
	int err;

	*watchdog = (struct watchdog){ .member = member, .look = look, .arg = arg };
	watchdog->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (watchdog->timer_fd < 0)
		return fail_errno("cannot make the timer of the task's budget");
	pthread_getcpuclockid(pthread_self(), &watchdog->clock);
	shared_mutex_init(&watchdog->mutex, true);
	sem_init(&watchdog->started, 0, 0);
	err = start_thread(&watchdog->thread, "lgpu-budget", watch, watchdog);
	if (err) {
		destroy(watchdog);
		return err;
	}
	while (sem_wait(&watchdog->started))
		;
	watchdog->runs = true;
	err = watchdog->error;
	if (!err)
		return 0;
	watchdog_stop(watchdog);
	return fail(err, "the thread that enforces the budget cannot become real-time: %s",
		    strerror(err));
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (!watchdog->runs)
		return;
	shared_mutex_lock(&watchdog->mutex);
	watchdog->stops = true;
	set_timer(watchdog, 1);
	pthread_mutex_unlock(&watchdog->mutex);
	pthread_join(watchdog->thread, NULL);
	destroy(watchdog);
}

static void switch_to(struct watchdog *watchdog, uint64_t delay_ns)
{
	shared_mutex_lock(&watchdog->mutex);
	watchdog->is_set = delay_ns != LGPU_FOREVER;
	set_timer(watchdog, delay_ns);
	pthread_mutex_unlock(&watchdog->mutex);
}

void watchdog_set(struct watchdog *watchdog, uint64_t delay_ns)
{
	if (watchdog->runs && delay_ns != LGPU_FOREVER)
		switch_to(watchdog, delay_ns);
}

void watchdog_clear(struct watchdog *watchdog)
{
	if (watchdog->is_set)
		switch_to(watchdog, LGPU_FOREVER);
}
