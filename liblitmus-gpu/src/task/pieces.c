// SPDX-License-Identifier: MIT
/* Copies between buffers. */
#include "task/task.h"

#define MAX_EXTENTS 128

/* Copies that go back to back, under one lock request and before one fence. */
struct batch {
	struct lgpu_task *task;
	enum lgpu_direction direction;
	size_t setup_bytes;
	size_t bytes;
	unsigned int count;
	struct extent extents[MAX_EXTENTS];
};

static int check_end(const struct lgpu_task *task, const struct lgpu_buffer *buffer, size_t offset,
		     size_t size, unsigned int gpu, bool on_host)
{
	int err = check_range_on(task, buffer, offset, size, gpu);

	if (!err && !(buffer->flags & LGPU_BUFFER_HPIN) == on_host)
		return fail(EINVAL, "that end of the copy must be %s memory",
			    on_host ? "pinned" : "device");
	return err;
}

static char *address_of(const struct lgpu_buffer *buffer, unsigned int gpu)
{
	return buffer->flags & LGPU_BUFFER_HPIN ? buffer->regions->host : buffer->address[gpu];
}

static struct extent extent_of(const struct lgpu_piece *piece, unsigned int to_gpu,
			       unsigned int from_gpu)
{
	return (struct extent){ address_of(piece->to, to_gpu) + piece->to_offset,
				address_of(piece->from, from_gpu) + piece->from_offset,
				piece->size };
}

static int flush(struct batch *batch)
{
	bool inbound = batch->direction == LGPU_IN;
	const struct work work = { inbound ? WORK_COPY_IN : WORK_COPY_OUT, batch->task->token.gpu,
				   .size = batch->bytes, .extents = batch->extents,
				   .extent_count = batch->count };

	batch->bytes = batch->count = 0;
	if (work.extent_count > 1)
		return run_work(batch->task, &work,
				inbound ? LGPU_WORK_COPY_IN : LGPU_WORK_COPY_OUT);
	return work.extent_count ? copy_by_dma(batch->task, batch->direction, *work.extents) : 0;
}

/* A batch takes no longer than a chunk, which has one set-up too. A longer extent stays alone. */
static int add(struct batch *batch, struct extent extent)
{
	size_t charge = batch->bytes + extent.size + batch->count * batch->setup_bytes;
	int err = 0;

	if (batch->count == MAX_EXTENTS || charge > batch->task->platform->info.chunk_bytes)
		err = flush(batch);
	batch->extents[batch->count++] = extent;
	batch->bytes += extent.size;
	return err;
}

/* By buffer and not by address: the driver refuses a copy that spans two allocations. */
static bool continues(const struct lgpu_piece *piece, const struct lgpu_piece *before)
{
	return piece->to == before->to && piece->to_offset == before->to_offset + before->size &&
	       piece->from == before->from &&
	       piece->from_offset == before->from_offset + before->size;
}

int lgpu_copy_pieces(lgpu_task *task, enum lgpu_direction direction,
		     const struct lgpu_piece *pieces, size_t count)
{
	int err = check_token(task);
	struct batch batch; /* its extents are not worth clearing */
	unsigned int gpu;

	err = err ?: require((unsigned int)direction <= LGPU_OUT && (pieces || !count), EINVAL);
	if (err)
		return err;
	gpu = task->token.gpu;
	for (size_t i = 0; i < count; i++) {
		const struct lgpu_piece *piece = &pieces[i];

		err = check_end(task, piece->to, piece->to_offset, piece->size, gpu,
				direction == LGPU_OUT);
		if (!err)
			err = check_end(task, piece->from, piece->from_offset, piece->size, gpu,
					direction == LGPU_IN);
		if (err)
			return fail(-err, "piece %zu: %s", i, lgpu_last_error());
	}

	batch.task = task;
	batch.direction = direction;
	batch.setup_bytes = task->ops->setup_bytes(task->platform);
	batch.bytes = batch.count = 0;
	for (size_t i = 0; i < count && !err;) {
		struct lgpu_piece joined = pieces[i++];

		while (i < count && continues(&pieces[i], &joined))
			joined.size += pieces[i++].size;
		if (joined.size)
			err = add(&batch, extent_of(&joined, gpu, gpu));
	}
	return err ?: flush(&batch);
}

static bool overlaps(const struct lgpu_piece *piece)
{
	return piece->to == piece->from && piece->to_offset < piece->from_offset + piece->size &&
	       piece->from_offset < piece->to_offset + piece->size;
}

int lgpu_copy_across(lgpu_task *task, const struct lgpu_piece *piece, int from_gpu)
{
	int err = check_token(task) ?: require(piece, EINVAL);
	unsigned int from = (unsigned int)from_gpu, to;

	err = err ?: require(task->held_engine == NO_ENGINE, LGPU_EHASENGINE);
	if (err)
		return err;
	if (from >= LGPU_MAX_GPUS || !(task->reach & bit(from)))
		return fail(LGPU_ENOGPU,
			    "the task does not reach GPU %d: that is in another cluster, or the "
			    "task lacks LGPU_TASK_REACHES_CLUSTER",
			    from_gpu);
	to = task->token.gpu;
	err = check_end(task, piece->to, piece->to_offset, piece->size, to, false);
	err = err ?: check_end(task, piece->from, piece->from_offset, piece->size, from, false);
	if (!err && from == to && overlaps(piece))
		return fail(EINVAL, "the two ends of the copy overlap");
	return err ?: migrate_extent(task, from, extent_of(piece, to, from));
}

int lgpu_copy_on_gpu(lgpu_task *task, void *to, const void *from, size_t size)
{
	uintptr_t gap =
		to < from ? (uintptr_t)from - (uintptr_t)to : (uintptr_t)to - (uintptr_t)from;
	int err = check_token(task);

	if (err || !size)
		return err;
	if (!to || !from || gap < size)
		return fail(EINVAL, "an end of the copy is NULL, or the two overlap");
	return migrate_extent(task, task->token.gpu, (struct extent){ to, from, size });
}
