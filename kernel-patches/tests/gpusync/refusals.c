// SPDX-License-Identifier: GPL-2.0-only
/* Each value that a caller can get wrong. A refused call changes nothing, and is logged. */
#include <sys/mman.h>

#include "actor.h"

#define EXPECT_BAD_CONFIG(change)            \
	do {                                 \
		configure(4, 2, 1);          \
		config.change;               \
		EXPECT_EQ(join(0), -EINVAL); \
	} while (0)

TEST(a_configuration_out_of_range_is_refused, CEDF)
{
	EXPECT_EQ(open_object(LITMUS_GPUSYNC_OBJ, 0, WILD), -EFAULT);
	EXPECT_BAD_CONFIG(reserved = 1);
	EXPECT_BAD_CONFIG(pinned_gpu = 2);
	EXPECT_BAD_CONFIG(cluster.max_members = 0);
	EXPECT_BAD_CONFIG(cluster.max_members = 1025);
	EXPECT_BAD_CONFIG(cluster.cpus = 0);
	EXPECT_BAD_CONFIG(cluster.cpus = 5);
	EXPECT_BAD_CONFIG(cluster.gpus = 0);
	EXPECT_BAD_CONFIG(cluster.gpus = 65);
	EXPECT_BAD_CONFIG(cluster.tokens_per_gpu = 0);
	EXPECT_BAD_CONFIG(cluster.tokens_per_gpu = 1025);
	EXPECT_BAD_CONFIG(cluster.affinity = 2);
	EXPECT_BAD_CONFIG(cluster.engine_order = 2);
	EXPECT_BAD_CONFIG(cluster.two_locks = 2);
	EXPECT_BAD_CONFIG(cluster.engine_depth = 0);
	EXPECT_BAD_CONFIG(cluster.predictor = 2);
	EXPECT_BAD_CONFIG(cluster.gain_a_permille = UINT32_MAX);
	EXPECT_BAD_CONFIG(cluster.gain_b_permille = 0);
	EXPECT_BAD_CONFIG(cluster.outlier_ns = UINT64_MAX);
	EXPECT_BAD_CONFIG(cluster.engines[1].outbound = 192);
	EXPECT_BAD_CONFIG(cluster.engines[1].execution = INBOUND_0);
	EXPECT_BAD_CONFIG(cluster.distance[0][1] = 4);
	EXPECT_BAD_CONFIG(cluster.distance[1][1] = 1);

	configure(4, 2, 1);
	EXPECT_EQ(join(config.cluster.max_members), -EINVAL);
	EXPECT(join(0) >= 0);
}

TEST(the_largest_configuration_works, CEDF)
{
	configure(4, LITMUS_GPUSYNC_MAX_GPUS, 1024);
	config.cluster.max_members = 1024;
	config.cluster.max_queued = config.cluster.engine_depth = UINT32_MAX;
	config.cluster.engine_order = config.cluster.predictor = 1;
	config.pinned_gpu = LITMUS_GPUSYNC_MAX_GPUS - 1;
	EXPECT(join(1023) >= 0);
	EXPECT_EQ(acquire_token(NULL), 0);
	EXPECT_EQ(lock_engines(191, NONE), 0);
}

TEST(joining_needs_the_same_configuration_a_writable_file_and_no_other_object, CEDF)
{
	configure(4, 2, 1);
	start_actor(10);

	union litmus_syscall_args args = { .od_open = { open(SHARED_FILE, O_RDONLY),
							LITMUS_GPUSYNC_OBJ, 0, &config } };

	config.member = 1;
	EXPECT_EQ(call_with(LRT_od_open, &args), -EACCES);
	config.cluster.tokens_per_gpu++;
	EXPECT_EQ(join(1), -EINVAL);
	config.cluster.tokens_per_gpu--;
	EXPECT(join(1) >= 0);
	EXPECT_EQ(open_object(LITMUS_GPUSYNC_OBJ, 1, &config), -EALREADY);
	EXPECT_EQ(open_object(LITMUS_GPUSYNC_OBJ + 1, 0, &config), -EINVAL);
}

TEST(a_call_out_of_turn_is_refused, CEDF)
{
	configure(4, 2, 1);
	EXPECT_EQ(acquire_token(NULL), -ENOTCONN);
	EXPECT(join(NONE) >= 0);
	EXPECT_EQ(acquire_token(NULL), -ENOTCONN);
	EXPECT(join(0) >= 0);
	EXPECT_EQ(release_token(), -ENOLCK);
	EXPECT_EQ(lock_engines(EXECUTION_0, NONE), -ENOLCK);

	EXPECT_EQ(acquire_token(NULL), 0);
	EXPECT_EQ(acquire_token(NULL), -EDEADLK);
	EXPECT_EQ(unlock_engines(EXECUTION_0, NONE), -ENOLCK);
	EXPECT_EQ(lock_engines(EXECUTION_1, NONE), -EINVAL);
	EXPECT_EQ(lock_engines(NONE - 1, NONE), -EINVAL);
	EXPECT_EQ(lock_engines(NONE, NONE), -EINVAL);
	EXPECT_EQ(lock_engines(INBOUND_0, INBOUND_0), -EINVAL);
	EXPECT_EQ(lock_engines(INBOUND_0, OUTBOUND_0), -EINVAL);

	EXPECT_EQ(lock_engines(EXECUTION_0, NONE), 0);
	EXPECT_EQ(lock_engines(INBOUND_0, NONE), -EINVAL);
	EXPECT_EQ(unlock_engines(NONE, NONE), -ENOLCK);
	EXPECT_EQ(unlock_engines(EXECUTION_0, EXECUTION_0), -EINVAL);
	EXPECT_EQ(unlock_engines(EXECUTION_0, INBOUND_0), -ENOLCK);
	EXPECT_EQ(release_token(), -EDEADLK);
	EXPECT_EQ(unlock_engines(EXECUTION_0, NONE), 0);
	EXPECT_EQ(release_token(), 0);
}

TEST(a_bad_argument_is_refused_before_anything_is_granted, CEDF)
{
	struct litmus_gpusync_call flagged = { .request.flags = LITMUS_GPUSYNC_UNUSED };
	void *read_only = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	configure(4, 1, 1);
	EXPECT(join(0) >= 0);
	for (int number = LRT_gpusync_token_acquire; number <= LRT_gpusync_peek; number++)
		EXPECT_EQ(call_with(number, WILD), -EFAULT);
	EXPECT_EQ(call_with(LRT_gpusync_token_acquire, read_only), -EFAULT);
	EXPECT_EQ(call_with(LRT_gpusync_token_acquire, &flagged), -EINVAL);
	EXPECT_EQ(gpu_call(LRT_gpusync_token_acquire, 0, 1, 0, NULL), -EINVAL);
	EXPECT_EQ(gpu_call(LRT_gpusync_token_release, 1, 0, 0, NULL), -EINVAL);
	EXPECT_EQ(release_token(), -ENOLCK);
	EXPECT_EQ(call_with(LRT_gpusync_get_priority, &(struct litmus_gpusync_priority){ -1 }),
		  -ESRCH);
}

TEST(only_a_real_time_task_names_its_next_release_and_within_range, CEDF)
{
	configure(4, 1, 1);
	struct actor *task = start_actor(10), *batch = start_actor(BEST_EFFORT);
	struct litmus_gpusync_priority priority = { task->pid };
	lt_t release = now() + LONG;

	EXPECT_EQ(run(batch, NEXT_JOB(release)), -EINVAL);
	RUN(task, NEXT_JOB(release));
	EXPECT_EQ(run(task, NEXT_JOB(UINT64_MAX)), -EINVAL);
	EXPECT_EQ(call_with(LRT_gpusync_get_priority, &priority), 0);
	EXPECT_EQ(priority.deadline_ns, release + 10 * LONG);
}

TEST(a_snapshot_needs_a_descriptor_room_and_the_capability, CEDF)
{
	configure(4, 1, 1);
	struct litmus_gpusync_snapshot snapshot = { join(NONE), 0, WILD_ADDRESS };
	int size = call_with(LRT_gpusync_snapshot, &snapshot);

	EXPECT(size > 0);
	snapshot.size = size;
	EXPECT_EQ(call_with(LRT_gpusync_snapshot, &snapshot), -EFAULT);
	snapshot.buffer = (uintptr_t)shared_memory(size);
	EXPECT_EQ(call_with(LRT_gpusync_snapshot, &snapshot), size);
	EXPECT_EQ(call_with(LRT_gpusync_snapshot, &(struct litmus_gpusync_snapshot){ UINT32_MAX }),
		  -EINVAL);
	EXPECT_EQ(setuid(NOBODY), 0);
	EXPECT_EQ(call_with(LRT_gpusync_snapshot, &snapshot), -EPERM);
}

TEST(a_refusal_is_logged_with_its_cause_but_not_without_limit, CEDF)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK), lines = 0;
	char line[1024];
	ssize_t size;

	EXPECT(log >= 0 && lseek(log, 0, SEEK_END) == 0);
	configure(4, 1, 1);
	EXPECT(join(0) >= 0);
	for (int i = 0; i < 100; i++)
		EXPECT_EQ(call_with(LRT_gpusync_helper_add,
				    &(struct litmus_gpusync_helper){ getppid(), 7 }),
			  -EINVAL);
	while ((size = read(log, line, sizeof(line) - 1)) > 0) {
		line[size] = 0;
		lines += !!strstr(line, "a helper's GPU 7 does not exist");
	}
	EXPECT_BETWEEN(lines, 1, 50);
}
