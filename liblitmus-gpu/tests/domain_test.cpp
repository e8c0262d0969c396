// SPDX-License-Identifier: MIT
#include <filesystem>
#include <fstream>

#include <fcntl.h>
#include <grp.h>
#include <sched.h>

#include "support.h"

namespace fs = std::filesystem;

namespace {

fs::path file_of(const std::string &name)
{
	return "/dev/shm/rtgpu." + name;
}

int try_create(lgpu_domain_params params)
{
	const std::string name = unique_name();
	lgpu_domain *domain = nullptr;

	params = free_running(params);
	params.name = params.name ? params.name : name.c_str();
	const int result = lgpu_domain_create(&domain, &params);

	lgpu_domain_close(domain);
	return result;
}

int try_open(const char *name)
{
	lgpu_domain *domain = nullptr;
	const int result = lgpu_domain_open(&domain, name);

	lgpu_domain_close(domain);
	return result;
}

TEST(Domains, TheFileIsPrivateAndGoesWithItsLastMember)
{
	const std::string name = unique_name();
	{
		const Domain domain(free_running({ .name = name.c_str() }));

		EXPECT_EQ(fs::status(file_of(name)).permissions(),
			  fs::perms::owner_read | fs::perms::owner_write);
		EXPECT_EQ(try_create({ .name = name.c_str() }), -EEXIST);
		EXPECT_EQ(Child([&] {
				  EXPECT_OK(try_open(name.c_str()));
				  EXPECT_EQ(try_create({ .name = name.c_str() }), -EEXIST);
			  }).wait(),
			  0);
		EXPECT_TRUE(fs::exists(file_of(name)));
	}
	EXPECT_FALSE(fs::exists(file_of(name)));
	EXPECT_EQ(try_open(name.c_str()), -ENOENT);
}

TEST(Domains, APrivateOneHasNoFileAndOnlyItsProcessCanJoin)
{
	const std::string name = unique_name();
	const Domain domain(free_running({ .name = name.c_str(), .flags = LGPU_DOMAIN_PRIVATE }));

	EXPECT_FALSE(fs::exists(file_of(name)));
	EXPECT_OK(try_open(name.c_str()));
	EXPECT_EQ(Child([&] { EXPECT_EQ(try_open(name.c_str()), -ENOENT); }).wait(), 0);
}

TEST(Domains, OneWhoseMembersAllDiedIsReplaced)
{
	const std::string name = unique_name();
	Child creator([&] {
		const Domain domain(free_running({ .name = name.c_str(), .cards = 3 }));

		pause();
	});

	ASSERT_TRUE(eventually([&] { return fs::exists(file_of(name)); }));
	creator.kill();
	EXPECT_EQ(Domain(free_running({ .name = name.c_str() })).info().gpus, 1U);
}

TEST(Domains, TasksWithoutOneMeetInTheUsersDefault)
{
	EXPECT_EQ(Child([] {
			  unsetenv("LGPU_DOMAIN");
			  setenv("LGPU_DEVICE", "emulated", 1);
			  const Task first(nullptr, due_in(1));
			  const int other_id = std::async(std::launch::async, [] {
						       return Task(nullptr, due_in(1)).info().id;
					       }).get();

			  EXPECT_NE(first.info().id, other_id);
			  EXPECT_OK(lgpu_job_wait(first));
		  }).wait(),
		  0);
}

TEST(Domains, ANameCannotLeaveItsFolderOrFollowALink)
{
	const Domain real(free_running());
	const std::string link = unique_name();

	for (const char *name : { "", "../x", "a/b", "a b" })
		EXPECT_EQ(try_create({ .name = name }), -EINVAL) << name;
	fs::create_symlink(file_of(real.name()), file_of(link));
	EXPECT_EQ(try_open(link.c_str()), -ELOOP);
	fs::remove(file_of(link));
}

TEST(Domains, ADamagedOneIsAnErrorAndNoCrash)
{
	for (const off_t offset : { 0, 8 }) { // the magic number and the version
		const Domain domain(free_running());

		EXPECT_EQ(Child([&] {
				  const int fd = open(file_of(domain.name()).c_str(), O_WRONLY);

				  ASSERT_EQ(pwrite(fd, "\x7f", 1, offset), 1);
				  close(fd);
				  EXPECT_EQ(try_open(domain.name()), -LGPU_EDOMAIN);
			  }).wait(),
			  0);
	}
}

TEST(Domains, AnotherUserJoinsOnlyThroughTheOwnersGroup)
{
	if (geteuid() || !getgrgid(65534))
		GTEST_SKIP() << "becoming another user needs root";
	const Domain closed(free_running());
	const Domain shared(free_running({ .group = getgrgid(65534)->gr_name }));

	EXPECT_EQ(Child([&] {
			  ASSERT_EQ(setgid(65534) + setuid(65534), 0);
			  EXPECT_EQ(try_open(closed.name()), -EACCES);
			  EXPECT_OK(try_open(shared.name()));
		  }).wait(),
		  0);
}

TEST(Domains, AJoinFromAnotherPidNamespaceIsRefused)
{
	constexpr int cannot = 77;
	const Domain domain(free_running());
	const int status =
		Child([&] {
			if (unshare(CLONE_NEWPID))
				_exit(cannot);
			EXPECT_EQ(Child([&] { EXPECT_EQ(try_open(domain.name()), -EXDEV); }).wait(),
				  0);
		}).wait();

	if (status == cannot)
		GTEST_SKIP() << "a PID namespace cannot be made here";
	EXPECT_EQ(status, 0);
}

TEST(Domains, WhatIsPastALimitIsRefusedByName)
{
	const uint32_t twice[] = { 0, 0 };
	const uint8_t far_from_itself[] = { 1 };
	const std::pair<lgpu_domain_params, const char *> cases[] = {
		{ { .max_tasks = LGPU_MAX_TASKS + 1 }, "number of tasks is 1025" },
		{ { .cards = 13, .partitions = 5 }, "number of GPUs is 65" },
		{ { .cpu_count = LGPU_MAX_CPUS + 1 }, "number of CPUs is 257" },
		{ { .cpus = twice, .cpu_count = 2 }, "CPU 0" },
		{ { .cpu_count = 1, .cluster_size = 2 }, "cluster_size" },
		{ { .distances = far_from_itself }, "distances[0][0]" },
		{ { .copy_engines = 3 }, "copy_engines" },
		{ { .trace_events = 3 }, "power of two" },
		{ { .flags = LGPU_DOMAIN_NO_CPU_PRIORITIES, .backend = LGPU_BACKEND_LITMUS },
		  "always enforces" },
		{ { .group = "no-such-group" }, "no group" },
	};

	for (const auto &[params, cause] : cases) {
		EXPECT_LT(try_create(params), 0) << cause;
		EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, lgpu_last_error());
	}
}

TEST(Domains, TheLargestOneWorks)
{
	const Domain domain(free_running({ .max_tasks = LGPU_MAX_TASKS,
					   .cards = LGPU_MAX_GPUS,
					   .tokens_per_gpu = LGPU_TOKENS_UNLIMITED }));
	const Task task(domain.name(), due_in(1));

	task.enter();
	EXPECT_OK(lgpu_execute_synthetic(task, 1));
}

TEST(Domains, AFullOneRefusesUntilAPlaceIsLeft)
{
	const Domain domain(free_running({ .max_tasks = 1 }));
	{
		const Actor first(domain, due_in(1));

		EXPECT_THROW(Task(domain.name(), due_in(1)), std::runtime_error);
		EXPECT_PRED_FORMAT2(testing::IsSubstring, "is full", lgpu_last_error());
	}
	Task(domain.name(), due_in(1)).enter();
	EXPECT_EQ(status_of(domain, 0).jobs, 1U);
}

} // namespace
