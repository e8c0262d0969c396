/* SPDX-License-Identifier: GPL-2.0-only */
/* A test runs once under each of its plugins, in a fresh process with a control page. */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

#include "calls.h"
#include "system.h"

enum {
	LINUX = 1,
	GSN = 2,
	PSN = 4,
	CEDF = 8,
	EDF = GSN | PSN | CEDF,
	/* On one CPU that counts instructions. The others have four, and assert no times. */
	TIMED = 16,
};

/* What a release and a context switch may add to a time, under lockdep and KASAN. */
#define SLACK (500 * US)
/* A period whose first job outlasts any test. */
#define LONG (1000 * SECOND)
#define WILD_ADDRESS 0x123
#define WILD ((void *)WILD_ADDRESS)
#define CPU_3_ONLINE "/sys/devices/system/cpu/cpu3/online"

struct test {
	const char *name;
	int flags;
	void (*run)(void);
	struct test *next;
};

void add_test(struct test *test);

#define TEST(name, flags)                                         \
	static void name(void);                                   \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		static struct test test = { #name, flags, name }; \
		add_test(&test);                                  \
	}                                                         \
	static void name(void)

/* One of LINUX, GSN, PSN and CEDF. */
extern int plugin;

/* All processes of a test append to one text, which shows the order of their steps. */
void note(char step);
const char *notes(void);
bool noted(char step);

/* Parameters with the defaults of liblitmus, by which a task is sporadic. */
struct rt_task sporadic(lt_t cost, lt_t period);
/* Admits the caller, which then waits until @phase after the release and has this deadline. */
void await_release(lt_t phase, lt_t relative_deadline);
/* Releases that many waiters, and returns the time of the release. */
int64_t release_together(int waiters);
/* A call that this signal interrupts starts again after the handler. */
void handle_and_restart(int signal, void (*handler)(int));
/* Waits for all children, which must succeed. */
void reap_all(void);
/* Replaces the process by one that exits with its policy or, with @stay, sleeps. */
_Noreturn void exec_self(bool stay);
/* Replaces the process by one that runs only this test, with nothing set up. Its flags are 0. */
_Noreturn void exec_test(const char *name);

#endif /* TESTS_TEST_H */
