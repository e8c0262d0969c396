// SPDX-License-Identifier: MIT
// What a lease's holder learns about the other tasks.
#include <litmus_gpu_lease.h>

#include "support.h"

namespace {

int start_lease(lgpu_task **task, const Domain &domain)
{
	lgpu_task_params params = best_effort;

	params.domain = domain.name();
	check(lgpu_lease_start(task, &params));
	return lgpu_task_ready(*task) ?: lgpu_lease_begin_job(*task, 0);
}

lgpu_outlook look(lgpu_task *task)
{
	lgpu_outlook outlook;

	lgpu_lease_look(task, LGPU_ENGINE_EXECUTE, LGPU_FOREVER, &outlook);
	return outlook;
}

TEST(Lease, AJobCountsAsWaitingOnlyWhileItWaits)
{
	const Domain domain(free_running({ .tokens_per_gpu = 2 }));
	Actor first(domain, due_in(1)), second(domain, due_in(2));
	lgpu_task *task = nullptr;

	ASSERT_OK(start_lease(&task, domain));
	EXPECT_OK(lgpu_lease_lock(task, LGPU_ENGINE_EXECUTE));
	EXPECT_OK(first.run(lgpu_token_acquire));
	EXPECT_FALSE(look(task).real_time_waits);

	auto engine = first.block_in(lock_execute);

	EXPECT_TRUE(eventually([&] { return look(task).real_time_waits; }));
	EXPECT_OK(lgpu_lease_lock(task, LGPU_ENGINE_COPY_IN));
	EXPECT_OK(engine.get());
	EXPECT_FALSE(look(task).real_time_waits);

	auto token = second.block_in(lgpu_token_acquire);

	EXPECT_TRUE(eventually([&] { return look(task).real_time_waits; }));
	EXPECT_OK(lgpu_task_stop(task));
	EXPECT_OK(token.get());
}

TEST(Lease, NoPostIsNotOneThatWasDueAsTheMachineBooted)
{
	const Domain domain(free_running());
	const Actor silent(domain, { .period_ns = 16 * lgpu_now_ns() + 3600 * second });
	lgpu_task *task = nullptr;

	ASSERT_OK(start_lease(&task, domain));
	EXPECT_TRUE(look(task).has_unannounced);
	EXPECT_EQ(look(task).due_ns, LGPU_FOREVER);
	EXPECT_OK(lgpu_task_stop(task));
}

} // namespace
