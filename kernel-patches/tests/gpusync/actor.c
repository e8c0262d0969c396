// SPDX-License-Identifier: GPL-2.0-only
#include "actor.h"

struct litmus_gpusync_config config;
int admission_cpu;

void configure(int m, int gpus, int tokens_per_gpu)
{
	config = gpu_config(NONE, m, gpus, tokens_per_gpu);
	config.cluster.affinity = 0;
}

int join(int id)
{
	config.member = id;
	return open_object(LITMUS_GPUSYNC_OBJ, 0, &config);
}

static void serve(struct actor *self, int deadline)
{
	struct rt_task params = periodic(LONG);
	char order;

	params.relative_deadline = deadline * LONG;
	params.release_policy = TASK_EARLY;
	params.cpu = admission_cpu;
	if (deadline != BEST_EFFORT)
		become(params);
	self->od = join(self->id);
	EXPECT(self->od >= 0);
	self->is_busy = false;
	while (TEMP_FAILURE_RETRY(read(self->orders[0], &order, 1)) == 1) {
		self->result = self->step.perform(self);
		self->is_busy = false;
	}
}

struct actor *start_actor(int deadline)
{
	static int count;
	struct actor *actor = shared_memory(sizeof(*actor));
	pid_t pid;

	actor->id = count++;
	actor->is_busy = true;
	EXPECT_EQ(pipe(actor->orders), 0);
	/* An orphan, so that the test does not wait for it: the test's process group is killed. */
	CHILD(pid) {
		CHILD(pid) {
			actor->pid = getpid();
			serve(actor, deadline);
		}
	}
	EXPECT_EQ(reap(pid), 0);
	finish(actor);
	return actor;
}

void begin(struct actor *actor, struct step step)
{
	EXPECT(!actor->is_busy);
	actor->step = step;
	actor->is_busy = true;
	EXPECT_EQ(write(actor->orders[1], "", 1), 1);
}

int finish(struct actor *actor)
{
	WAIT_UNTIL(!actor->is_busy);
	return actor->result;
}

int run(struct actor *actor, struct step step)
{
	begin(actor, step);
	return finish(actor);
}

bool is_blocked(const struct actor *actor)
{
	return sleeps_in_call(actor->pid, actor->step.number);
}

void block_in(struct actor *actor, struct step step)
{
	begin(actor, step);
	WAIT_UNTIL(is_blocked(actor) || !actor->is_busy);
	if (!actor->is_busy)
		FAIL("call %u did not wait, and gave %d", step.number, actor->result);
}

void kill_actor(struct actor *actor)
{
	EXPECT_EQ(kill(actor->pid, SIGKILL), 0);
	WAIT_UNTIL(strstr(read_file("/proc/%d/stat", actor->pid), ") Z "));
}

int make_call(struct actor *self)
{
	return call_with(self->step.number, &self->step.call);
}

struct step lock_step(unsigned int number, lt_t timeout, int lock_a, int lock_b)
{
	return (struct step){ make_call, number, .call.request = { timeout, { lock_a, lock_b } } };
}
