// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

#define ENTRY(error, meaning) [(error)-LGPU_ENOTOKEN] = { #error, meaning }

static const struct named_error {
	const char *name;
	const char *meaning;
} errors[] = {
	ENTRY(LGPU_ENOTOKEN, "the task holds no token"),
	ENTRY(LGPU_EHASTOKEN, "the task holds a token, and must release it first"),
	ENTRY(LGPU_EHASENGINE, "the task holds an engine, and must unlock it first"),
	ENTRY(LGPU_ENOENGINE, "the task does not hold that engine"),
	ENTRY(LGPU_ENOJOB, "the task is not inside a job: call lgpu_job_wait() first"),
	ENTRY(LGPU_ERELEASED, "set-up belongs before the task's first lgpu_job_wait()"),
	ENTRY(LGPU_ENOGPU, "the task has no such GPU"),
	ENTRY(LGPU_ENOTPINNED, "the task is not pinned to one GPU"),
	ENTRY(LGPU_ETHREAD, "the handle is not the calling thread's task"),
	ENTRY(LGPU_EDEVICE, "the device failed"),
	ENTRY(LGPU_EDOMAIN, "the domain is damaged, or of another version"),
	ENTRY(LGPU_ENOMAPPING, "the memory is not mapped to the host"),
	ENTRY(LGPU_EOVERRUN, "the job has exceeded its budget"),
};

static _Thread_local char last_error[2 * LGPU_TEXT_SIZE];

static const struct named_error *find(int error)
{
	unsigned long index = (unsigned long)(labs(error) - LGPU_ENOTOKEN);

	return index < ARRAY_SIZE(errors) ? &errors[index] : NULL;
}

const char *lgpu_error_name(int error)
{
	const char *name = find(error) ? find(error)->name : strerrorname_np((int)labs(error));

	return name ? name : "unknown";
}

const char *lgpu_strerror(int error)
{
	const char *text = find(error) ? find(error)->meaning : strerrordesc_np((int)labs(error));

	return text ? text : "unknown error";
}

const char *lgpu_last_error(void)
{
	return last_error;
}

void explain(const char *format, ...)
{
	char text[sizeof(last_error)]; /* an argument may be the previous explanation */
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(last_error, text, sizeof(text));
}

int fail_errno(const char *format, ...)
{
	int error = errno ? errno : EIO;
	char what[LGPU_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	return fail(error, "%s: %s", what, lgpu_strerror(error));
}
