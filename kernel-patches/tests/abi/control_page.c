// SPDX-License-Identifier: GPL-2.0-only
/* Mapping the control page. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "test.h"

static int try_map(size_t length, int flags, off_t offset)
{
	void *address = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, ctrl_fd, offset);

	return address == MAP_FAILED ? -errno : 0;
}

TEST(the_control_page_is_one_private_page, CEDF)
{
	EXPECT_EQ(try_map(8192, MAP_PRIVATE, 0), -EINVAL);
	EXPECT_EQ(try_map(4096, MAP_PRIVATE, 4096), -EINVAL);
	EXPECT_EQ(try_map(4096, MAP_SHARED, 0), -EINVAL);
	EXPECT(mremap(page, 4096, 8192, MREMAP_MAYMOVE) == MAP_FAILED);
}

TEST(a_second_mapping_shows_the_same_page, CEDF)
{
	volatile struct control_page *first = page;

	first->ts_syscall_start = 42;
	map_control_page();
	EXPECT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
	EXPECT(page != first);
	EXPECT_EQ(page->ts_syscall_start, 42);
	become(periodic(LONG));
	EXPECT_EQ(first->job_index, 1);
	EXPECT_EQ(page->job_index, 1);
}

TEST(interrupts_are_counted_in_the_control_page, CEDF | TIMED)
{
	become(periodic(LONG));

	uint64_t before = page->irq_count;

	burn(20 * MS);
	EXPECT_BETWEEN(page->irq_count - before, 4, 10); /* five ticks */
}

static long page_faults(void)
{
	struct rusage usage;

	EXPECT_EQ(getrusage(RUSAGE_THREAD, &usage), 0);
	return usage.ru_minflt + usage.ru_majflt;
}

TEST(the_first_write_to_the_page_takes_no_fault, LINUX)
{
	EXPECT_EQ(munlockall(), 0);
	map_control_page();

	long before = page_faults();

	enter_np();
	EXPECT_EQ(page_faults(), before);
	leave_np();
}

TEST(nothing_parts_a_thread_from_its_page, CEDF)
{
	void *target = shared_memory(4096);
	pid_t child;

	EXPECT_EQ(result_of(mprotect(page, 4096, PROT_READ)), -EACCES);
	EXPECT_EQ(result_of(madvise(page, 4096, MADV_DONTNEED)), -EINVAL);
	EXPECT_EQ(result_of(madvise(page, 4096, MADV_DOFORK)), -EINVAL);
	page = mremap(page, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, target);
	EXPECT(page == target);
	CHILD(child)
		enter_np();
	reap_all();
	page->ts_syscall_start = 42;
	become(periodic(LONG));
	EXPECT_EQ(page->job_index, 1);
	EXPECT_EQ(page->sched.raw, 0);
	EXPECT_EQ(munmap(page, 4096), 0);
	map_control_page();
	EXPECT_EQ(page->ts_syscall_start, 42);
}

static void *run_two_jobs(void *unused)
{
	(void)unused;
	map_control_page();
	EXPECT_EQ(page->ts_syscall_start, 0);
	become(periodic(MS));
	EXPECT_EQ(complete_job(), 0);
	return page;
}

TEST(each_thread_has_its_own_page_whose_mapping_outlives_it, CEDF)
{
	const struct control_page *theirs;
	pthread_t thread;

	page->ts_syscall_start = 42;
	EXPECT_EQ(munlockall(), 0); /* or the whole of the thread's stack is faulted in */
	EXPECT_EQ(pthread_create(&thread, NULL, run_two_jobs, NULL), 0);
	EXPECT_EQ(pthread_join(thread, (void **)&theirs), 0);
	WAIT_UNTIL(real_time_tasks() == 0);
	EXPECT_EQ(theirs->job_index, 2);
	EXPECT_EQ(page->job_index, 0);
}
