/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * /dev/litmus/events: every decision of the scheduler and the locks, in one total order.
 *
 * The device follows the rules of /dev/litmus/sched_traceN, with the single enable id
 * LITMUS_EVENTS_ID. A record is written under the lock that guards what it describes, so replaying
 * the records in order reproduces the state that each decision saw.
 */
#ifndef _LITMUS_EVENTS_H
#define _LITMUS_EVENTS_H

#include <linux/types.h>

#define LITMUS_EVENTS_ID 600
#define LITMUS_EVENT_NO_CLUSTER 0xffff

struct litmus_event {
	__u64 seq; /* from 0 at the first open; a gap means that the buffer was full */
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 a;
	__u64 b;
	__u32 pid; /* thread id in the initial PID namespace, or 0 */
	__u32 c;
	__u16 type;
	__u16 cpu; /* the CPU that wrote the record */
	__u16 cluster; /* N of /proc/litmus/domains/N */
	__u16 flags;
};

enum litmus_event_type {
	/* @pid entered policy 7 in @cluster. a: period, b: relative deadline. */
	LITMUS_EV_ADMIT = 1,
	/* @pid left policy 7. */
	LITMUS_EV_LEAVE,
	/* The job before is over, and job number c is set up. a: deadline, b: release. */
	LITMUS_EV_JOB,
	/*
	 * @pid competes for the CPUs of @cluster, from now on or with another effective priority.
	 * a: deadline, b: rank << 32 | the pid whose priority that is, c: its CPU if it is
	 * LITMUS_EVF_PINNED. The rank is a GPUSync member's id, and otherwise all ones.
	 * Order: boosted first, then by a (signed), by b, and own ahead of inherited.
	 */
	LITMUS_EV_READY,
	/* @pid no longer competes in @cluster. c: enum litmus_unready_reason. */
	LITMUS_EV_UNREADY,
	/* CPU c is to run @pid, or nothing. */
	LITMUS_EV_LINK,
	/* Ends the records of one decision: now the links are the highest that are ready. */
	LITMUS_EV_SETTLED,
	/*
	 * CPU c runs @pid, or nothing of this class. That is the task linked to it, except in a
	 * non-preemptive section (LITMUS_EVF_NP), or nothing while that task leaves another CPU.
	 */
	LITMUS_EV_SWITCH,
	/*
	 * What @pid inherits through source c (0: FMLP, 1: GPUSync, 2: as a helper, 3: an rt_mutex)
	 * has changed. a and b as for LITMUS_EV_READY; b is 0 for nothing.
	 */
	LITMUS_EV_INHERIT,

	/* a: a number that tells the lock from all others, c: its obj_id. */
	LITMUS_EV_FMLP_REQUEST = 16,
	LITMUS_EV_FMLP_ACQUIRE,
	LITMUS_EV_FMLP_RELEASE,
	LITMUS_EV_FMLP_ABORT,

	/* This type and those above are GPUSync's. */
	LITMUS_EV_GPUSYNC = 32,
};

enum litmus_unready_reason {
	LITMUS_UNREADY_BLOCKED,
	LITMUS_UNREADY_UNRELEASED, /* its next job lies in the future */
	LITMUS_UNREADY_GONE, /* it left the class or, as a guest, the cluster */
};

#define LITMUS_EVF_BOOSTED 0x01 /* above all deadlines; a is the time of the boost */
#define LITMUS_EVF_INHERITED 0x02
#define LITMUS_EVF_PINNED 0x04 /* may run on one CPU only, as under migrate_disable() */
#define LITMUS_EVF_GUEST 0x08 /* not in policy 7: a helper, or the owner of an rt_mutex */
#define LITMUS_EVF_NP 0x10

#endif /* _LITMUS_EVENTS_H */
