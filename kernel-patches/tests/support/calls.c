// SPDX-License-Identifier: GPL-2.0-only
#include "calls.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "system.h"

int ctrl_fd = -1;
__thread struct control_page *page;

void map_control_page(void)
{
	if (ctrl_fd < 0)
		ctrl_fd = open("/dev/litmus/ctrl", O_RDWR);
	EXPECT(ctrl_fd >= 0);
	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, ctrl_fd, 0);
	EXPECT(page != MAP_FAILED);
}

int call(unsigned int number, unsigned long argument)
{
	return result_of(ioctl(ctrl_fd, number, argument));
}

int call_with(unsigned int number, const void *argument)
{
	return call(number, (unsigned long)argument);
}

struct rt_task periodic(lt_t period)
{
	return (struct rt_task){ .exec_cost = period / 10,
				 .period = period,
				 .priority = LITMUS_LOWEST_PRIORITY,
				 .release_policy = TASK_PERIODIC };
}

int set_params(pid_t tid, const struct rt_task *params)
{
	union litmus_syscall_args args = { .get_set_task_param = { tid, (void *)params } };

	return call_with(LRT_set_rt_task_param, &args);
}

int get_params(pid_t tid, struct rt_task *params)
{
	union litmus_syscall_args args = { .get_set_task_param = { tid, params } };

	return call_with(LRT_get_rt_task_param, &args);
}

int set_policy(pid_t tid, int policy, int priority)
{
	return result_of(sched_setscheduler(tid, policy, &(struct sched_param){ priority }));
}

void become(struct rt_task params)
{
	EXPECT_EQ(pin(0, params.cpu), 0);
	EXPECT_EQ(set_params(gettid(), &params), 0);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 0), 0);
}

int complete_job(void)
{
	return call(LRT_complete_job, 0);
}

int release_at(lt_t time)
{
	return call_with(LRT_release_ts, &time);
}

int get_budget(lt_t *used, lt_t *left)
{
	union litmus_syscall_args args = { .get_current_budget = { used, left } };

	return call_with(LRT_get_current_budget, &args);
}

/* Atomic, so that a request which another CPU stores at this moment is not written over. */
void enter_np(void)
{
	__atomic_add_fetch(&page->sched.raw, 1, __ATOMIC_SEQ_CST);
}

void leave_np(void)
{
	union np_flag flag = { __atomic_sub_fetch(&page->sched.raw, 1, __ATOMIC_SEQ_CST) };

	if (!flag.np.flag && flag.np.preempt)
		sched_yield();
}

int open_object(uint32_t type, uint32_t id, void *config)
{
	int fd =
		open(SHARED_FILE, (type == LITMUS_GPUSYNC_OBJ ? O_RDWR : O_RDONLY) | O_CREAT, 0666);
	union litmus_syscall_args args = { .od_open = { fd, type, id, config } };
	int od = call_with(LRT_od_open, &args);

	EXPECT(fd >= 0);
	close(fd);
	return od;
}

int lock(int od)
{
	return call(LRT_litmus_lock, od);
}

int unlock(int od)
{
	return call(LRT_litmus_unlock, od);
}

struct litmus_gpusync_config gpu_config(int member, int cpus, int gpus, int tokens_per_gpu)
{
	struct litmus_gpusync_config config = { .member = member, .pinned_gpu = NONE };

	config.cluster = (struct litmus_gpusync_cluster){ .max_members = 64,
							  .cpus = cpus,
							  .gpus = gpus,
							  .tokens_per_gpu = tokens_per_gpu,
							  .affinity = 1,
							  .engine_depth = 1,
							  .gain_a_permille = 102,
							  .gain_b_permille = 303,
							  .outlier_ns = 2 * SECOND };
	for (int gpu = 0; gpu < gpus; gpu++) {
		config.cluster.engines[gpu].execution = 3 * gpu;
		config.cluster.engines[gpu].inbound = 3 * gpu + 1;
		config.cluster.engines[gpu].outbound = 3 * gpu + 2;
		for (int other = 0; other < gpus; other++)
			config.cluster.distance[gpu][other] = gpu != other;
	}
	return config;
}

int gpu_call(unsigned int number, lt_t timeout, int lock_a, int lock_b,
	     struct litmus_gpusync_reply *reply)
{
	struct litmus_gpusync_call args = { .request = { timeout, { lock_a, lock_b } } };
	int result = call_with(number, &args);

	if (reply)
		*reply = args.reply;
	return result;
}

int acquire_token(struct litmus_gpusync_reply *reply)
{
	return gpu_call(LRT_gpusync_token_acquire, LITMUS_GPUSYNC_FOREVER, 0, 0, reply);
}

int release_token(void)
{
	return gpu_call(LRT_gpusync_token_release, 0, 0, 0, NULL);
}

int lock_engines(int lock_a, int lock_b)
{
	return gpu_call(LRT_gpusync_engine_lock, LITMUS_GPUSYNC_FOREVER, lock_a, lock_b, NULL);
}

int unlock_engines(int lock_a, int lock_b)
{
	return gpu_call(LRT_gpusync_engine_unlock, 0, lock_a, lock_b, NULL);
}

pid_t source_of(pid_t tid)
{
	struct litmus_gpusync_priority priority = { tid };

	EXPECT_EQ(call_with(LRT_gpusync_get_priority, &priority), 0);
	return priority.source;
}

void use_plugin(const char *name, const char *cluster)
{
	WAIT_UNTIL(real_time_tasks() == 0);
	EXPECT_EQ(write_file(CLUSTER_FILE, cluster ?: "ALL"), 0);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, name), 0);
}

static int statistic(const char *label)
{
	const char *line = strstr(read_file("/proc/litmus/stats"), label);

	EXPECT(line);
	return atoi(line + strlen(label));
}

int real_time_tasks(void)
{
	return statistic("real-time tasks   = ");
}

int release_waiters(void)
{
	return statistic("ready for release = ");
}
