/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's interface, used as liblitmus uses it. Functions that return int give -errno. */
#ifndef TESTS_CALLS_H
#define TESTS_CALLS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define __user
#include <litmus/ctrlpage.h>
#include <litmus_gpusync.h>

#define POLICY_LITMUS 7
#define FMLP 0
#define NONE LITMUS_GPUSYNC_NONE

#define US 1000LL
#define MS (1000 * US)
#define SECOND (1000 * MS)

#define SHARED_FILE "/tmp/litmus-objects"
#define ACTIVE_PLUGIN "/proc/litmus/active_plugin"
#define CLUSTER_FILE "/proc/litmus/plugins/C-EDF/cluster"

extern int ctrl_fd;
extern __thread struct control_page *page;

/* Opens the device if need be, and maps the calling thread's page. */
void map_control_page(void);
int call(unsigned int number, unsigned long argument);
int call_with(unsigned int number, const void *argument);

struct rt_task periodic(lt_t period);
int set_params(pid_t tid, const struct rt_task *params);
int get_params(pid_t tid, struct rt_task *params);
int set_policy(pid_t tid, int policy, int priority);
/* Moves the calling thread to @params.cpu, and admits it. */
void become(struct rt_task params);
int complete_job(void);
int release_at(lt_t time);
int get_budget(lt_t *used, lt_t *left);

void enter_np(void);
void leave_np(void);

/* Objects hang on SHARED_FILE, so that all processes find the same ones. */
int open_object(uint32_t type, uint32_t id, void *config);
int lock(int od);
int unlock(int od);

/* GPU g has the engine locks 3g (execution), 3g + 1 (inbound) and 3g + 2 (outbound). */
struct litmus_gpusync_config gpu_config(int member, int cpus, int gpus, int tokens_per_gpu);
/* @reply may be NULL. Calls on tokens take no locks. */
int gpu_call(unsigned int number, lt_t timeout, int lock_a, int lock_b,
	     struct litmus_gpusync_reply *reply);
int acquire_token(struct litmus_gpusync_reply *reply);
int release_token(void);
int lock_engines(int lock_a, int lock_b);
int unlock_engines(int lock_a, int lock_b);
/* The thread at whose priority the scheduler has thread @tid; 0 if it has none in the class. */
pid_t source_of(pid_t tid);

/* Waits for the last real-time task to go. @cluster is C-EDF's, or NULL for its default. */
void use_plugin(const char *name, const char *cluster);
int real_time_tasks(void);
int release_waiters(void);

#endif /* TESTS_CALLS_H */
