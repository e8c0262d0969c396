// SPDX-License-Identifier: MIT
#include <set>

#include "support.h"

namespace {

class Misuse : public testing::Test {
protected:
	// The task can still do a whole job's work, and the shared state is sound.
	void TearDown() override
	{
		EXPECT_STREQ(inspect_invariants(domain), nullptr);
		lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE);
		lgpu_token_release(task);
		ASSERT_OK(lgpu_job_wait(task));
		ASSERT_OK(lgpu_token_acquire(task));
		EXPECT_OK(lgpu_copy_in(task, buffer, bytes, sizeof(bytes)));
		EXPECT_OK(lgpu_token_release(task));
	}

	const Domain domain{ free_running({ .cards = 2 }) };
	const Task task{ domain.name(), due_in(1) };
	lgpu_buffer *buffer = task.buffer(sizeof(bytes));
	char bytes[16] = {};
};

TEST_F(Misuse, EverythingOnAnEngineNeedsAToken)
{
	lgpu_launch on;

	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_EQ(lock_execute(task), -LGPU_ENOTOKEN);
	EXPECT_STREQ(lgpu_last_error(), "lgpu_engine_lock: the task holds no token");
	EXPECT_EQ(lgpu_engine_get_launch(task, &on), -LGPU_ENOTOKEN);
	EXPECT_EQ(lgpu_execute_synthetic(task, 1), -LGPU_ENOTOKEN);
	EXPECT_EQ(lgpu_copy_in(task, buffer, bytes, 1), -LGPU_ENOTOKEN);
	EXPECT_EQ(lgpu_copy_out(task, bytes, buffer, 1), -LGPU_ENOTOKEN);
	EXPECT_EQ(lgpu_copy_from_previous(task, buffer, 0, 1), -LGPU_ENOTOKEN);
	EXPECT_EQ(lgpu_token_release(task), -LGPU_ENOTOKEN);
	EXPECT_EQ(inspect_task(domain, 0).owns[0], -1);
}

TEST_F(Misuse, ASecondTokenIsRefusedAndTheFirstIsKept)
{
	task.enter();
	const int gpu = task.info().gpu;

	EXPECT_EQ(lgpu_token_acquire(task), -LGPU_EHASTOKEN);
	EXPECT_EQ(task.info().gpu, gpu);
}

TEST_F(Misuse, ATokenCannotBeReleasedWhileAnEngineIsHeld)
{
	task.enter();
	ASSERT_OK(lock_execute(task));
	EXPECT_EQ(lgpu_token_release(task), -LGPU_EHASENGINE);
	EXPECT_GE(task.info().gpu, 0);
	EXPECT_GE(inspect_task(domain, 0).owns[0], 0);
}

TEST_F(Misuse, OneEngineIsHeldAtATime)
{
	task.enter();
	EXPECT_EQ(unlock_execute(task), -LGPU_ENOENGINE);
	EXPECT_EQ(lgpu_engine_lock(task, static_cast<lgpu_engine>(3)), -EINVAL);
	ASSERT_OK(lock_execute(task));
	EXPECT_EQ(lock_execute(task), -LGPU_EHASENGINE);
	EXPECT_EQ(lgpu_engine_lock(task, LGPU_ENGINE_COPY_IN), -LGPU_EHASENGINE);
	EXPECT_EQ(lgpu_copy_in(task, buffer, bytes, 1), -LGPU_EHASENGINE);
	EXPECT_EQ(lgpu_engine_unlock(task, LGPU_ENGINE_COPY_IN), -LGPU_ENOENGINE);
	EXPECT_OK(lgpu_execute_synthetic(task, 1));
	EXPECT_GE(inspect_task(domain, 0).owns[0], 0);
}

TEST_F(Misuse, AJobCannotEndWithAToken)
{
	task.enter();
	EXPECT_EQ(lgpu_job_wait(task), -LGPU_EHASTOKEN);
	EXPECT_EQ(lgpu_job_finish(task), -LGPU_EHASTOKEN);
	EXPECT_EQ(status_of(domain, 0).jobs, 0U);
}

TEST_F(Misuse, ATokenNeedsAJob)
{
	EXPECT_EQ(lgpu_token_acquire(task), -LGPU_ENOJOB);
	EXPECT_EQ(lgpu_job_finish(task), -LGPU_ENOJOB);
	EXPECT_EQ(lgpu_job_wait_until(task, 1), -EINVAL);
}

TEST_F(Misuse, NothingIsAllocatedAfterTheFirstRelease)
{
	lgpu_buffer *another = nullptr;
	void *memory = nullptr;

	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_EQ(lgpu_buffer_create(task, &another, 1, 0), -LGPU_ERELEASED);
	EXPECT_EQ(lgpu_host_alloc(task, &memory, 1), -LGPU_ERELEASED);
	EXPECT_EQ(lgpu_task_warm_up(task, nullptr, nullptr), -LGPU_ERELEASED);
}

TEST_F(Misuse, ACopyMustFitItsBuffer)
{
	task.enter();
	EXPECT_EQ(lgpu_copy_in(task, buffer, bytes, 17), -ERANGE);
	EXPECT_EQ(lgpu_copy_out_at(task, bytes, buffer, 16, 1), -ERANGE);
	EXPECT_EQ(lgpu_copy_in_at(task, buffer, SIZE_MAX, bytes, 2), -ERANGE);
	EXPECT_EQ(lgpu_copy_in(task, nullptr, bytes, 1), -EINVAL);
	EXPECT_EQ(lgpu_copy_in(task, buffer, nullptr, 1), -EINVAL);
}

TEST_F(Misuse, OnlyATaskWithOneGpuMayBringItsStream)
{
	EXPECT_EQ(lgpu_task_use_stream(task, nullptr), -LGPU_ENOTPINNED);
}

TEST_F(Misuse, AHandleWorksOnItsOwnThreadOnly)
{
	lgpu_task *another = nullptr;

	EXPECT_EQ(std::async(std::launch::async, [this] { return lgpu_job_wait(task); }).get(),
		  -LGPU_ETHREAD);
	EXPECT_EQ(lgpu_job_wait(nullptr), -LGPU_ETHREAD);
	EXPECT_EQ(lgpu_task_start(&another, &best_effort), -EALREADY);
}

TEST(Errors, EachHasItsOwnNameAndMeaning)
{
	std::set<std::string> texts;

	for (int error = LGPU_ENOTOKEN; error <= LGPU_EOVERRUN; error++) {
		EXPECT_TRUE(texts.insert(lgpu_error_name(-error)).second);
		EXPECT_TRUE(texts.insert(lgpu_strerror(-error)).second);
	}
	EXPECT_STREQ(lgpu_error_name(-LGPU_EHASENGINE), "LGPU_EHASENGINE");
	EXPECT_STREQ(lgpu_error_name(-ETIMEDOUT), "ETIMEDOUT");
	EXPECT_STREQ(lgpu_error_name(LGPU_EOVERRUN + 1), "unknown");
}

TEST(TaskParameters, EachFaultIsNamed)
{
	const Domain domain(free_running());
	const std::pair<lgpu_task_params, const char *> cases[] = {
		{ {}, "needs a period" },
		{ { .period_ns = 1, .release = LGPU_BEST_EFFORT }, "has no period" },
		{ { .period_ns = UINT64_MAX }, "nine years" },
		{ { .period_ns = 1, .jitter_ns = 1 }, "only a sporadic" },
		{ { .period_ns = 1, .nice = 1 }, "best-effort tasks only" },
		{ { .period_ns = 1, .cluster = LGPU_PIN(1) }, "cluster 1" },
		{ { .period_ns = 1, .gpu = LGPU_PIN(1) }, "GPU 1" },
		{ { .period_ns = 1, .reserved = { 1 } }, "reserved" },
	};

	for (auto [params, cause] : cases) {
		lgpu_task *task = nullptr;

		params.domain = domain.name();
		EXPECT_LT(lgpu_task_start(&task, &params), 0);
		EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, lgpu_last_error());
	}
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_NONE);
}

} // namespace
