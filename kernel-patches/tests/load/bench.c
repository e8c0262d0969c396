// SPDX-License-Identifier: GPL-2.0-only
/* The guest's half of `rtgpu bench kernel`. Each line of output is a name and times in ns. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "calls.h"
#include "random.h"
#include "recorder.h"

#define ROUNDS 5
#define RELEASES 100 /* of a round */
#define PERIOD (200 * US)
#define MAX_STAMPS (1 << 16)

static void print_times(const char *name, const char *detail, const int64_t *times, int count)
{
	printf("%s_%s_ns", name, detail);
	for (int i = 0; i < count; i++)
		printf(" %lld", (long long)times[i]);
	printf("\n");
	fflush(stdout);
}

/* From the instant at which a job is due to its first instruction in user space. */
static void measure_releases(bool litmus, const char *cpu_state)
{
	int64_t latencies[RELEASES] = { 0 };
	pid_t child;

	/* The baseline gets a kernel whose hooks are dormant. */
	use_plugin(litmus ? "C-EDF" : "Linux", NULL);
	CHILD(child) {
		if (litmus)
			become(periodic(PERIOD));
		else
			EXPECT_EQ(use_deadline(PERIOD / 2, PERIOD), 0);

		int64_t release = now() + 10 * PERIOD;

		for (int i = -10; i < RELEASES; i++, release += PERIOD) {
			if (litmus)
				complete_job();
			else
				sleep_until(release);

			int64_t start = now();

			latencies[i < 0 ? 0 : i] =
				start - (litmus ? (int64_t)page->release : release);
		}
		print_times(litmus ? "release_litmus" : "release_deadline", cpu_state, latencies,
			    RELEASES);
	}
	EXPECT_EQ(reap(child), 0);
}

static void compare_releases(void)
{
	pid_t spinner;

	for (int round = 0; round < 2 * ROUNDS; round++)
		measure_releases(round % 2, "idle");
	CHILD(spinner)
		burn(10 * SECOND);
	for (int round = 0; round < 2 * ROUNDS; round++)
		measure_releases(round % 2, "busy");
	kill(spinner, SIGKILL);
	reap(spinner);
}

/* From entering the scheduler to having chosen a real-time task. */
static int64_t mean_decision(const struct overhead_record *stamps, int count)
{
	int64_t total = 0, spans = 0;

	for (int i = 1; i < count; i++) {
		EXPECT_EQ(stamps[i].seq, stamps[i - 1].seq + 1);
		if (stamps[i - 1].event == SCHED_START && stamps[i].event == SCHED_START + 1 &&
		    stamps[i].task_type == 1) {
			total += stamps[i].stamp - stamps[i - 1].stamp;
			spans++;
		}
	}
	EXPECT(spans > 0);
	return total / spans; /* with counted instructions, a cycle is a nanosecond */
}

/*
 * All tasks are released at once, with deadlines in random order, and their jobs are empty. So
 * the queues fill up, and the time until the last job starts is all the kernel's. Whole jobs are
 * timed in untraced periods, and single decisions in the traced ones between.
 */
static void measure_scheduling(int count, const char *name)
{
	const int64_t period = 100 * MS;
	_Atomic int64_t *last_start = shared_memory(sizeof(*last_start));
	struct overhead_record *stamps;
	int64_t jobs[ROUNDS], decisions[ROUNDS];
	pid_t child;

	use_plugin("C-EDF", NULL);
	for (int i = 0; i < count; i++) {
		struct rt_task params = periodic(period);

		params.relative_deadline = period / 2 + below(period / 2);
		CHILD(child) {
			become(params);
			EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
			for (int job = 0; job <= 2 * ROUNDS; job++) {
				*last_start = now();
				complete_job();
			}
		}
	}
	WAIT_UNTIL(release_waiters() == count);
	stamps = malloc(MAX_STAMPS * sizeof(*stamps));

	int64_t release = now() + period;

	EXPECT_EQ(release_at(release), count);
	for (int round = 0; round < ROUNDS; round++) {
		release += period;
		sleep_until(release + period / 2);
		jobs[round] = (*last_start - release) / count;

		struct recorder recorder =
			start_recording("ft_cpu_trace0", SCHED_START, SCHED_START + 1);

		release += period;
		sleep_until(release + period / 2);
		decisions[round] = mean_decision(
			stamps, stop_recording(recorder, stamps, sizeof(*stamps), MAX_STAMPS));
	}
	for (int status; wait(&status) > 0;)
		EXPECT_EQ(status, 0);
	free(stamps);
	print_times("job", name, jobs, ROUNDS);
	print_times("decision", name, decisions, ROUNDS);
}

int main(void)
{
	EXPECT_EQ(cpu_count(), 1);
	EXPECT_EQ(mlockall(MCL_CURRENT), 0);
	map_control_page();
	compare_releases();
	measure_scheduling(10, "10_tasks");
	measure_scheduling(500, "500_tasks");
	use_plugin("Linux", NULL);
	return 0;
}
