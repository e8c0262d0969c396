// SPDX-License-Identifier: GPL-2.0-only
/* The three headers, included as liblitmus includes them, have the layouts that it relies on. */
#include <sys/types.h>

#include <stdint.h>

#include <litmus/rt_param.h>
#define __user
#include <litmus/ctrlpage.h>
#undef __user
#include <litmus/fpmath.h>

#if defined(offsetof) || defined(likely) || defined(BUILD_BUG_ON) || defined(noinline)
#error "liblitmus defines this name itself"
#endif

typedef enum { FMLP_SEM, SRP_SEM, BACKGROUND_TASK, LITMUS_RT_TASK } obj_type_t;
typedef char cycles_t;

#define HOLDS(condition) _Static_assert(condition, #condition)
#define AT(type, member, offset) HOLDS(__builtin_offsetof(type, member) == (offset))
#define IN_PAGE(member, macro, offset)           \
	AT(struct control_page, member, offset); \
	HOLDS(LITMUS_CP_OFFSET_##macro == (offset))

HOLDS(__builtin_types_compatible_p(lt_t, unsigned long long));
HOLDS(RT_CLASS_HARD == 0 && RT_CLASS_SOFT == 1 && RT_CLASS_BEST_EFFORT == 2);
HOLDS(NO_ENFORCEMENT == 0 && QUANTUM_ENFORCEMENT == 1 && PRECISE_ENFORCEMENT == 2);
HOLDS(TASK_SPORADIC == 0 && TASK_PERIODIC == 1 && TASK_EARLY == 2);
HOLDS(PERIODIC_POLLING == 10 && SPORADIC_POLLING == 11 && TABLE_DRIVEN == 12);
HOLDS(LITMUS_MAX_PRIORITY == 512 && LITMUS_HIGHEST_PRIORITY == 1 && LITMUS_LOWEST_PRIORITY == 511);
HOLDS(LITMUS_NO_PRIORITY == 4294967295);
HOLDS(litmus_is_valid_fixed_prio(511) && !litmus_is_valid_fixed_prio(0));

HOLDS(sizeof(struct rt_task) == 56);
AT(struct rt_task, period, 8);
AT(struct rt_task, relative_deadline, 16);
AT(struct rt_task, phase, 24);
AT(struct rt_task, cpu, 32);
AT(struct rt_task, priority, 36);
AT(struct rt_task, cls, 40);
AT(struct rt_task, budget_policy, 44);
AT(struct rt_task, release_policy, 48);

HOLDS(sizeof(struct reservation_config) == 56);
AT(struct reservation_config, cpu, 16);
AT(struct reservation_config, polling_params.offset, 48);
AT(struct reservation_config, table_driven_params.intervals, 40);
AT(struct lt_interval, end, 8);

HOLDS(sizeof(struct control_page) == 56 && sizeof(union np_flag) == 4);
IN_PAGE(sched, SCHED, 0);
IN_PAGE(irq_count, IRQ_COUNT, 8);
IN_PAGE(ts_syscall_start, TS_SC_START, 16);
IN_PAGE(irq_syscall_start, IRQ_SC_START, 24);
IN_PAGE(deadline, DEADLINE, 32);
IN_PAGE(release, RELEASE, 40);
IN_PAGE(job_index, JOB_INDEX, 48);

HOLDS(sizeof(union litmus_syscall_args) == 24);
AT(union litmus_syscall_args, get_set_task_param.param, 8);
AT(union litmus_syscall_args, reservation_create.config, 8);
AT(union litmus_syscall_args, od_open.obj_id, 8);
AT(union litmus_syscall_args, od_open.config, 16);
AT(union litmus_syscall_args, get_current_budget.remaining, 8);

HOLDS(LRT_null_call == 2006 && LRT_set_rt_task_param == 2007 && LRT_get_rt_task_param == 2008);
HOLDS(LRT_reservation_create == 2009 && LRT_complete_job == 2010 && LRT_od_open == 2011);
HOLDS(LRT_od_close == 2012 && LRT_litmus_lock == 2013 && LRT_litmus_unlock == 2014);
HOLDS(LRT_wait_for_job_release == 2015 && LRT_wait_for_ts_release == 2016);
HOLDS(LRT_release_ts == 2017 && LRT_get_current_budget == 2018);
