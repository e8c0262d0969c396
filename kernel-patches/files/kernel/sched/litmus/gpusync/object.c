// SPDX-License-Identifier: GPL-2.0-only
/* Making an object, joining it, and leaving it. */
#include <linux/fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "../gpusync_hooks.h"
#include "host.h"

/* The core's configuration is taken from user space as it is, and checked by the core. */
#define assert_same_place(abi_field, core_field)                                \
	static_assert(offsetof(struct litmus_gpusync_cluster, abi_field) ==     \
			      offsetof(struct gpusync_config, core_field) &&    \
		      sizeof_field(struct litmus_gpusync_cluster, abi_field) == \
			      sizeof_field(struct gpusync_config, core_field))

assert_same_place(max_members, params.max_tasks);
assert_same_place(cpus, params.cpus);
assert_same_place(gpus, params.gpus);
assert_same_place(tokens_per_gpu, params.tokens_per_gpu);
assert_same_place(max_queued, params.max_queued);
assert_same_place(affinity, params.affinity);
assert_same_place(engine_order, params.engine_order);
assert_same_place(two_locks, params.two_locks);
assert_same_place(engine_depth, params.engine_depth);
assert_same_place(predictor, params.predictor);
assert_same_place(gain_a_permille, params.gain_a_permille);
assert_same_place(gain_b_permille, params.gain_b_permille);
assert_same_place(outlier_ns, params.outlier_ns);
assert_same_place(engines, engines);
assert_same_place(distance, distance);
static_assert(sizeof(struct litmus_gpusync_cluster) == sizeof(struct gpusync_config));
static_assert(LITMUS_GPUSYNC_NONE == GPUSYNC_NONE);
static_assert(LITMUS_GPUSYNC_OBJ == LITMUS_FIRST_GPUSYNC_TYPE);
static_assert((int)LITMUS_EV_GPUSYNC_JOIN == (int)LITMUS_EV_GPUSYNC);

static struct litmus_gpusync_config *read_config(const void __user *from)
{
	struct litmus_gpusync_config *config = memdup_user(from, sizeof(*config));

	if (config == ERR_PTR(-EFAULT))
		return litmus_refuse(config, "the GPUSync configuration cannot be read");
	return config;
}

static struct litmus_object *make_object(const struct gpusync_config *config)
{
	int result = gpusync_config_check(config);
	struct gpusync_object *object;

	if (result)
		return litmus_refuse(ERR_PTR(-EINVAL), "%s", gpusync_strerror(result));
	if (config->params.cpus > nr_cpu_ids)
		return litmus_refuse(ERR_PTR(-EINVAL), "a cluster cannot have %u CPUs",
				     config->params.cpus);

	object = kvzalloc(struct_size(object, members, config->params.max_tasks),
			  GFP_KERNEL_ACCOUNT);
	if (!object)
		return ERR_PTR(-ENOMEM);
	object->state_bytes = gpusync_state_bytes(config);
	object->state = kvzalloc(object->state_bytes, GFP_KERNEL_ACCOUNT);
	if (!object->state) {
		kvfree(object);
		return ERR_PTR(-ENOMEM);
	}
	raw_spin_lock_init(&object->lock);
	seqcount_raw_spinlock_init(&object->steps, &object->lock);
	INIT_LIST_HEAD(&object->waiters);
	object->cluster = NO_CLUSTER;
	object->config = *config;
	/* Neither can fail: the configuration is sound, and the block was measured for it. */
	gpusync_init(object->state, object->state_bytes, config);
	gpusync_attach(&object->core, object->state, object->state_bytes, NULL);
	return &object->base;
}

static struct litmus_object *gpusync_create(void __user *user_config)
{
	struct litmus_gpusync_config *config __free(kfree) = read_config(user_config);

	return IS_ERR(config) ? ERR_CAST(config) : make_object((void *)&config->cluster);
}

static void gpusync_destroy(struct litmus_object *base)
{
	struct gpusync_object *object = object_of(base);

	kvfree(object->state);
	kvfree(object);
}

static void note_join(struct gpusync_member *member)
{
	const struct gpusync_params *params = &member->object->core.state->params;

	gpusync_note(member, LITMUS_EV_GPUSYNC_JOIN, member->id,
		     (u64)params->cpus << 32 | params->max_queued);
	gpusync_note(member, LITMUS_EV_GPUSYNC_CONFIG,
		     (u64)params->gpus << 32 | params->tokens_per_gpu,
		     params->engine_depth << 8 | params->engine_order << 1 | params->two_locks);
}

static int join(struct litmus_od *od, u16 id, u16 pinned_gpu)
{
	struct gpusync_thread *thread = gpusync_thread_get(current);
	struct gpusync_object *object = object_of(od->object);
	struct gpusync_member *member;
	int result;

	if (!thread)
		return -ENOMEM;
	member = &thread->member;
	if (member->object)
		return litmus_refuse(-EALREADY,
				     "a thread is a member of one GPUSync object at most");

	gpusync_begin_step(object);
	result = gpusync_task_add(&object->core, id, U64_MAX, pinned_gpu);
	if (!result) {
		member->od = od;
		member->id = id;
		member->source = id;
		member->pinned_gpu = pinned_gpu;
		member->paused = GPUSYNC_NO_WAIT;
		member->traced = (struct gpusync_traced){
			.token = GPUSYNC_NO_TOKEN,
			.locks = { GPUSYNC_NONE, GPUSYNC_NONE },
			.donee = GPUSYNC_NONE,
		};
		object->members[id] = member;
		WRITE_ONCE(member->object, object);
		litmus_set_rank(current, id);
		note_join(member);
	}
	gpusync_end_step(object);
	if (result)
		return litmus_refuse(result == GPUSYNC_ERR_TASK_EXISTS ? -EBUSY : -EINVAL,
				     "cannot be member %u: %s", id, gpusync_strerror(result));
	return 0;
}

/* Members can hold each other up and lend each other priorities, so the file's mode picks them. */
static int gpusync_open(struct litmus_od *od, struct file *file, void __user *user_config)
{
	struct litmus_gpusync_config *config __free(kfree) = read_config(user_config);
	struct gpusync_object *object = object_of(od->object);

	if (IS_ERR(config))
		return PTR_ERR(config);
	if (!(file->f_mode & FMODE_WRITE))
		return litmus_refuse(-EACCES,
				     "a GPUSync object needs a file that is open for writing");
	if (config->reserved)
		return litmus_refuse(-EINVAL, "the configuration's reserved field is not 0");
	if (memcmp(&config->cluster, &object->config, sizeof(object->config)) != 0)
		return litmus_refuse(-EINVAL, "the GPUSync object has another configuration");
	return config->member == GPUSYNC_NONE ? 0 : join(od, config->member, config->pinned_gpu);
}

/* For the current task's own @member, which gives up all that it holds. */
void gpusync_leave(struct gpusync_member *member)
{
	struct gpusync_object *object = member->object;

	gpusync_helpers_remove_all(member);

	gpusync_begin_step(object);
	gpusync_give_up_all(member);
	gpusync_settle(member, NULL, 0);
	gpusync_note(member, LITMUS_EV_GPUSYNC_LEAVE, 0, 0);
	gpusync_task_remove(&object->core, member->id);
	object->members[member->id] = NULL;
	member->od = NULL;
	litmus_set_rank(current, LITMUS_NO_RANK);
	WRITE_ONCE(member->object, NULL);
	gpusync_end_step(object);
}

/* The caller's member, if it joined through @od. */
static struct gpusync_member *member_of(const struct litmus_od *od)
{
	struct gpusync_member *member = gpusync_current_member();

	return member && member->od == od ? member : NULL;
}

static void gpusync_close(struct litmus_od *od)
{
	if (member_of(od))
		gpusync_leave(member_of(od));
}

static int check_descriptor(const struct litmus_od *od)
{
	if (!member_of(od))
		return litmus_refuse(-ENOTCONN, "the descriptor is not a member's");
	return gpusync_check_paused(member_of(od), false);
}

/* To liblitmus's litmus_lock() and litmus_unlock(), the object is its token lock. */
static int gpusync_od_lock(struct litmus_od *od)
{
	struct litmus_gpusync_call call = { .request.timeout_ns = LITMUS_GPUSYNC_FOREVER };

	return check_descriptor(od) ?: gpusync_acquire(member_of(od), &call);
}

static int gpusync_od_unlock(struct litmus_od *od)
{
	struct litmus_gpusync_call call = {};

	return check_descriptor(od) ?: gpusync_release(member_of(od), &call);
}

static const struct litmus_object_ops gpusync_ops = {
	.create = gpusync_create,
	.destroy = gpusync_destroy,
	.open = gpusync_open,
	.close = gpusync_close,
	.lock = gpusync_od_lock,
	.unlock = gpusync_od_unlock,
};

const struct litmus_object_ops *gpusync_object_ops(u32 type)
{
	return type == LITMUS_GPUSYNC_OBJ ? &gpusync_ops : NULL;
}
