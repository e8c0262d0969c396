// SPDX-License-Identifier: MIT
#include "posix/fifo.h"

#include <sched.h>
#include <sys/resource.h>

int fifo_set_rank(pid_t tid, int rank)
{
	struct sched_param param = { .sched_priority = rank };
	int policy = rank ? SCHED_FIFO : SCHED_OTHER;

	return sched_setscheduler(tid, policy | SCHED_RESET_ON_FORK, &param) ? -errno : 0;
}

static int rtprio_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_RTPRIO, &limit) ? 0 : (int)min_u64(limit.rlim_cur, MAX_TOP_RANK);
}

static void *try_ranks(void *arg)
{
	int *top_rank = arg, limit = rtprio_limit();

	if (!fifo_set_rank(0, MAX_TOP_RANK))
		*top_rank = MAX_TOP_RANK;
	else if (limit >= MIN_TOP_RANK && !fifo_set_rank(0, limit))
		*top_rank = limit;
	return NULL;
}

/* Only trying tells: capabilities, limits, cgroups and seccomp filters all have a say. */
int fifo_probe(void)
{
	pthread_t thread;
	int top_rank = 0;

	if (start_thread(&thread, "lgpu-probe", try_ranks, &top_rank))
		return 0;
	pthread_join(thread, NULL);
	if (!top_rank && rtprio_limit() < MIN_TOP_RANK)
		explain("SCHED_FIFO is refused; it needs CAP_SYS_NICE, or `ulimit -r` of %d "
			"(it is %d)",
			MAX_TOP_RANK, rtprio_limit());
	else if (!top_rank)
		explain("SCHED_FIFO is refused although `ulimit -r` allows it; the container or "
			"cgroup forbids real-time scheduling");
	return top_rank;
}
