// SPDX-License-Identifier: GPL-2.0-only
/* The records that feather-trace-tools reads. */
#include "recorder.h"
#include "test.h"

#define CAPACITY 8192

static struct sched_record *records;
static int count;

static struct recorder record_schedule(void)
{
	return start_recording("sched_trace0", 501, 511);
}

static void stop(struct recorder recorder)
{
	records = calloc(CAPACITY, sizeof(*records));
	count = stop_recording(recorder, records, sizeof(*records), CAPACITY);
}

static const struct sched_record *find(int type, pid_t pid, uint32_t job)
{
	for (int i = 0; i < count; i++)
		if (records[i].type == type && records[i].pid == pid && records[i].job == job)
			return &records[i];
	FAIL("no record of type %d for job %u among %d", type, job, count);
}

TEST(the_schedule_trace_tells_a_tasks_life, EDF | TIMED)
{
	struct recorder recorder = record_schedule();
	struct rt_task params = periodic(20 * MS);
	bool running = false;
	pid_t child;

	params.phase = 3 * MS;
	params.cls = RT_CLASS_SOFT;
	params.budget_policy = PRECISE_ENFORCEMENT;
	CHILD(child) {
		become(params);
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
		burn(MS);
		usleep(5000);
		EXPECT_EQ(complete_job(), 0);
		burn(3 * MS);
	}

	int64_t start = release_together(1), release = start + 3 * MS;

	reap_all();
	stop(recorder);
	EXPECT_TEXT(find(ST_NAME, child, 1)->name, "abi-tests");

	const uint32_t *param = find(ST_PARAM, child, 1)->u32;

	EXPECT(param[0] == 2 * MS && param[1] == 20 * MS && param[2] == 3 * MS);
	EXPECT_EQ(param[3] & 0xffff, RT_CLASS_SOFT << 8);
	EXPECT_EQ(find(ST_SYS_RELEASE, 0, 0)->u64[1], start);
	EXPECT_EQ(find(ST_RELEASE, child, 2)->u64[0], release);
	EXPECT_EQ(find(ST_RELEASE, child, 2)->u64[1], release + 20 * MS);
	EXPECT_BETWEEN(find(ST_BLOCK, child, 2)->u64[0] - release, MS, MS + SLACK);
	EXPECT_BETWEEN(find(ST_RESUME, child, 2)->u64[0] - release, 6 * MS, 6 * MS + SLACK);
	EXPECT_BETWEEN(find(ST_SWITCH_TO, child, 3)->u64[0] - release, 20 * MS, 20 * MS + SLACK);
	EXPECT_EQ(find(ST_COMPLETION, child, 2)->u64[1] & 1, 0);
	EXPECT_BETWEEN(find(ST_COMPLETION, child, 2)->u64[1] >> 1, MS, MS + SLACK);
	EXPECT_EQ(find(ST_COMPLETION, child, 3)->u64[1] & 1, 1); /* by the budget */
	EXPECT_EQ(find(ST_COMPLETION, child, 4)->u64[1] & 1, 1); /* by the exit */
	for (int i = 0; i < count; i++) {
		if (records[i].type != ST_SWITCH_TO && records[i].type != ST_SWITCH_AWAY)
			continue;
		EXPECT_EQ(records[i].type, running ? ST_SWITCH_AWAY : ST_SWITCH_TO);
		running = !running;
	}
}

TEST(a_sporadic_job_ends_in_the_trace_where_it_last_slept, CEDF | TIMED)
{
	struct recorder recorder = record_schedule();
	struct rt_task params = periodic(10 * MS);

	params.release_policy = TASK_SPORADIC;
	become(params);

	int64_t asleep = now();

	usleep(30000);
	stop(recorder);
	EXPECT_BETWEEN(find(ST_COMPLETION, getpid(), 1)->u64[0] - asleep, 0, SLACK);
	EXPECT_EQ(find(ST_COMPLETION, getpid(), 1)->u64[1] & 1, 0);
	EXPECT_EQ(find(ST_RELEASE, getpid(), 2)->u64[0], page->release);
}

TEST(each_cpu_records_only_its_own_enabled_events, PSN)
{
	struct recorder first = start_recording("sched_trace0", 503, 503);
	struct recorder third = start_recording("sched_trace2", 503, 503);
	struct rt_task params = periodic(MS);

	params.cpu = 2;
	become(params);
	EXPECT_EQ(call(LRT_wait_for_job_release, 3), 0);
	stop(first);
	EXPECT_EQ(count, 0);
	stop(third);
	EXPECT_EQ(find(ST_RELEASE, getpid(), 3)->cpu, 2);
	for (int i = 0; i < count; i++)
		EXPECT_EQ(records[i].type, ST_RELEASE);
}

TEST(the_last_close_disables_its_events, PSN)
{
	close(record_schedule().fd);

	struct recorder recorder = start_recording("sched_trace0", 510, 510);

	become(periodic(LONG));
	stop(recorder);
	EXPECT_EQ(count, 0);
}

TEST(overheads_come_in_numbered_pairs, GSN | TIMED)
{
	struct overhead_record *stamps = calloc(CAPACITY, sizeof(*stamps));
	int od = open_object(FMLP, 0, NULL), seen[256] = { 0 };
	struct recorder recorder = start_recording("ft_cpu_trace0", 30, 209);
	uint64_t started[256] = { 0 };

	become(periodic(2 * MS));
	for (int job = 0; job < 10; job++) {
		EXPECT_EQ(lock(od), 0);
		EXPECT_EQ(unlock(od), 0);
		EXPECT_EQ(complete_job(), 0);
	}
	count = stop_recording(recorder, stamps, sizeof(*stamps), CAPACITY);
	for (int i = 0; i < count; i++) {
		int event = stamps[i].event;

		EXPECT_EQ(stamps[i].seq, stamps[0].seq + i);
		seen[event]++;
		started[event] = stamps[i].stamp;
		if (event == RELEASE_LATENCY)
			EXPECT(stamps[i].stamp < SLACK && stamps[i].task_type == 1);
		if (event == 31 || event == 41)
			EXPECT_EQ(stamps[i].pid, getpid());
		if (event < 200 && event % 2 && started[event - 1])
			EXPECT_BETWEEN(stamps[i].stamp - started[event - 1], 0, SLACK);
	}
	EXPECT(seen[30] == 10 && seen[31] == 10 && seen[40] == 10 && seen[41] == 10);
	EXPECT_EQ(seen[RELEASE_LATENCY], 10);
	for (int event = SCHED_START; event <= RELEASE_START + 1; event++)
		EXPECT_BETWEEN(seen[event], 10, 100);
	EXPECT(seen[TICK_START] > 0);
}

/* Returns the ids that the caller's two calls left, as in "30 31 40 41 ". */
static const char *ids_of_lock_and_unlock(int od, struct overhead_record *stamps)
{
	static char ids[256];
	struct recorder recorder = start_recording("ft_cpu_trace0", 10, 41);
	char *end = ids;

	note('r');
	page->irq_syscall_start = page->irq_count - 3;
	page->ts_syscall_start = 12345;
	EXPECT_EQ(lock(od), 0);
	EXPECT_EQ(unlock(od), 0);
	count = stop_recording(recorder, stamps, sizeof(*stamps), CAPACITY);
	EXPECT_BETWEEN(count, 1, 40);
	for (int i = 0; i < count; i++)
		if (stamps[i].pid == getpid())
			end += sprintf(end, "%d ", stamps[i].event);
	return ids;
}

TEST(a_lock_call_is_stamped_from_user_space_to_the_end_of_its_wait, GSN | TIMED)
{
	struct overhead_record *stamps = calloc(CAPACITY, sizeof(*stamps));
	pid_t owner;

	CHILD(owner) {
		become(periodic(2 * LONG));
		EXPECT_EQ(lock(open_object(FMLP, 0, NULL)), 0);
		note('o');
		WAIT_UNTIL(noted('r'));
	}
	WAIT_UNTIL(noted('o'));
	become(periodic(LONG));
	EXPECT_TEXT(ids_of_lock_and_unlock(open_object(FMLP, 0, NULL), stamps),
		    "10 11 30 38 39 31 20 11 40 41 20 ");
	EXPECT_EQ(stamps[0].stamp, 12345);
	EXPECT(stamps[1].irq_flag);
	EXPECT_BETWEEN(stamps[1].irq_count, 3, 4);
}
