// SPDX-License-Identifier: GPL-2.0-only
/* Parameters, entering and leaving the policy, and the small calls. */
#include "test.h"

#define NO_SUCH_THREAD 4000000

#define EXPECT_REFUSED(field, value)                                \
	do {                                                        \
		struct rt_task params_ = periodic(SECOND);          \
		params_.field = (value);                            \
		EXPECT_EQ(set_params(gettid(), &params_), -EINVAL); \
	} while (0)

TEST(parameters_out_of_range_are_refused, CEDF)
{
	EXPECT_REFUSED(exec_cost, 0);
	EXPECT_REFUSED(period, 0);
	EXPECT_REFUSED(period, 1ULL << 63);
	EXPECT_REFUSED(phase, 1ULL << 63);
	EXPECT_REFUSED(cls, 3);
	EXPECT_REFUSED(budget_policy, 3);
	EXPECT_REFUSED(release_policy, 3);
}

TEST(parameters_belong_to_a_named_thread, CEDF)
{
	struct rt_task params = periodic(LONG), got;

	EXPECT_EQ(get_params(gettid(), &got), 0);
	EXPECT_EQ(got.period, 0);
	EXPECT_EQ(set_params(0, &params), -ESRCH);
	EXPECT_EQ(set_params(NO_SUCH_THREAD, &params), -ESRCH);
	EXPECT_EQ(get_params(NO_SUCH_THREAD, &got), -ESRCH);
	EXPECT_EQ(get_params(-1, &got), -EINVAL);
	EXPECT_EQ(get_params(gettid(), NULL), -EINVAL);
	EXPECT_EQ(get_params(gettid(), WILD), -EFAULT);
	become(params);
	EXPECT_EQ(set_params(gettid(), &params), -EBUSY);
	EXPECT_EQ(get_params(gettid(), &got), 0);
	EXPECT_EQ(got.relative_deadline, LONG);
}

TEST(thread_ids_are_those_of_the_callers_namespace, CEDF)
{
	pid_t outer = getpid(), child;

	EXPECT_EQ(unshare(CLONE_NEWPID), 0);
	CHILD(child) {
		struct rt_task params = periodic(LONG);

		EXPECT_EQ(gettid(), 1);
		EXPECT_EQ(set_params(outer, &params), -ESRCH);
		become(params);
	}
}

TEST(admission_needs_parameters_and_a_plugin, LINUX | EDF)
{
	struct rt_task params = periodic(LONG);

	EXPECT_EQ(pin(0, 0), 0);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 0), -EINVAL);
	EXPECT_EQ(set_params(gettid(), &params), 0);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 1), -EINVAL);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 0), plugin == LINUX ? -EINVAL : 0);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 0), -EINVAL);
	EXPECT_EQ(real_time_tasks(), plugin != LINUX);
}

static int admit_for(unsigned int cpu)
{
	struct rt_task params = periodic(LONG);

	params.cpu = cpu;
	return set_params(gettid(), &params) ?: set_policy(0, POLICY_LITMUS, 0);
}

TEST(admission_needs_the_thread_in_its_cluster, PSN | CEDF)
{
	if (plugin == CEDF)
		use_plugin("C-EDF", "2");
	EXPECT_EQ(pin(0, 1), 0);
	EXPECT_EQ(admit_for(2), -EINVAL);
	EXPECT_EQ(admit_for(4), -EINVAL);
	EXPECT_EQ(admit_for(-1), -EINVAL);
	EXPECT_EQ(admit_for(0), plugin == PSN ? -EINVAL : 0);
}

TEST(the_global_plugin_ignores_the_cpu, GSN)
{
	EXPECT_EQ(pin(0, 1), 0);
	EXPECT_EQ(admit_for(3), 0);
}

TEST(affinity_is_fixed_until_the_task_leaves, EDF)
{
	cpu_set_t set;

	become(periodic(LONG));
	EXPECT_EQ(pin(0, 1), -EPERM);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_EQ(sched_getaffinity(0, sizeof(set), &set), 0);
	EXPECT(CPU_COUNT(&set) == 1 && CPU_ISSET(0, &set));
	EXPECT_EQ(pin(0, 1), 0);
}

TEST(leaving_keeps_parameters_and_clears_the_job, EDF)
{
	become(periodic(MS));
	EXPECT_EQ(call(LRT_wait_for_job_release, 5), 0);
	EXPECT_EQ(set_policy(0, SCHED_FIFO, 1), 0);
	EXPECT_EQ(real_time_tasks(), 0);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 0), 0);
	EXPECT_EQ(page->job_index, 1);
	EXPECT_EQ(page->deadline - page->release, MS);
}

static void expect_childs_period(lt_t period)
{
	struct rt_task got;
	pid_t child;

	CHILD(child) {
		EXPECT_EQ(get_params(gettid(), &got), 0);
		EXPECT_EQ(got.period, period);
	}
	reap_all();
}

TEST(only_an_ordinary_parent_passes_parameters_on, CEDF)
{
	struct rt_task params = periodic(LONG);

	EXPECT_EQ(set_params(gettid(), &params), 0);
	expect_childs_period(LONG);
	become(params);
	expect_childs_period(0);
}

TEST(exec_keeps_the_policy, EDF)
{
	pid_t child;

	CHILD(child) {
		become(periodic(LONG));
		exec_self(false);
	}
	EXPECT_EQ(reap(child), POLICY_LITMUS);
}

TEST(the_small_calls_answer_an_ordinary_task, LINUX | CEDF)
{
	struct reservation_config config = { .polling_params = { 10 * MS, MS } };
	union litmus_syscall_args args = { .reservation_create = { PERIODIC_POLLING, &config } };
	lt_t cycles = 0, used = 1, left = 1;

	EXPECT_EQ(call(LRT_null_call, 0), 0);
	EXPECT_EQ(call_with(LRT_null_call, &cycles), 0);
	EXPECT(cycles > 0);
	EXPECT_EQ(call_with(LRT_null_call, WILD), -EFAULT);
	EXPECT_EQ(call_with(LRT_reservation_create, &args), -ENOSYS);
	EXPECT_EQ(call_with(LRT_od_open, WILD), -EFAULT);
	EXPECT_EQ(call(LRT_wait_for_ts_release, 0), -EPERM);
	EXPECT_EQ(call_with(LRT_release_ts, WILD), -EFAULT);
	EXPECT_EQ(release_at(-1), -EINVAL);
	EXPECT_EQ(release_at(now()), 0);
	EXPECT_EQ(get_budget(NULL, NULL), 0);
	EXPECT_EQ(get_budget(WILD, NULL), -EFAULT);
	EXPECT_EQ(get_budget(&used, &left), 0);
	EXPECT(used == 0 && left == 0);
	EXPECT_EQ(call(LRT_null_call - 1, 0), -ENOTTY);
	EXPECT_EQ(call(LRT_get_current_budget + 1, 0), -ENOTTY);
}
