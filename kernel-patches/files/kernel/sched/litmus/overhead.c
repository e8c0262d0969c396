// SPDX-License-Identifier: GPL-2.0-only
/* /dev/litmus/ft_cpu_traceN and ft_msg_traceN: cycle counts around the kernel's own work. */
#include <linux/percpu.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>
#include <linux/timex.h>
#include <linux/uaccess.h>

#include "litmus.h"
#include "ring.h"

#define CALIBRATE 0x1410
#define CALIBRATION_ROUNDS 32

enum ft_task_type { STAMPED_BEST_EFFORT, STAMPED_REAL_TIME, STAMPED_UNKNOWN };

struct ft_record {
	u64 timestamp : 48;
	u64 pid : 16;
	u32 seq_no;
	u8 cpu;
	u8 event;
	u8 task_type : 2;
	u8 irq_flag : 1;
	u8 irq_count : 5;
	u8 padding;
};

static_assert(sizeof(struct ft_record) == 16);

DEFINE_STATIC_KEY_FALSE(litmus_overhead_key);
LITMUS_CAPACITY_PARAM(overhead_records, 1 << 17);

static DEFINE_PER_CPU(struct litmus_ring, cpu_rings);
static DEFINE_PER_CPU(struct litmus_ring, message_rings);
/* Since the last record in this CPU's own ring. */
static DEFINE_PER_CPU(unsigned long, unreported_irqs);
/* For each other CPU, how far its cycle counter is ahead of this one's. */
static s64 __percpu *cycle_offsets __ro_after_init;

static struct control_page *current_control_page(void)
{
	return current->litmus ? READ_ONCE(current->litmus->ctrl) : NULL;
}

void __litmus_count_irq(void)
{
	struct control_page *page = current_control_page();

	__this_cpu_inc(unreported_irqs);
	if (page)
		page->irq_count++;
}

/* With interrupts off. */
static void put(struct litmus_ring __percpu *rings, int cpu, struct ft_record *record)
{
	struct litmus_ring *ring = per_cpu_ptr(rings, cpu);

	guard(raw_spinlock)(&ring->lock);
	record->cpu = cpu;
	record->seq_no = ring->seq;
	litmus_ring_put(ring, record);
}

/* ft2csv drops a pair unless one half is of a real-time task, whoever was interrupted for it. */
static enum ft_task_type task_type(enum litmus_stamp_id id, const struct task_struct *p)
{
	switch (id) {
	case LITMUS_TS_RELEASE_START ... LITMUS_TS_XCALL_END:
	case LITMUS_TS_SCHED_TIMER_START ... LITMUS_TS_TIMER_LATENCY:
		return STAMPED_REAL_TIME;
	default:
		if (!p)
			return STAMPED_UNKNOWN;
		return task_on_litmus(p) ? STAMPED_REAL_TIME : STAMPED_BEST_EFFORT;
	}
}

static struct ft_record make_record(enum litmus_stamp_id id, const struct task_struct *p, u64 value)
{
	return (struct ft_record){
		.timestamp = value,
		.pid = (p ?: current)->pid,
		.event = id,
		.task_type = task_type(id, p),
	};
}

static void put_own(enum litmus_stamp_id id, const struct task_struct *p, u64 value)
{
	struct ft_record record = make_record(id, p, value);
	unsigned long irqs = __this_cpu_read(unreported_irqs);

	__this_cpu_write(unreported_irqs, 0);
	record.irq_flag = irqs != 0;
	record.irq_count = irqs;
	put(&cpu_rings, smp_processor_id(), &record);
}

/* The thread read the clock and its count of interrupts itself, if at all, ahead of its call. */
static void put_syscall_start(void)
{
	struct control_page *page = current_control_page();
	u64 cycles = page ? READ_ONCE(page->ts_syscall_start) : 0;

	if (!cycles)
		return;
	WRITE_ONCE(page->ts_syscall_start, 0);
	put_own(LITMUS_TS_SYSCALL_IN_START, current, cycles);
	__this_cpu_write(unreported_irqs, page->irq_count - READ_ONCE(page->irq_syscall_start));
}

void __litmus_stamp(enum litmus_stamp_id id, struct task_struct *p)
{
	guard(irqsave)();
	if (!litmus_ring_wants(this_cpu_ptr(&cpu_rings), id))
		return;
	if (id == LITMUS_TS_SYSCALL_IN_START)
		put_syscall_start();
	else
		put_own(id, p, get_cycles());
}

void __litmus_stamp_latency(enum litmus_stamp_id id, u64 ns)
{
	guard(irqsave)();
	if (litmus_ring_wants(this_cpu_ptr(&cpu_rings), id))
		put_own(id, NULL, ns);
}

/* Reports no interrupts: the message is one, and would disqualify every pair. */
void __litmus_stamp_message(enum litmus_stamp_id id, int cpu)
{
	struct ft_record record;

	if (!litmus_ring_wants(per_cpu_ptr(&message_rings, cpu), id))
		return;

	guard(irqsave)();
	record = make_record(id, NULL, get_cycles() + READ_ONCE(this_cpu_ptr(cycle_offsets)[cpu]));
	put(&message_rings, cpu, &record);
}

/* Records of the caller's own making go to the CPU that it is on, whichever device it opened. */
static ssize_t add_user_records(const char __user *from, size_t size)
{
	struct ft_record record;
	size_t done;

	if (size % sizeof(record))
		return litmus_refuse(-EINVAL, "an overhead record takes %zu bytes", sizeof(record));
	for (done = 0; done < size && !fatal_signal_pending(current); done += sizeof(record)) {
		if (copy_from_user(&record, from + done, sizeof(record)))
			return done ?: -EFAULT;
		scoped_guard(irqsave)
			put(&cpu_rings, smp_processor_id(), &record);
		cond_resched();
	}
	return done;
}

static void read_cycles(void *cycles)
{
	*(u64 *)cycles = get_cycles();
}

/*
 * @cpu reads its counter between two readings of ours, so each round bounds the offset on both
 * sides. Counters that may be equal are taken to be: an estimate could only add error.
 */
static s64 measure_offset(int cpu)
{
	s64 low = S64_MIN, high = S64_MAX;

	for (int round = 0; round < CALIBRATION_ROUNDS; round++) {
		u64 theirs, before = get_cycles();

		if (smp_call_function_single(cpu, read_cycles, &theirs, true))
			return 0;
		low = max_t(s64, low, theirs - get_cycles());
		high = min_t(s64, high, theirs - before);
	}
	return low <= 0 && high >= 0 ? 0 : low + (high - low) / 2;
}

static long calibrate(unsigned int cmd, unsigned long verbose)
{
	int cpu, own;

	if (cmd != CALIBRATE)
		return -ENOTTY;

	migrate_disable();
	own = smp_processor_id();
	for_each_online_cpu(cpu) {
		s64 offset = measure_offset(cpu);

		WRITE_ONCE(per_cpu_ptr(cycle_offsets, own)[cpu], offset);
		if (verbose)
			pr_info("litmus: CPU %d is %lld cycles ahead of CPU %d\n", cpu, offset,
				own);
	}
	migrate_enable();
	return 0;
}

static struct litmus_trace cpu_trace = {
	.name = "ft_cpu_trace",
	.record_size = sizeof(struct ft_record),
	.capacity = &overhead_records,
	.key = &litmus_overhead_key,
	.rings = &cpu_rings,
	.write = add_user_records,
};

static struct litmus_trace message_trace = {
	.name = "ft_msg_trace",
	.record_size = sizeof(struct ft_record),
	.capacity = &overhead_records,
	.key = &litmus_overhead_key,
	.rings = &message_rings,
	.ioctl = calibrate,
};

static int __init overhead_init(void)
{
	int err;

	cycle_offsets = __alloc_percpu(nr_cpu_ids * sizeof(s64), sizeof(s64));
	if (!cycle_offsets)
		return -ENOMEM;
	err = litmus_trace_register(&cpu_trace);
	return litmus_trace_register(&message_trace) ?: err;
}
device_initcall(overhead_init);
