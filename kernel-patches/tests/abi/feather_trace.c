// SPDX-License-Identifier: GPL-2.0-only
/*
 * Whole sessions of feather-trace-tools: an ftcat for each device records tasks that preempt each
 * other and migrate, and what it has read is put to the demands of the tools that come next.
 */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "recorder.h"
#include "test.h"

#define CPUS 4
#define TASKS 6
#define JOBS 5
#define FILE_SIZE (1 << 20)

struct ftcat {
	pid_t pid;
	atomic_bool ready;
	size_t size;
	union {
		char bytes[FILE_SIZE];
		struct sched_record schedule[FILE_SIZE / sizeof(struct sched_record)];
		struct overhead_record stamps[FILE_SIZE / sizeof(struct overhead_record)];
	};
};

static int device;
static const int *ids; /* up to a 0 */

static void disable_all(int signal)
{
	(void)signal;
	for (const int *id = ids; *id; id++)
		ioctl(device, 1, *id);
}

static struct ftcat *start_ftcat(const char *name, int cpu, const int *events, bool calibrate)
{
	struct ftcat *ftcat;
	char path[64];
	ssize_t got;
	pid_t child;

	EXPECT_EQ(munlockall(), 0);
	ftcat = shared_memory(sizeof(*ftcat));
	snprintf(path, sizeof(path), "/dev/litmus/%s%d", name, cpu);
	ids = events;
	CHILD(child) {
		EXPECT_EQ(pin(0, cpu), 0);
		device = open(path, O_RDWR);
		EXPECT(!calibrate || ioctl(device, CALIBRATE, 0) == 0);
		for (const int *id = ids; *id; id++)
			EXPECT_EQ(ioctl(device, 0, *id), 0);
		handle_and_restart(SIGUSR1, disable_all);
		ftcat->ready = true;
		while ((got = read(device, ftcat->bytes + ftcat->size, 4096)) > 0) {
			ftcat->size += got;
			EXPECT(ftcat->size + 4096 <= FILE_SIZE);
		}
		EXPECT_EQ(got, 0);
	}
	WAIT_UNTIL(ftcat->ready);
	ftcat->pid = child;
	return ftcat;
}

static void stop_ftcat(const struct ftcat *ftcat)
{
	kill(ftcat->pid, SIGUSR1);
	EXPECT_EQ(reap(ftcat->pid), 0);
}

/* Job 2 is the first after the release. Half of the tasks exit while still in the class. */
static void run_tasks(pid_t pids[TASKS])
{
	for (int i = 0; i < TASKS; i++) {
		CHILD(pids[i]) {
			struct rt_task params = periodic((10 + 3 * i) * MS);

			params.cpu = i % CPUS;
			become(params);
			EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
			for (int job = 0; job < JOBS; job++) {
				burn((1 + i) * MS);
				usleep(500);
				EXPECT_EQ(complete_job(), 0);
			}
			EXPECT(i % 2 || set_policy(0, SCHED_OTHER, 0) == 0);
		}
	}
	release_together(TASKS);
	for (int i = 0; i < TASKS; i++)
		EXPECT_EQ(reap(pids[i]), 0);
}

static const struct sched_record *find_one(struct ftcat *files[CPUS], int type, pid_t pid,
					   uint32_t job)
{
	const struct sched_record *found = NULL;

	for (int cpu = 0; cpu < CPUS; cpu++) {
		for (size_t i = 0; i < files[cpu]->size / sizeof(*found); i++) {
			const struct sched_record *record = &files[cpu]->schedule[i];

			if (record->type != type || record->pid != pid || record->job != job)
				continue;
			if (found)
				FAIL("job %u has two records of type %d", job, type);
			found = record;
		}
	}
	if (!found)
		FAIL("job %u has no record of type %d", job, type);
	return found;
}

static void expect_drawable(const struct ftcat *file, int cpu)
{
	const struct sched_record *running = NULL;

	EXPECT_EQ(file->size % sizeof(*running), 0);
	for (size_t i = 0; i < file->size / sizeof(*running); i++) {
		const struct sched_record *record = &file->schedule[i];

		EXPECT_EQ(record->cpu, cpu);
		EXPECT_BETWEEN(record->type, ST_NAME, ST_SYS_RELEASE);
		EXPECT(record->type != 4 && record->type != 10);
		if (record->type == ST_SWITCH_TO) {
			EXPECT(!running);
			running = record;
		} else if (record->type == ST_SWITCH_AWAY) {
			EXPECT(running && running->pid == record->pid);
			EXPECT(running->u64[0] <= record->u64[0]);
			running = NULL;
		}
	}
	EXPECT(!running);
}

TEST(st_trace_schedule_records_what_st_draw_and_st_job_stats_need, GSN | PSN)
{
	static const int events[] = { 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 0 };
	struct ftcat *files[CPUS];
	pid_t pids[TASKS];

	for (int cpu = 0; cpu < CPUS; cpu++)
		files[cpu] = start_ftcat("sched_trace", cpu, events, false);
	run_tasks(pids);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		stop_ftcat(files[cpu]);
		expect_drawable(files[cpu], cpu);
	}

	uint64_t start = find_one(files, ST_SYS_RELEASE, 0, 0)->u64[1];

	for (int i = 0; i < TASKS; i++) {
		uint64_t period = find_one(files, ST_PARAM, pids[i], 1)->u32[1];

		EXPECT_TEXT(find_one(files, ST_NAME, pids[i], 1)->name, "abi-tests");
		for (int job = 2; job < 2 + JOBS; job++) {
			const uint64_t *release = find_one(files, ST_RELEASE, pids[i], job)->u64;
			const uint64_t *end = find_one(files, ST_COMPLETION, pids[i], job)->u64;

			EXPECT_EQ(release[0], start + (job - 2) * period);
			EXPECT_EQ(release[1], release[0] + period);
			EXPECT(end[0] > release[0]);
			EXPECT(end[1] % 2 == 0 && (int64_t)end[1] / 2 >= (1 + i) * MS);
		}
	}
}

/* Counts the samples that ft2csv keeps of the span that @start begins. */
static int count_samples(const struct ftcat *file, int start)
{
	const struct overhead_record *first = NULL;
	int samples = 0;

	for (size_t i = 0; i < file->size / sizeof(*first); i++) {
		const struct overhead_record *record = &file->stamps[i];

		EXPECT_EQ(record->seq, i);
		if (record->irq_flag)
			first = NULL;
		if (record->event == start && start >= 200) {
			samples += record->task_type == 1;
		} else if (record->event == start) {
			first = record;
		} else if (record->event == start + 1 && first) {
			samples += (first->task_type == 1 || record->task_type == 1) &&
				   record->stamp > first->stamp;
			first = NULL;
		}
	}
	return samples;
}

static void expect_samples(struct ftcat *files[CPUS], int start)
{
	int samples = 0;

	for (int cpu = 0; cpu < CPUS; cpu++)
		samples += count_samples(files[cpu], start);
	if (!samples)
		FAIL("there is no sample of event %d", start);
}

TEST(ft_trace_overheads_records_what_ft2csv_needs, GSN)
{
	static const int cpu_events[] = { 100, 101, 102, 103, 104, 105, 106, 107, 108, 109,
					  110, 111, 112, 113, 114, 115, 208, 209, 0 };
	static const int message_events[] = { 190, 191, 192, 193, 0 };
	struct ftcat *files[CPUS], *messages[CPUS];
	pid_t pids[TASKS];

	for (int cpu = 0; cpu < CPUS; cpu++) {
		files[cpu] = start_ftcat("ft_cpu_trace", cpu, cpu_events, false);
		messages[cpu] = start_ftcat("ft_msg_trace", cpu, message_events, true);
	}
	run_tasks(pids);
	/* On a slow machine those were always late, and so never waited for a release. */
	become(periodic(300 * MS));
	EXPECT_EQ(call(LRT_wait_for_job_release, 4), 0);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		stop_ftcat(files[cpu]);
		stop_ftcat(messages[cpu]);
		for (size_t i = 0; i < messages[cpu]->size / sizeof(struct overhead_record); i++)
			EXPECT_EQ(messages[cpu]->stamps[i].cpu, cpu);
	}
	for (int start = SCHED_START; start <= RELEASE_START; start += 2)
		expect_samples(files, start);
	expect_samples(files, TICK_START);
	expect_samples(files, RELEASE_LATENCY);
	expect_samples(messages, SEND_RESCHED_START);
}
