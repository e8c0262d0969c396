// SPDX-License-Identifier: MIT
/* Which method a buffer's copies take. */
#include "task/task.h"

const char *lgpu_method_name(enum lgpu_method method)
{
	static const char *const names[LGPU_METHODS] = { "auto",   "dma",   "iorw",
							 "memwnd", "block", "block4" };

	return (unsigned int)method < LGPU_METHODS ? names[method] : NULL;
}

static int check_method(const struct lgpu_buffer *buffer, enum lgpu_method method)
{
	if (buffer->flags & LGPU_BUFFER_HPIN && method != LGPU_METHOD_AUTO &&
	    method != LGPU_METHOD_IORW)
		return fail(EINVAL, "an Hpin buffer is host memory: only iorw copies it, not %s",
			    lgpu_method_name(method));
	if (method == LGPU_METHOD_IORW && !buffer->regions)
		return fail(LGPU_ENOMAPPING, "iorw needs a buffer made with LGPU_BUFFER_MAPPED");
	return 0;
}

int lgpu_buffer_set_method(lgpu_task *task, lgpu_buffer *buffer, enum lgpu_direction direction,
			   enum lgpu_method method)
{
	int err = check_gpu(task) ?: check_buffer(task, buffer);

	if (err)
		return err;
	if ((unsigned int)direction > LGPU_OUT || !lgpu_method_name(method))
		return fail(EINVAL, "there is no direction %d or no method %d", direction, method);
	err = check_method(buffer, method);
	if (!err && method == LGPU_METHOD_MEMWND && !task->window)
		err = lgpu_buffer_create(task, &task->window, WINDOW_BYTES, LGPU_BUFFER_MAPPED);
	if (!err)
		buffer->methods[direction] = method;
	return err;
}

/* Never a method of the execution engine, where a copy would wait for whole kernels. */
enum lgpu_method lgpu_buffer_get_method(const lgpu_buffer *buffer, enum lgpu_direction direction,
					size_t size)
{
	const struct lgpu_task *task = buffer->task;
	enum lgpu_method method = buffer->methods[direction != LGPU_IN];

	if (method != LGPU_METHOD_AUTO)
		return method;
	if (buffer->flags & LGPU_BUFFER_HPIN)
		return LGPU_METHOD_IORW;
	return buffer->regions && transfer_table_prefers_iorw(&task->platform->transfers,
							      direction != LGPU_IN, size) ?
		       LGPU_METHOD_IORW :
		       LGPU_METHOD_DMA;
}
