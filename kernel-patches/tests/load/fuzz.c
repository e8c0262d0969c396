// SPDX-License-Identifier: GPL-2.0-only
/*
 * fuzz ROUNDS [SEED] makes random calls, good and bad, from processes that die at random moments.
 * The kernel's own checks are the oracle. Each call must also have both succeeded and failed.
 */
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "calls.h"
#include "random.h"

#define WORKERS 6
#define CALLS 150 /* of one worker */
#define FIRST_CALL LRT_null_call
#define LAST_CALL LRT_gpusync_peek

static struct {
	pid_t workers[WORKERS];
	atomic_int outcomes[LAST_CALL + 1][2]; /* by call and failure */
} * shared;
static char *page_end; /* of memory, after which nothing is mapped */
static int cluster_size, gpus; /* of this round */

static lt_t any_time(void)
{
	return ONE_OF(lt_t, 0, 1, 100, MS, MS, 5 * MS, SECOND, now(), now() + MS, (1ULL << 62) - 1,
		      1ULL << 63, -1000000ULL, -1ULL);
}

static unsigned long any_number(void)
{
	return below(4) ? (unsigned long)below(3) :
			  ONE_OF(unsigned long, 4, 84, 85, 255, NONE, 1UL << 31, 1UL << 32, -1UL);
}

/*
 * A task whose jobs are all due stays runnable until it reaches this one. Under PREEMPT_RT that
 * keeps off the thread that would run its timer, so there the job must be near.
 */
static unsigned long any_job(void)
{
	unsigned long number = any_number();
	struct utsname host;

	uname(&host);
	return strstr(host.version, "PREEMPT_RT") ? number % 256 : number;
}

/* Never a process outside this test. */
static pid_t any_task(void)
{
	return ONE_OF(pid_t, gettid(), gettid(), shared->workers[below(WORKERS)], 0, -1, 4000000);
}

/* Mostly @good itself. Else it is damaged, or replaced by an address that cannot be used. */
static void *maybe_bad(void *good, size_t size)
{
	if (below(8) == 0)
		((unsigned char *)good)[below(size)] = ONE_OF(int, 0, 1, 0x7f, 0x80, 0xff);
	return below(12) ? good : ONE_OF(void *, NULL, (void *)1, page_end - 4, (void *)-4096L);
}

#define MAYBE_BAD(object) maybe_bad(&(object), sizeof(object))

static int try(unsigned int number, unsigned long argument)
{
	int result = call(number, argument);

	shared->outcomes[number][result < 0]++;
	return result;
}

static int try_with(unsigned int number, void *argument)
{
	return try(number, (unsigned long)argument);
}

static void try_parameters(unsigned int number, pid_t tid)
{
	struct rt_task params = periodic(below(4) ? (lt_t)(1 + below(4)) * MS : any_time());
	union litmus_syscall_args args = { .get_set_task_param = { tid, MAYBE_BAD(params) } };

	params.relative_deadline = below(4) ? 0 : any_time();
	params.phase = below(4) ? 0 : any_time();
	params.cpu = below(8) ? (unsigned long)sched_getcpu() : any_number();
	params.budget_policy = below(3);
	params.release_policy = below(3);
	try_with(number, below(12) ? &args : NULL);
}

static void try_open(void)
{
	struct litmus_gpusync_config config =
		gpu_config(below(8), cluster_size, gpus, 1 + below(2));
	int fd = open(SHARED_FILE, ONE_OF(int, O_RDWR, O_RDWR, O_RDWR, O_RDONLY, O_PATH));
	union litmus_syscall_args args = {
		.od_open = { fd, ONE_OF(uint32_t, FMLP, LITMUS_GPUSYNC_OBJ, any_number()), below(2),
			     maybe_bad(&config, below(2) ? 64 : sizeof(config)) }
	};

	try_with(LRT_od_open, MAYBE_BAD(args));
	close(fd);
}

static void try_gpusync(void)
{
	struct litmus_gpusync_call args = { 0 };
	unsigned int number = LRT_gpusync_token_acquire + below(4);

	if (!below(4))
		number = LRT_gpusync_resume_wait;
	if (number != LRT_gpusync_token_release && number != LRT_gpusync_engine_unlock) {
		args.request.flags = below(2) ? 0 : LITMUS_GPUSYNC_PAUSE;
		args.request.timeout_ns = args.request.flags && below(2) ? 0 : any_time();
	}
	if (number == LRT_gpusync_engine_lock || number == LRT_gpusync_engine_unlock) {
		args.request.locks[0] = ONE_OF(int, 0, 0, 3, below(7));
		args.request.locks[1] = below(4) ? NONE : below(7);
	}
	if (try_with(number, maybe_bad(&args, sizeof(args.request))) == -EINPROGRESS && below(2))
		try_with(LRT_gpusync_resume_wait,
			 &(struct litmus_gpusync_call){ .request.timeout_ns = SECOND });
}

static void try_helper(void)
{
	struct litmus_gpusync_helper helper = { any_task(), below(2) ? NONE : any_number() };

	for (int number = LRT_gpusync_helper_add; number <= LRT_gpusync_helper_remove; number++)
		if (below(3))
			try_with(number, below(12) ? (void *)&helper : page_end - 4);
}

/* The objects come and go with the other workers. */
static void try_peek(char *buffer, size_t room)
{
	int fd = open(SHARED_FILE, ONE_OF(int, O_RDONLY, O_RDONLY, O_RDWR, O_WRONLY, O_PATH));
	struct litmus_gpusync_peek peek = { .fd = fd,
					    .id = below(4),
					    .size = below(room),
					    .buffer = (uintptr_t)maybe_bad(buffer, 1) };

	try_with(LRT_gpusync_peek, MAYBE_BAD(peek));
	close(fd);
}

static void try_query(void)
{
	static char buffer[1 << 16];
	lt_t time = any_time();
	struct litmus_gpusync_priority priority = { any_task() };
	struct litmus_gpusync_snapshot snapshot = { any_number(), below(sizeof(buffer)),
						    (uintptr_t)maybe_bad(buffer, 1) };
	union litmus_syscall_args args = { .get_current_budget = { MAYBE_BAD(time), NULL } };

	try_with(LRT_release_ts, MAYBE_BAD(time));
	try_with(LRT_null_call, MAYBE_BAD(time));
	try_with(LRT_get_current_budget, &args);
	try_with(LRT_gpusync_get_priority, MAYBE_BAD(priority));
	try_with(LRT_gpusync_snapshot, &snapshot);
	try_peek(buffer, sizeof(buffer));
	call_with(ONE_OF(unsigned int, LRT_reservation_create, 2019, 2047, 2079, -1), &args);
}

static void try_trace_device(void)
{
	char path[64], buffer[128] = "";

	snprintf(path, sizeof(path), "/dev/litmus/%s%ld",
		 ONE_OF(const char *, "sched_trace", "ft_cpu_trace", "ft_msg_trace"), below(4));

	int fd = open(path, O_RDWR | O_NONBLOCK);

	ioctl(fd, below(2), ONE_OF(unsigned long, 100 + below(16), 501 + below(11), any_number()));
	(void)!write(fd, MAYBE_BAD(buffer), ONE_OF(size_t, 0, 15, 16, 48));
	(void)!read(fd, MAYBE_BAD(buffer), below(sizeof(buffer)));
	close(fd);
}

static void try_policy(pid_t tid)
{
	int policy = ONE_OF(int, SCHED_OTHER, SCHED_FIFO, SCHED_IDLE, POLICY_LITMUS, POLICY_LITMUS,
			    POLICY_LITMUS | SCHED_RESET_ON_FORK);

	set_policy(tid, policy, policy == SCHED_FIFO);
	pin(any_task(), below(5));
}

static void try_control_page(void)
{
	page->sched.raw = ONE_OF(uint32_t, 1, 1U << 31, -1);
	page->ts_syscall_start = any_time();
	sched_yield();
	page->sched.raw = 0;
	if (below(4) == 0) {
		madvise(page, 4096, ONE_OF(int, MADV_DONTNEED, MADV_DOFORK));
		munmap(page, 4096);
		map_control_page();
	}
}

static void step(void)
{
	switch (below(20)) {
	case 0:
		try_parameters(LRT_set_rt_task_param + below(2), any_task());
		break;
	case 1:
		try_policy(any_task());
		break;
	case 2:
	case 3:
		try_open();
		break;
	case 4:
	case 5:
	case 6:
		try(ONE_OF(int, LRT_litmus_lock, LRT_litmus_unlock), any_number());
		break;
	case 7:
		try(below(2) ? LRT_od_close : LRT_complete_job, any_number());
		break;
	case 8:
		if (below(4) == 0)
			try(LRT_wait_for_job_release + below(2), any_job());
		else if (below(2))
			try_with(LRT_gpusync_complete_job, maybe_bad(&(lt_t){ any_time() }, 8));
		break;
	case 9:
		try_helper();
		break;
	case 10:
		try_query();
		break;
	case 11:
		try_control_page();
		break;
	case 12:
		if (below(8) == 0)
			try_trace_device();
		usleep(below(1000));
		break;
	default:
		try_gpusync();
	}
}

/* The timer interrupts wherever the worker is, and also ends any wait that it has got into. */
static void work(unsigned int seed)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	srandom(seed);
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = (20 + below(300)) * MS },
		      NULL);
	try_parameters(LRT_set_rt_task_param, gettid());
	set_policy(0, POLICY_LITMUS, 0);
	/* Or else most calls would be refused at once. */
	if (below(4)) {
		struct litmus_gpusync_config config = gpu_config(below(64), cluster_size, gpus, 1);

		open_object(LITMUS_GPUSYNC_OBJ, 2 + sched_getcpu() / cluster_size, &config);
	}
	for (int i = 0; i < CALLS; i++)
		step();
	if (below(2))
		execl("/proc/self/exe", "fuzz", NULL);
}

static bool covered(void)
{
	for (int number = FIRST_CALL; number <= LAST_CALL; number++) {
		bool exists =
			number <= LRT_get_current_budget || number >= LRT_gpusync_token_acquire;

		if (exists && number != LRT_reservation_create &&
		    !(shared->outcomes[number][0] && shared->outcomes[number][1]))
			return false;
	}
	return true;
}

static void run_round(int round)
{
	static const char *const plugins[] = { "C-EDF", "GSN-EDF", "PSN-EDF" };

	cluster_size = (int[]){ 2, 4, 1 }[round % 3];
	gpus = 1 + round % 2; /* with two, few requests have to wait */
	use_plugin(plugins[round % 3], "2");
	for (int i = 0; i < WORKERS; i++) {
		unsigned int seed = random();
		pid_t child;

		CHILD(child)
			work(seed);
		shared->workers[i] = child;
	}
	write_file(CLUSTER_FILE, ONE_OF(const char *, "", "\n", "L", "99999999999999999999", "4"));
	write_file(ACTIVE_PLUGIN, ONE_OF(const char *, "", "\n", "Linux", plugins[round % 3]));
	for (int i = 0; i < WORKERS; i++) {
		int status = reap(shared->workers[i]);

		EXPECT(status == 0 || status == -SIGKILL);
	}
}

int main(int argc, char **argv)
{
	int round, calls = 0;

	if (argc == 1)
		return 0; /* a worker's exec */

	int rounds = atoi(argv[1]);

	srandom(argc > 2 ? atoi(argv[2]) : 1);
	shared = shared_memory(sizeof(*shared));
	page_end = (char *)shared_memory(8192) + 4096;
	EXPECT_EQ(mprotect(page_end, 4096, PROT_NONE), 0);
	close(creat(SHARED_FILE, 0600));
	map_control_page();
	/* A slow machine makes fewer calls before the timers fire, so it gets more rounds. */
	for (round = 0; round < rounds || (!covered() && round < 10 * rounds); round++)
		run_round(round);
	use_plugin("Linux", NULL);
	for (int number = FIRST_CALL; number <= LAST_CALL; number++) {
		atomic_int *outcomes = shared->outcomes[number];

		calls += outcomes[0] + outcomes[1];
		if (outcomes[0] || outcomes[1])
			printf("call %d: %d done, %d refused\n", number, outcomes[0], outcomes[1]);
	}
	printf("%d calls in %d rounds\n", calls, round);
	fflush(stdout);
	EXPECT(covered());
	return 0;
}
