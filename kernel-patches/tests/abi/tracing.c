// SPDX-License-Identifier: GPL-2.0-only
/* The devices that feather-trace-tools reads. */
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "recorder.h"
#include "test.h"

enum { NAME = 1, PARAM, RELEASE, SWITCH_TO = 5, SWITCH_AWAY, COMPLETION, BLOCK, RESUME };
enum { SYS_RELEASE = 11, CALIBRATE = 0x1410, CAPACITY = 8192 };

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
	EXPECT_TEXT(find(NAME, child, 1)->name, "abi-tests");

	const uint32_t *param = find(PARAM, child, 1)->u32;

	EXPECT(param[0] == 2 * MS && param[1] == 20 * MS && param[2] == 3 * MS);
	EXPECT_EQ(param[3] & 0xffff, RT_CLASS_SOFT << 8);
	EXPECT_EQ(find(SYS_RELEASE, 0, 0)->u64[1], start);
	EXPECT_EQ(find(RELEASE, child, 2)->u64[0], release);
	EXPECT_EQ(find(RELEASE, child, 2)->u64[1], release + 20 * MS);
	EXPECT_BETWEEN(find(BLOCK, child, 2)->u64[0] - release, MS, MS + SLACK);
	EXPECT_BETWEEN(find(RESUME, child, 2)->u64[0] - release, 6 * MS, 6 * MS + SLACK);
	EXPECT_BETWEEN(find(SWITCH_TO, child, 3)->u64[0] - release, 20 * MS, 20 * MS + SLACK);
	EXPECT_EQ(find(COMPLETION, child, 2)->u64[1] & 1, 0);
	EXPECT_BETWEEN(find(COMPLETION, child, 2)->u64[1] >> 1, MS, MS + SLACK);
	EXPECT_EQ(find(COMPLETION, child, 3)->u64[1] & 1, 1); /* by the budget */
	EXPECT_EQ(find(COMPLETION, child, 4)->u64[1] & 1, 1); /* by the exit */
	for (int i = 0; i < count; i++) {
		if (records[i].type != SWITCH_TO && records[i].type != SWITCH_AWAY)
			continue;
		EXPECT_EQ(records[i].type, running ? SWITCH_AWAY : SWITCH_TO);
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
	EXPECT_BETWEEN(find(COMPLETION, getpid(), 1)->u64[0] - asleep, 0, SLACK);
	EXPECT_EQ(find(COMPLETION, getpid(), 1)->u64[1] & 1, 0);
	EXPECT_EQ(find(RELEASE, getpid(), 2)->u64[0], page->release);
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
	EXPECT_EQ(find(RELEASE, getpid(), 3)->cpu, 2);
	for (int i = 0; i < count; i++)
		EXPECT_EQ(records[i].type, RELEASE);
}

static int disabled_in_handler;

static void disable(int signal)
{
	(void)signal;
	ioctl(disabled_in_handler, 1, 501);
}

TEST(a_read_waits_until_the_last_event_is_disabled, CEDF)
{
	int fd = open("/dev/litmus/sched_trace1", O_RDWR | O_NONBLOCK);
	char buffer[4096];
	pid_t reader;

	EXPECT_EQ(read(fd, buffer, sizeof(buffer)), 0);
	EXPECT_EQ(ioctl(fd, 1, 502), 0);
	EXPECT_EQ(result_of(ioctl(fd, CALIBRATE, 0)), -ENOTTY);
	EXPECT_EQ(ioctl(fd, 0, 501), 0);
	EXPECT_EQ(result_of(read(fd, buffer, sizeof(buffer))), -EAGAIN);
	EXPECT_EQ(fcntl(fd, F_SETFL, 0), 0);
	CHILD(reader) {
		disabled_in_handler = fd;
		signal(SIGUSR1, disable);
		EXPECT_EQ(read(fd, buffer, sizeof(buffer)), 0);
	}
	WAIT_UNTIL(sleeps_in_syscall(reader, SYS_read));
	kill(reader, SIGUSR1);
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
	EXPECT(seen[110] > 0); /* ticks */
}

TEST(an_ipi_is_recorded_on_its_targets_device, PSN)
{
	struct overhead_record *stamps = calloc(CAPACITY, sizeof(*stamps));
	struct recorder recorder = start_recording("ft_msg_trace0", 190, 193);
	int sent = 0, received = 0;
	pid_t child;

	EXPECT_EQ(pin(0, 1), 0);
	EXPECT_EQ(ioctl(recorder.fd, CALIBRATE, 0), 0);
	for (int i = 0; i < 10; i++) {
		CHILD(child) {
			await_release(0, LONG);
		}
		release_together(1);
		reap_all();
	}
	count = stop_recording(recorder, stamps, sizeof(*stamps), CAPACITY);
	for (int i = 0; i < count; i++) {
		EXPECT_EQ(stamps[i].cpu, 0);
		sent += stamps[i].event % 2 == 0;
		received += stamps[i].event % 2 == 1;
	}
	EXPECT(sent > 0 && received > 0);
}

TEST(whole_records_can_be_written_to_a_cpus_device, CEDF)
{
	struct overhead_record mine = { .stamp = 12345, .event = 250 }, stamps[512];
	struct recorder recorder = start_recording("ft_cpu_trace1", 250, 250);

	EXPECT_EQ(pin(0, 1), 0);
	EXPECT_EQ(result_of(write(recorder.fd, &mine, sizeof(mine) - 1)), -EINVAL);
	EXPECT_EQ(write(recorder.fd, &mine, sizeof(mine)), sizeof(mine));
	EXPECT_EQ(stop_recording(recorder, stamps, sizeof(mine), ARRAY_SIZE(stamps)), 1);
	EXPECT(stamps[0].stamp == 12345 && stamps[0].event == 250);
}
