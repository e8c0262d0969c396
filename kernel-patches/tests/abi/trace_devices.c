// SPDX-License-Identifier: GPL-2.0-only
/* The rules that all trace devices share. */
#include <litmus/events.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "recorder.h"
#include "test.h"

#define OVERHEAD_RECORDS "/sys/module/litmus/parameters/overhead_records"
#define RECORD ((int)sizeof(struct overhead_record))
#define OWN_EVENT 250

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
		handle_and_restart(SIGUSR1, disable);
		EXPECT_EQ(read(fd, buffer, sizeof(buffer)), 0);
	}
	WAIT_UNTIL(sleeps_in_syscall(reader, SYS_read));
	kill(reader, SIGUSR1);
}

TEST(any_id_can_be_enabled_and_each_enable_counts, LINUX)
{
	static const unsigned long ids[] = { 503, 503, 0, 9999, -1 };
	int fd = open("/dev/litmus/sched_trace0", O_RDWR | O_NONBLOCK);
	struct sched_record record;

	for (int i = 0; i < ARRAY_SIZE(ids); i++)
		EXPECT_EQ(ioctl(fd, 0, ids[i]), 0);
	for (int i = 0; i < ARRAY_SIZE(ids); i++) {
		EXPECT_EQ(result_of(read(fd, &record, sizeof(record))), -EAGAIN);
		EXPECT_EQ(ioctl(fd, 1, ids[i]), 0);
	}
	EXPECT_EQ(read(fd, &record, sizeof(record)), 0);
	EXPECT_EQ(result_of(write(fd, &record, sizeof(record))), -EINVAL);
}

static void write_records(int fd, int first, int count)
{
	for (int stamp = first; stamp < first + count; stamp++) {
		struct overhead_record record = { .stamp = stamp, .event = OWN_EVENT };

		EXPECT_EQ(write(fd, &record, RECORD), RECORD);
	}
}

/* Asks for a record and a half each time. */
static void expect_records(int fd, int first, int count)
{
	struct overhead_record records[2];

	for (int stamp = first; stamp < first + count; stamp++) {
		EXPECT_EQ(read(fd, records, RECORD * 3 / 2), RECORD);
		EXPECT_EQ(records[0].stamp, stamp);
		EXPECT_EQ(records[0].seq, stamp);
		EXPECT(records[0].event == OWN_EVENT && records[0].cpu == 1);
	}
}

TEST(whole_records_go_to_the_writers_cpu, LINUX)
{
	int own = open("/dev/litmus/ft_cpu_trace1", O_RDWR);
	int other = open("/dev/litmus/ft_cpu_trace2", O_RDWR);
	struct overhead_record record = { 0 };

	EXPECT_EQ(pin(0, 1), 0);
	EXPECT_EQ(result_of(write(other, &record, RECORD - 1)), -EINVAL);
	EXPECT_EQ(result_of(syscall(SYS_write, other, WILD, RECORD)), -EFAULT);
	write_records(other, 0, 2);
	EXPECT_EQ(read(other, &record, RECORD), 0);
	EXPECT_EQ(result_of(read(own, &record, RECORD - 1)), -EINVAL);
	EXPECT_EQ(result_of(syscall(SYS_read, own, WILD, RECORD)), -EFAULT);
	expect_records(own, 0, 2);
}

TEST(a_full_buffer_drops_new_records_and_leaves_a_gap, LINUX)
{
	char *usual = strdup(read_file(OVERHEAD_RECORDS));
	struct overhead_record records[32];

	EXPECT_EQ(write_file(OVERHEAD_RECORDS, "0"), -EINVAL);
	EXPECT_EQ(write_file(OVERHEAD_RECORDS, "4000000000"), -EINVAL);
	EXPECT_EQ(write_file(OVERHEAD_RECORDS, "16"), 0);

	int fd = open("/dev/litmus/ft_cpu_trace1", O_RDWR);

	EXPECT_EQ(write_file(OVERHEAD_RECORDS, usual), 0);
	free(usual);
	EXPECT_EQ(pin(0, 1), 0);
	write_records(fd, 0, 20);
	expect_records(fd, 0, 10);
	write_records(fd, 20, 5); /* around the buffer's end */
	EXPECT_EQ(read(fd, records, sizeof(records)), 6LL * RECORD);
	EXPECT_EQ(records[5].seq, 15);
	expect_records(fd, 20, 5);
	EXPECT_EQ(read(fd, records, sizeof(records)), 0);
}

TEST(the_events_of_all_cpus_are_in_one_order, GSN)
{
	enum { CAPACITY = 8192 };
	struct litmus_event *events = calloc(CAPACITY, sizeof(*events));
	struct recorder recorder = start_recording("events", LITMUS_EVENTS_ID, LITMUS_EVENTS_ID);
	int admitted_on = 0, acquired = 0;
	pid_t child, owner = 0;

	for (int cpu = 0; cpu < 4; cpu++) {
		CHILD(child) {
			struct rt_task params = periodic(LONG);
			int od = open_object(FMLP, 0, NULL);

			params.cpu = cpu;
			become(params);
			for (int round = 0; round < 10; round++) {
				EXPECT_EQ(lock(od), 0);
				usleep(1000);
				EXPECT_EQ(unlock(od), 0);
			}
		}
	}
	reap_all();

	int count = stop_recording(recorder, events, sizeof(*events), CAPACITY);

	for (const struct litmus_event *event = events; event < events + count; event++) {
		EXPECT_EQ(event->seq, event - events);
		EXPECT(event == events || event->time_ns >= event[-1].time_ns);
		if (event->type == LITMUS_EV_ADMIT)
			admitted_on |= 1 << event->cpu;
		if (event->type == LITMUS_EV_FMLP_ACQUIRE) {
			EXPECT_EQ(owner, 0);
			owner = (pid_t)event->pid;
			acquired++;
		} else if (event->type == LITMUS_EV_FMLP_RELEASE) {
			EXPECT_EQ(event->pid, owner);
			owner = 0;
		}
	}
	EXPECT_EQ(admitted_on, 0xf);
	EXPECT_EQ(acquired, 40);
	free(events);
}

TEST(a_cpu_has_devices_while_it_is_online, LINUX)
{
	int fd = open("/dev/litmus/ft_msg_trace3", O_RDWR);

	EXPECT_EQ(result_of(access("/dev/litmus/sched_trace4", F_OK)), -ENOENT);
	EXPECT_EQ(write_file(CPU_3_ONLINE, "0"), 0);

	int while_offline = result_of(access("/dev/litmus/ft_cpu_trace3", F_OK));

	EXPECT_EQ(ioctl(fd, CALIBRATE, 0), 0);
	EXPECT_EQ(write_file(CPU_3_ONLINE, "1"), 0);
	EXPECT_EQ(while_offline, -ENOENT);
	EXPECT_EQ(access("/dev/litmus/ft_cpu_trace3", F_OK), 0);
}
