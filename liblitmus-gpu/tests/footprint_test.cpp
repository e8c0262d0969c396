// SPDX-License-Identifier: MIT
// What a task takes from the system: calls, allocations and memory.
#include <fstream>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "support.h"

extern "C" {
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *memory);
}

namespace {

std::atomic<long> heap_calls;

// From here on, any system call of this thread but an exit or a clock read kills the process. The
// clock is read without one, unless the machine's clock source rules that out. The litmus
// backend's locks are in the kernel, so it may make ioctls too.
void forbid_system_calls(const Task &task)
{
	const bool in_kernel = task.info().backend == LGPU_BACKEND_LITMUS;
	const uint32_t also_allowed = in_kernel ? SYS_ioctl : SYS_exit_group;
	sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, also_allowed, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const sock_fprog program = { std::size(rules), rules };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		_exit(77);
}

size_t resident_bytes()
{
	size_t size = 0, resident = 0;

	std::ifstream("/proc/self/statm") >> size >> resident;
	return resident * sysconf(_SC_PAGESIZE);
}

void do_jobs(const Task &task, lgpu_buffer *buffer, int jobs)
{
	char bytes[100] = {};

	for (int job = 0; job < jobs; job++) {
		task.enter();
		check(lgpu_copy_in(task, buffer, bytes, sizeof(bytes)));
		check(lgpu_execute_synthetic(task, 1));
		check(lgpu_copy_out(task, bytes, buffer, sizeof(bytes)));
		check(lgpu_token_release(task));
	}
}

TEST(Footprint, AnUncontendedEngineLockMakesNoSystemCallEvenWhenTraced)
{
	const Domain domain(free_running());
	const auto status_after = [&](const std::function<void()> &extra) {
		return Child([&] {
			       const Task task(domain.name(), due_in(1));

			       task.enter();
			       forbid_system_calls(task);
			       const int result = lock_execute(task) | unlock_execute(task);

			       extra();
			       _exit(result != 0);
		       })
			.wait();
	};
	const Recording recording(domain);
	const int status = status_after([] {});

	if (status == 77)
		GTEST_SKIP() << "seccomp filters are refused here";
	EXPECT_EQ(status, 0);
	EXPECT_EQ(status_after([] { sched_yield(); }), 128 + SIGSYS);
}

TEST(Footprint, AfterTheFirstReleaseTheHeapIsLeftAlone)
{
	const Domain domain(free_running({ .cards = 2 }));
	const Recording recording(domain);
	const long at_start = heap_calls;
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(100, LGPU_BUFFER_STATE);
	const long at_release = heap_calls;

	do_jobs(task, buffer, 100);
	EXPECT_EQ(heap_calls, at_release);
	EXPECT_GT(at_release, at_start);
}

TEST(Footprint, ATracedTaskTakesUnder8MiB)
{
	const size_t before = resident_bytes();
	const Domain domain(free_running());
	const Recording recording(domain);
	const Task task(domain.name(), due_in(1));

	do_jobs(task, task.buffer(100), 3000);
	EXPECT_LT(resident_bytes() - before, 8 * MiB);
}

} // namespace

extern "C" void *malloc(size_t size)
{
	heap_calls++;
	return __libc_malloc(size);
}

extern "C" void *calloc(size_t nmemb, size_t size)
{
	heap_calls++;
	return __libc_calloc(nmemb, size);
}

extern "C" void free(void *ptr)
{
	heap_calls++;
	__libc_free(ptr);
}
