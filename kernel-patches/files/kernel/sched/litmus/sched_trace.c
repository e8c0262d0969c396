// SPDX-License-Identifier: GPL-2.0-only
/* /dev/litmus/sched_traceN: the life of each job, in the records of feather-trace-tools. */
#include <linux/percpu.h>
#include <linux/timekeeping.h>

#include "control.h"
#include "ring.h"
#include "trace.h"

/* What enables a record. The ids skip a type that was never written, and 511 has none. */
enum st_id {
	ST_NAME = 501,
	ST_PARAM,
	ST_RELEASE,
	ST_SWITCH_TO,
	ST_SWITCH_AWAY,
	ST_COMPLETION,
	ST_BLOCK,
	ST_RESUME,
	ST_ACTION, /* never written: st-draw cannot decode it */
	ST_SYS_RELEASE,
	ST_SPORADIC_COMPLETION,
};

static u8 type_of(enum st_id id)
{
	if (id == ST_SPORADIC_COMPLETION)
		id = ST_COMPLETION;
	return id - ST_NAME + (id < ST_SWITCH_TO ? 1 : 2);
}

struct st_record {
	u8 type;
	u8 cpu;
	u16 pid;
	u32 job;
	union {
		struct {
			u64 time_ns;
			u64 value;
		};
		char name[TASK_COMM_LEN];
		struct {
			u32 cost_ns;
			u32 period_ns;
			u32 phase_ns;
			u8 cpu;
			u8 class;
		} param;
	};
};

static_assert(sizeof(struct st_record) == 24);

DEFINE_STATIC_KEY_FALSE(litmus_sched_trace_key);
LITMUS_CAPACITY_PARAM(sched_trace_records, 1 << 16);

static DEFINE_PER_CPU(struct litmus_ring, st_rings);

/* Adds the header to @record. @p may be NULL. */
static void put(enum st_id id, struct task_struct *p, struct st_record *record)
{
	struct litmus_ring *ring;

	guard(irqsave)();
	ring = this_cpu_ptr(&st_rings);
	if (!litmus_ring_wants(ring, id))
		return;
	record->type = type_of(id);
	record->cpu = smp_processor_id();
	if (p) {
		record->pid = p->pid;
		record->job = READ_ONCE(p->litmus->job.number);
	}
	guard(raw_spinlock)(&ring->lock);
	litmus_ring_put(ring, record);
}

static void put_at(enum st_id id, struct task_struct *p, u64 time_ns, u64 value)
{
	put(id, p, &(struct st_record){ .time_ns = time_ns, .value = value });
}

/* With interrupts off throughout, so that the times of one CPU's records never go back. */
static void put_now(enum st_id id, struct task_struct *p, u64 value)
{
	guard(irqsave)();
	put_at(id, p, ktime_get_ns(), value);
}

void litmus_st_admission(struct task_struct *p)
{
	const struct rt_task *params = &p->litmus->params;
	struct st_record record = {};

	/* Without task_lock(), which cannot be taken here. A torn name is still terminated. */
	strscpy_pad(record.name, p->comm);
	put(ST_NAME, p, &record);

	memset(&record, 0, sizeof(record));
	record.param.cost_ns = params->exec_cost;
	record.param.period_ns = params->period;
	record.param.phase_ns = params->phase;
	record.param.cpu = params->cpu;
	record.param.class = params->cls;
	put(ST_PARAM, p, &record);
}

void litmus_st_release(struct task_struct *p)
{
	put_at(ST_RELEASE, p, p->litmus->job.release, p->litmus->job.deadline);
}

void litmus_st_switch_to(struct task_struct *p)
{
	put_now(ST_SWITCH_TO, p, (u32)litmus_job_runtime(p));
}

void litmus_st_switch_away(struct task_struct *p)
{
	put_now(ST_SWITCH_AWAY, p, litmus_job_runtime(p));
}

void litmus_st_completion(struct task_struct *p, bool forced)
{
	put_now(ST_COMPLETION, p, litmus_job_runtime(p) << 1 | forced);
}

/* If the task fell asleep before tracing began, its release is the best that is known. */
void litmus_st_sporadic_completion(struct task_struct *p)
{
	const struct litmus_job *job = &p->litmus->job;

	put_at(ST_SPORADIC_COMPLETION, p, max(job->suspended_at, job->release),
	       litmus_job_runtime(p) << 1);
}

void litmus_st_block(struct task_struct *p)
{
	put_now(ST_BLOCK, p, 0);
}

void litmus_st_resume(struct task_struct *p)
{
	put_now(ST_RESUME, p, 0);
}

void litmus_st_sys_release(lt_t start)
{
	put_now(ST_SYS_RELEASE, NULL, start);
}

static struct litmus_trace sched_trace = {
	.name = "sched_trace",
	.record_size = sizeof(struct st_record),
	.first_id = ST_NAME,
	.capacity = &sched_trace_records,
	.key = &litmus_sched_trace_key,
	.rings = &st_rings,
};

static int __init sched_trace_init(void)
{
	return litmus_trace_register(&sched_trace);
}
device_initcall(sched_trace_init);
