/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * GPUSync for SCHED_LITMUS: the tokens and engine locks of one cluster's GPUs.
 *
 * A thread becomes a member of such an object with LRT_od_open, and is a member of one at most.
 * The calls are ioctls on /dev/litmus/ctrl, and act for the calling thread. Times are nanoseconds
 * on CLOCK_MONOTONIC.
 */
#ifndef _UAPI_LINUX_LITMUS_GPUSYNC_H
#define _UAPI_LINUX_LITMUS_GPUSYNC_H

#include <linux/types.h>

#define LITMUS_GPUSYNC_OBJ 32 /* the object type */

#define LITMUS_GPUSYNC_MAX_GPUS 64
#define LITMUS_GPUSYNC_MAX_HELPERS 128 /* of one member */
#define LITMUS_GPUSYNC_MAX_CHANGES 16 /* that one call reports */

#define LITMUS_GPUSYNC_NONE 0xffff /* no member, GPU, lock or distance class */
#define LITMUS_GPUSYNC_FOREVER (~0ULL)

enum litmus_gpusync_ioctl {
	LRT_gpusync_token_acquire = 2048, /* struct litmus_gpusync_call */
	LRT_gpusync_token_release,
	LRT_gpusync_engine_lock,
	LRT_gpusync_engine_unlock,
	LRT_gpusync_helper_add, /* struct litmus_gpusync_helper */
	LRT_gpusync_helper_remove,
	LRT_gpusync_get_priority, /* struct litmus_gpusync_priority */
	LRT_gpusync_snapshot, /* struct litmus_gpusync_snapshot */
	LRT_gpusync_complete_job, /* __u64: ends the job, and gives the next this release time */
	LRT_gpusync_resume_wait, /* struct litmus_gpusync_call */
	LRT_gpusync_peek, /* struct litmus_gpusync_peek */
};

/* What all who open one object must agree on, byte for byte. */
struct litmus_gpusync_cluster {
	__u32 max_members; /* 1 to 1,024 */
	__u32 cpus; /* m */
	__u32 gpus; /* g */
	__u32 tokens_per_gpu; /* 1 to 1,024 */
	__u32 max_queued; /* M; 0 stands for the greater of m and the number of tokens */
	__u32 affinity; /* 1: place requests by predicted cost; 0: by queue length */
	__u32 engine_order; /* 0: FIFO; 1: by priority */
	__u32 two_locks; /* 0: as a dynamic group lock; 1: nested */
	__u32 engine_depth; /* owners that an engine lock may have at once; 1 is a mutex */
	__u32 predictor; /* 0: feedback; 1: moving average */
	__u32 gain_a_permille;
	__u32 gain_b_permille;
	__u64 outlier_ns; /* longer samples are dropped */
	struct {
		__u16 execution; /* lock numbers, below 192; GPUs may share them */
		__u16 inbound;
		__u16 outbound;
	} engines[LITMUS_GPUSYNC_MAX_GPUS];
	__u8 distance[LITMUS_GPUSYNC_MAX_GPUS][LITMUS_GPUSYNC_MAX_GPUS]; /* [from][to]: 0 to 3 */
};

/* The config argument of LRT_od_open. */
struct litmus_gpusync_config {
	__u16 member; /* the caller's id, which breaks ties; NONE opens without joining */
	__u16 pinned_gpu; /* or NONE */
	__u32 reserved;
	struct litmus_gpusync_cluster cluster;
};

/* For a token release: the task's state has not moved, and the hold gives no sample. */
#define LITMUS_GPUSYNC_UNUSED 1U
/*
 * For a call that may wait: any signal or the time-out ends the call with EINPROGRESS, and the
 * request keeps its place. The thread's next lock call must be LRT_gpusync_resume_wait, which ends
 * as the first would have. Without this flag and with no time, that withdraws the request unless it
 * has been granted.
 */
#define LITMUS_GPUSYNC_PAUSE 2U

/* A field that a call has no use for must be 0. */
struct litmus_gpusync_request {
	__u64 timeout_ns; /* of a call that may wait; relative */
	__u16 locks[2]; /* of a lock or unlock; the second is NONE unless there are two */
	__u32 flags;
};

/* From @time_ns on, @member runs at the priority of @source, which may be itself again. */
struct litmus_gpusync_change {
	__u64 time_ns;
	__u16 member;
	__u16 source;
	__u32 reserved;
};

struct litmus_gpusync_reply {
	__u64 waited_since_ns; /* 0 if the call had no need to wait */
	__u64 granted_ns; /* when that wait ended in a grant, or 0 */
	__u64 cost_ns; /* acquire: the hold's predicted cost, or 0; release: its measured cost */
	__u16 gpu; /* of the token that was acquired */
	__u16 distance; /* its class, counted from the GPU of the previous token */
	__u16 donee; /* to which the request began by donating */
	__u16 nr_changes; /* that the call caused; those past the array's end are left out */
};

/* @reply and @changes are written also when a wait fails. */
struct litmus_gpusync_call {
	struct litmus_gpusync_request request;
	struct litmus_gpusync_reply reply;
	struct litmus_gpusync_change changes[LITMUS_GPUSYNC_MAX_CHANGES];
};

/*
 * A helper has the caller's priority while the caller holds a token and waits for no engine:
 * - if @gpu is NONE, only while the caller sleeps. This suits the threads of a GPU's runtime.
 * - otherwise only while the token is one of that GPU. This suits its interrupt thread.
 */
struct litmus_gpusync_helper {
	__s32 tid;
	__u16 gpu;
	__u16 reserved;
};

/* The priority at which the scheduler has thread @tid now. */
struct litmus_gpusync_priority {
	__s32 tid;
	__s32 source; /* the thread whose priority that is; 0 if it has none in this class */
	__u64 deadline_ns;
};

/* Copies the protocol's state out, for debuggers and tests. Its layout is not part of the ABI. */
struct litmus_gpusync_snapshot {
	__u32 od;
	__u32 size; /* of the buffer; the call returns the size of the state */
	__u64 buffer;
};

/*
 * Copies the start of the same state while the members run on, and returns the size of all of it.
 * The caller need not have opened the object. The call fails with ENOENT if nobody has, and with
 * EAGAIN if the copy may be torn. After a failure the buffer may hold anything.
 */
struct litmus_gpusync_peek {
	__u32 fd; /* of the file that names the object; open for reading */
	__u32 id; /* of the object, as given to LRT_od_open */
	__u32 size; /* of the buffer */
	__u32 reserved;
	__u64 buffer;
};

/*
 * Types of struct litmus_event. An event's pid is the thread concerned and its c the object's
 * serial number. Every request has an event, and a release or an abort comes before the grants that
 * it causes.
 */
enum litmus_gpusync_event {
	LITMUS_EV_GPUSYNC_JOIN = 32, /* a: member id; b: m << 32 | M */
	LITMUS_EV_GPUSYNC_LEAVE,
	LITMUS_EV_TOKEN_REQUEST, /* a: the GPU to which it is pinned, or NONE */
	LITMUS_EV_TOKEN_GRANT, /* a: token; b: GPU */
	LITMUS_EV_TOKEN_RELEASE, /* a: token */
	LITMUS_EV_TOKEN_ABORT,
	LITMUS_EV_ENGINE_REQUEST, /* a: lock; b: the second of a group, or NONE */
	LITMUS_EV_ENGINE_GRANT, /* a: lock; a group gets its two one by one */
	LITMUS_EV_ENGINE_RELEASE, /* a: lock */
	LITMUS_EV_ENGINE_ABORT,
	LITMUS_EV_GPUSYNC_DONATE, /* a: the donee's pid; 0 when the donation ends */
	LITMUS_EV_GPUSYNC_INHERIT, /* a: the pid whose priority it has; may be its own */
	/* After each join. a: g << 32 | tokens per GPU; b: depth << 8 | order << 1 | nested */
	LITMUS_EV_GPUSYNC_CONFIG,
	LITMUS_EV_GPUSYNC_STEP_DONE, /* all is carried out, and the invariants hold again */
};

#endif /* _UAPI_LINUX_LITMUS_GPUSYNC_H */
