// SPDX-License-Identifier: GPL-2.0-only
/* Clusters of several CPUs. Tasks spin until told to stop, so their speed does not matter. */
#include <sys/wait.h>

#include "test.h"

struct spinner {
	atomic_int cpu; /* where it last ran, plus 1 */
	atomic_int visited; /* a mask of CPUs */
	atomic_bool stop;
	pid_t pid;
};

static void spin(struct spinner *spinner)
{
	while (!spinner->stop) {
		int cpu = sched_getcpu();

		spinner->visited |= 1 << cpu;
		spinner->cpu = cpu + 1;
	}
}

/* Moves the caller out of the first of two clusters, which spinners will fill. */
static void watch_from_second_cluster(void)
{
	use_plugin("C-EDF", "2");
	EXPECT_EQ(pin(0, 3), 0);
}

/* It is admitted asleep on CPU 0. A child that had to run there first might find it taken. */
static struct spinner *start_spinner(lt_t deadline, bool non_preemptive)
{
	struct spinner *spinner = shared_memory(sizeof(*spinner));
	struct rt_task params = periodic(deadline);
	pid_t child;

	CHILD(child) {
		raise(SIGSTOP);
		if (non_preemptive)
			enter_np();
		spin(spinner);
		if (non_preemptive) {
			while (!page->sched.np.preempt)
				;
			note('n');
			leave_np();
		}
	}
	EXPECT_EQ(waitpid(child, NULL, WUNTRACED), child);
	EXPECT_EQ(set_params(child, &params), 0);
	EXPECT_EQ(pin(child, 0), 0);
	EXPECT_EQ(set_policy(child, POLICY_LITMUS, 0), 0);
	kill(child, SIGCONT);
	spinner->pid = child;
	return spinner;
}

static int wait_for_cpu(struct spinner *spinner)
{
	spinner->cpu = 0;
	WAIT_UNTIL(spinner->cpu);
	return spinner->cpu - 1;
}

TEST(tasks_admitted_on_one_cpu_spread_over_all, GSN | CEDF)
{
	atomic_int *cpus = shared_memory(4 * sizeof(*cpus));
	pid_t child;

	for (int i = 0; i < 4; i++) {
		CHILD(child) {
			await_release(0, LONG);
			do
				cpus[i] = 1 << sched_getcpu();
			while (!noted('4') && (cpus[0] | cpus[1] | cpus[2] | cpus[3]) != 0xf);
			note('4');
		}
	}
	release_together(4);
}

TEST(a_preempted_job_moves_to_the_cpu_that_comes_free, CEDF)
{
	watch_from_second_cluster();

	struct spinner *low = start_spinner(3 * LONG, false);
	struct spinner *middle = start_spinner(2 * LONG, false);
	int middles_cpu = wait_for_cpu(middle);

	WAIT_UNTIL(wait_for_cpu(low) == !middles_cpu);

	struct spinner *high = start_spinner(LONG, false);

	EXPECT_EQ(wait_for_cpu(high), !middles_cpu);
	low->cpu = 0;
	wait_for_cpu(high);
	wait_for_cpu(middle);
	EXPECT_EQ(low->cpu, 0); /* although CPU 2 is idle */
	middle->stop = true; /* it finishes its exit as an ordinary task, once a CPU is free */
	EXPECT_EQ(wait_for_cpu(low), middles_cpu);
	EXPECT_EQ(low->visited, 0x3);
	high->stop = true;
	low->stop = true;
}

TEST(a_non_preemptive_section_delays_a_preemption_from_another_cpu, PSN)
{
	EXPECT_EQ(pin(0, 3), 0);

	struct spinner *low = start_spinner(2 * LONG, true);

	wait_for_cpu(low);

	struct spinner *high = start_spinner(LONG, false);

	for (int i = 0; i < 10; i++)
		wait_for_cpu(low);
	EXPECT_EQ(high->cpu, 0);
	low->stop = true;
	wait_for_cpu(high);
	EXPECT_TEXT(notes(), "n");
	high->stop = true;
}

TEST(a_running_task_can_be_put_out_of_the_class, CEDF)
{
	watch_from_second_cluster();

	struct spinner *first = start_spinner(LONG, false);
	struct spinner *second = start_spinner(2 * LONG, false);
	struct spinner *waiting = start_spinner(3 * LONG, false);

	wait_for_cpu(first);
	EXPECT_EQ(set_policy(first->pid, SCHED_OTHER, 0), 0);
	wait_for_cpu(waiting);
	EXPECT_EQ(real_time_tasks(), 2);
	second->stop = waiting->stop = first->stop = true;
}
