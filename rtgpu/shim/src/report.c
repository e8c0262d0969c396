// SPDX-License-Identifier: MIT
/* Counts, and all that the shim writes. It keeps no descriptor, and none of the program's stdio. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim.h"

#define RUN_FAILED 3

static const struct {
	const char *key, *words;
} labels[COUNTERS] = {
	[COUNT_JOBS] = { "jobs", "jobs" },
	[COUNT_LATE] = { "late", "late" },
	[COUNT_KERNELS] = { "kernels", "kernels" },
	[COUNT_GRAPHS] = { "graphs", "graph launches" },
	[COUNT_FILLS] = { "fills", "fills" },
	[COUNT_COPIES] = { "copies", "copies" },
	[COUNT_CHUNKS] = { "chunks", "chunks" },
	[COUNT_CAPTURED] = { "captured", "calls captured" },
	[COUNT_SET_UP] = { "set_up", "calls before the first marker" },
	[MISSED_CONTEXT] = { "other_context", "calls in another context or on another GPU" },
	[MISSED_WAITING] = { "behind_wait", "calls on a stream that waits for something unseen" },
	[MISSED_STALLED] = { "stalled", "holds given up at --hold-limit" },
	[MISSED_UNCUT] = { "uncut", "copies that could not be cut into chunks" },
	[MISSED_CALL] = { "unsupported", "calls of a kind that is not covered" },
	[MISSED_NEWER] = { "newer", "entry points of a newer driver" },
};

static _Atomic unsigned long long counts[COUNTERS];
static char joined_name[LGPU_NAME_SIZE];
static bool has_reported;

struct line {
	char text[1024];
	size_t length;
};

__attribute__((format(printf, 2, 0))) static void add_list(struct line *line, const char *format,
							   va_list values)
{
	size_t room = sizeof(line->text) - line->length;
	int length = vsnprintf(line->text + line->length, room, format, values);

	line->length += length < 0 ? 0 : min_u64((size_t)length, room - 1);
}

__attribute__((format(printf, 2, 3))) static void add(struct line *line, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	add_list(line, format, values);
	va_end(values);
}

/* In one write, so that the lines of several processes stay whole. Names stay text. */
static bool put(struct line *line, int fd)
{
	for (size_t i = 0; i < line->length; i++)
		if ((unsigned char)line->text[i] < ' ' || line->text[i] == '\177')
			line->text[i] = '?';
	line->text[line->length] = '\n';
	return write(fd, line->text, line->length + 1) > 0;
}

void die(const char *format, ...)
{
	struct line line = { 0 };
	va_list values;

	add(&line, "rtgpu: ");
	va_start(values, format);
	add_list(&line, format, values);
	va_end(values);
	put(&line, STDERR_FILENO);
	_exit(RUN_FAILED);
}

void report_to(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	struct line line = { 0 }, complaint = { 0 };
	va_list values;

	va_start(values, format);
	add_list(&line, format, values);
	va_end(values);
	if (fd < 0 || !put(&line, fd)) {
		add(&complaint, "rtgpu: cannot write %s: %s", path, strerror(errno));
		put(&complaint, STDERR_FILENO);
	}
	if (fd >= 0)
		close(fd);
}

HOT void count(enum counter counter)
{
	atomic_fetch_add_explicit(&counts[counter], 1, memory_order_relaxed);
}

void count_missed(enum counter counter, const char *symbol)
{
	struct line line;

	if (atomic_fetch_add(&counts[counter], 1))
		return;
	line.length = 0;
	add(&line, "rtgpu: not arbitrated: %s", labels[counter].words);
	if (symbol)
		add(&line, ", first %s", symbol);
	put(&line, STDERR_FILENO);
}

/* False if they are all zero. */
static bool add_counts(struct line *line, enum counter first, enum counter end)
{
	size_t length = line->length;

	for (enum counter counter = first; counter < end; counter++)
		if (counts[counter])
			add(line, "%s %s: %llu", line->length > length ? "," : "",
			    labels[counter].words, counts[counter]);
	return line->length > length;
}

void report_as(const char *name)
{
	strncpy(joined_name, name, sizeof(joined_name) - 1);
}

void report_counts(void)
{
	const char *task_name = *joined_name ? joined_name : settings.task.name;
	struct line done = { 0 }, missed = { 0 }, unmarked = { 0 }, json = { 0 };
	bool has_done, has_missed;

	if (has_reported)
		return;
	has_reported = true;
	add(&done, "rtgpu: task %s:", task_name);
	has_done = add_counts(&done, COUNT_JOBS, MISSED_CONTEXT);
	if (has_done && !settings.is_quiet)
		put(&done, STDERR_FILENO);
	add(&missed, "rtgpu: task %s: not arbitrated:", task_name);
	has_missed = add_counts(&missed, MISSED_CONTEXT, COUNTERS);
	if (has_missed)
		put(&missed, STDERR_FILENO);
	add(&unmarked, "rtgpu: not arbitrated: all its work, as no job began at a marker");
	if (counts[COUNT_SET_UP] && !counts[COUNT_JOBS])
		put(&unmarked, STDERR_FILENO);
	if (!settings.report || !(has_done || has_missed))
		return;
	for (enum counter counter = 0; counter < COUNTERS; counter++)
		add(&json, ", \"%s\": %llu", labels[counter].key, counts[counter]);
	report_to(settings.report, "{\"pid\": %d%s}", getpid(), json.text);
}

void report_reset(void)
{
	has_reported = false;
	for (enum counter counter = 0; counter < COUNTERS; counter++)
		counts[counter] = 0;
}
