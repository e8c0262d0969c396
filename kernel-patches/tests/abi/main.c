// SPDX-License-Identifier: GPL-2.0-only
/* abi-tests [--timed] [PLUGIN | WORD of their names] runs those tests, and prints TAP. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "test.h"

static const char *const plugin_names[] = { "Linux", "GSN-EDF", "PSN-EDF", "C-EDF" };
static struct test *tests, **last_test = &tests;
static struct {
	atomic_int length;
	char text[256];
} * steps;

int plugin;

void add_test(struct test *test)
{
	*last_test = test;
	last_test = &test->next;
}

void note(char step)
{
	int index = steps->length++;

	EXPECT(index + 1 < ARRAY_SIZE(steps->text));
	__atomic_store_n(&steps->text[index], step, __ATOMIC_SEQ_CST);
}

const char *notes(void)
{
	return steps->text;
}

bool noted(char step)
{
	return memchr(steps->text, step, steps->length);
}

struct rt_task sporadic(lt_t cost, lt_t period)
{
	return (struct rt_task){ .exec_cost = cost,
				 .period = period,
				 .priority = LITMUS_LOWEST_PRIORITY,
				 .cls = RT_CLASS_SOFT };
}

void await_release(lt_t phase, lt_t relative_deadline)
{
	struct rt_task params = periodic(LONG);

	params.exec_cost = 1;
	params.phase = phase;
	params.relative_deadline = relative_deadline;
	become(params);
	EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
}

int64_t release_together(int waiters)
{
	WAIT_UNTIL(release_waiters() == waiters);

	int64_t start = now() + 20 * MS;

	EXPECT_EQ(release_at(start), waiters);
	return start;
}

void handle_and_restart(int signal, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };

	EXPECT_EQ(sigaction(signal, &action, NULL), 0);
}

void reap_all(void)
{
	int status;

	while (wait(&status) > 0)
		EXPECT_EQ(status, 0);
}

static _Noreturn void exec_with(const char *mode, const char *name)
{
	execl("/proc/self/exe", "abi-tests", mode, name, NULL);
	FAIL("exec: %s", strerror(errno));
}

void exec_self(bool stay)
{
	exec_with(stay ? "--stay" : "--policy", NULL);
}

void exec_test(const char *name)
{
	exec_with("--exec", name);
}

static int run_after_exec(const char *name)
{
	for (const struct test *test = tests; test; test = test->next) {
		if (strcmp(test->name, name) == 0) {
			test->run();
			return 0;
		}
	}
	FAIL("there is no test %s", name);
}

static bool passes(const struct test *test)
{
	pid_t child;

	memset(steps, 0, sizeof(*steps));
	CHILD(child) {
		setpgid(0, 0);
		EXPECT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
		map_control_page();
		EXPECT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
		test->run();
		reap_all();
	}

	int status = reap(child);

	if (status < 0)
		printf("# ended by signal %d after the steps '%s'\n", -status, notes());
	kill(-child, SIGKILL);
	while (wait(NULL) > 0)
		;
	return status == 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	bool timed = strcmp(mode, "--timed") == 0;
	const char *word = argc > 1 + timed ? argv[1 + timed] : "";
	int count = 0, failures = 0;

	if (strcmp(mode, "--policy") == 0)
		return sched_getscheduler(0);
	if (strcmp(mode, "--stay") == 0)
		return sleep(life_limit_s);
	if (strcmp(mode, "--exec") == 0 && argc > 2)
		return run_after_exec(argv[2]);
	if (cpu_count() != (timed ? 1 : 4))
		FAIL("run this through scripts/vm.sh: with --icount for --timed, else on 4 CPUs");
	setvbuf(stdout, NULL, _IONBF, 0);
	umask(0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	/* Under counted instructions, a wait for the host's files would take any time. */
	EXPECT_EQ(mlockall(MCL_CURRENT), 0);
	steps = shared_memory(sizeof(*steps));

	for (int index = 0; index < ARRAY_SIZE(plugin_names); index++) {
		plugin = 1 << index;
		for (const struct test *test = tests; test; test = test->next) {
			if (!(test->flags & plugin) || !(test->flags & TIMED) == timed ||
			    !(strstr(test->name, word) || strcmp(plugin_names[index], word) == 0))
				continue;
			use_plugin(plugin_names[index], NULL);

			bool ok = passes(test);

			printf("%s %d - %s: %s\n", ok ? "ok" : "not ok", ++count,
			       plugin_names[index], test->name);
			failures += !ok;
		}
	}
	use_plugin("Linux", NULL);
	printf("1..%d\n", count);
	return failures || !count;
}
