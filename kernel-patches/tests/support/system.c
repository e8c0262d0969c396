// SPDX-License-Identifier: GPL-2.0-only
#include "system.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "calls.h"

int life_limit_s = 60;

void fail(const char *file, int line, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	dprintf(STDOUT_FILENO, "# %s:%d: %s\n", file, line, text);
	_exit(1);
}

int result_of(long result)
{
	return result < 0 ? -errno : (int)result;
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

int64_t cpu_time(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void sleep_until(int64_t time)
{
	struct timespec until = { time / SECOND, time % SECOND };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

void burn(int64_t duration)
{
	int64_t end = cpu_time() + duration;

	while (cpu_time() < end) {
		/* QEMU runs plain instructions far faster than system calls. */
		for (volatile int i = 0; i < 1000; i++)
			;
	}
}

const char *read_file(const char *format, ...)
{
	static char text[4096];
	char path[128];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	int fd = open(path, O_RDONLY);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

	if (size < 0)
		FAIL("cannot read %s: %s", path, strerror(errno));
	close(fd);
	text[size] = 0;
	return text;
}

int write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0)
		return -errno;

	int result = result_of(write(fd, text, strlen(text)));

	close(fd);
	return result < 0 ? result : 0;
}

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	EXPECT(memory != MAP_FAILED);
	return memory;
}

int cpu_count(void)
{
	static int count;

	if (!count)
		count = sysconf(_SC_NPROCESSORS_CONF);
	return count;
}

int pin(pid_t tid, unsigned int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return result_of(sched_setaffinity(tid, sizeof(set), &set));
}

int use_deadline(uint64_t runtime, uint64_t period)
{
	/* struct sched_attr, which only recent versions of glibc declare */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attr = { sizeof(attr), SCHED_DEADLINE, 0, 0, 0, runtime, period, period };

	return result_of(syscall(SYS_sched_setattr, 0, &attr, 0));
}

pid_t spawn(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec limit = { .it_value.tv_sec = life_limit_s };
	timer_t timer;
	pid_t child = fork();

	EXPECT(child >= 0);
	if (child)
		return child;
	EXPECT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	EXPECT_EQ(timer_settime(timer, 0, &limit, NULL), 0);
	if (page)
		map_control_page();
	return 0;
}

int reap(pid_t child)
{
	int status;

	EXPECT_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

bool sleeps_in_call(pid_t tid, unsigned int number)
{
	unsigned int argument;
	int syscall;

	return sscanf(read_file("/proc/%d/syscall", tid), "%d %*x %x", &syscall, &argument) == 2 &&
	       syscall == SYS_ioctl && argument == number;
}

bool sleeps_in_syscall(pid_t tid, int number)
{
	int syscall;

	return sscanf(read_file("/proc/%d/syscall", tid), "%d", &syscall) == 1 && syscall == number;
}
