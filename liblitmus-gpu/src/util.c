// SPDX-License-Identifier: MIT
#include "util.h"

#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t lgpu_now_ns(void)
{
	return now_ns();
}

bool all_zero(const uint64_t *words, size_t count)
{
	while (count--)
		if (words[count])
			return false;
	return true;
}

/* Gives 0 or an errno. */
static int futex_sleep(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns)
{
	struct timespec until = to_timespec(until_ns);

	/* The bitset form is the one that takes an absolute CLOCK_MONOTONIC time. */
	if (syscall(SYS_futex, word, FUTEX_WAIT_BITSET, expected,
		    until_ns == LGPU_FOREVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY))
		return errno;
	return 0;
}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns)
{
	futex_sleep(word, expected, until_ns);
}

int interrupt_ask(struct interrupt *interrupt)
{
	if (interrupt->fn(interrupt->arg))
		return fail(EINTR, "the program has interrupted the wait");
	interrupt->asked_ns = now_ns();
	return 0;
}

int futex_wait_interruptible(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns,
			     struct interrupt *interrupt, uint64_t since_ns)
{
	uint64_t due_ns = max_u64(since_ns, interrupt->asked_ns) + INTERRUPT_CHECK_NS;
	int woken =
		futex_sleep(word, expected, interrupt->fn ? min_u64(until_ns, due_ns) : until_ns);

	if (!interrupt->fn || (woken != EINTR && (woken != ETIMEDOUT || until_ns <= due_ns)))
		return 0;
	return interrupt_ask(interrupt);
}

void futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void shared_mutex_init(pthread_mutex_t *mutex, bool inherit_priority)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	if (inherit_priority)
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(mutex, &attributes) == ENOTSUP) {
		/* A sandbox without PI futexes has no SCHED_FIFO to inherit either. */
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_NONE);
		pthread_mutex_init(mutex, &attributes);
	}
	pthread_mutexattr_destroy(&attributes);
}

void shared_mutex_lock(pthread_mutex_t *mutex)
{
	if (pthread_mutex_lock(mutex) == EOWNERDEAD)
		pthread_mutex_consistent(mutex);
}

int start_thread(pthread_t *thread, const char *name, void *(*body)(void *), void *arg)
{
	pthread_attr_t attributes;
	sigset_t all, before;
	int err;

	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);
	/* Left unset, the priority would be the caller's, which is invalid if that is real-time. */
	pthread_attr_setschedparam(&attributes, &(struct sched_param){ 0 });
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = pthread_create(thread, &attributes, body, arg);
	if (err == EPERM) /* the caller runs under SCHED_IDLE, and may not leave it */
		err = pthread_create(thread, NULL, body, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (err)
		return fail(err, "cannot start the thread %s: %s", name, strerror(err));
	pthread_setname_np(*thread, name);
	return 0;
}

void sleep_until_ns(uint64_t time_ns)
{
	struct timespec time = to_timespec(time_ns);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
		;
}
