/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a trace device as ftcat does. */
#ifndef TESTS_RECORDER_H
#define TESTS_RECORDER_H

#include <stddef.h>
#include <stdint.h>

enum {
	ST_NAME = 1,
	ST_PARAM,
	ST_RELEASE,
	ST_SWITCH_TO = 5,
	ST_SWITCH_AWAY,
	ST_COMPLETION,
	ST_BLOCK,
	ST_RESUME,
	ST_SYS_RELEASE = 11,
};

struct sched_record {
	uint8_t type;
	uint8_t cpu;
	uint16_t pid;
	uint32_t job;
	union {
		uint64_t u64[2];
		uint32_t u32[4];
		char name[16];
	};
};

struct overhead_record {
	uint64_t stamp : 48;
	uint64_t pid : 16;
	uint32_t seq;
	uint8_t cpu;
	uint8_t event;
	uint8_t task_type : 2;
	uint8_t irq_flag : 1;
	uint8_t irq_count : 5;
};

enum {
	SCHED_START = 100,
	SCHED2_START = 102,
	CXS_START = 104,
	RELEASE_START = 106,
	TICK_START = 110,
	SEND_RESCHED_START = 190,
	RELEASE_LATENCY = 208,
};

#define CALIBRATE 0x1410

struct recorder {
	int fd;
	int first_id;
	int last_id;
};

/* Opens /dev/litmus/NAME, and enables the ids from @first_id to @last_id. */
struct recorder start_recording(const char *name, int first_id, int last_id);
/* Disables them, drains the device into @records and closes it. Returns the number of records. */
int stop_recording(struct recorder recorder, void *records, size_t record_size, int capacity);

#endif /* TESTS_RECORDER_H */
