// SPDX-License-Identifier: MIT
#include <algorithm>

#include "support.h"

namespace {

std::vector<int> distances_from(const Domain &domain, unsigned int gpu)
{
	const uint8_t *row = lgpu_domain_get_gpu(domain, gpu)->distances;

	return { row, row + domain.info().gpus };
}

TEST(Topology, WithNothingToProbeCardsFormABinaryTree)
{
	const Domain domain(free_running({ .cards = 8 }));

	EXPECT_EQ(distances_from(domain, 5), (std::vector{ 3, 3, 3, 3, 1, 0, 2, 2 }));
	EXPECT_EQ(lgpu_domain_get_gpu(domain, 8), nullptr);
}

TEST(Topology, GivenDistancesStand)
{
	const uint8_t given[] = { 0, 3, 2, 0 };
	const Domain domain(free_running({ .distances = given, .cards = 2 }));

	EXPECT_EQ(distances_from(domain, 0), (std::vector{ 0, 3 }));
	EXPECT_EQ(distances_from(domain, 1), (std::vector{ 2, 0 }));
}

TEST(Topology, PartitionsShareTheirCardsCopyEnginesOnly)
{
	const Domain domain(free_running({ .cards = 2, .partitions = 2 }));
	const auto shared = [&](unsigned int a, unsigned int b) {
		std::vector<bool> same(3);

		for (int engine = 0; engine < 3; engine++)
			same[engine] = lgpu_domain_get_gpu(domain, a)->engines[engine] ==
				       lgpu_domain_get_gpu(domain, b)->engines[engine];
		return same;
	};

	EXPECT_EQ(shared(2, 3), (std::vector{ false, true, true }));
	EXPECT_EQ(shared(1, 2), (std::vector{ false, false, false }));
	EXPECT_EQ(domain.info().tokens_per_gpu, 3U);
}

class TwoClusters : public testing::Test {
protected:
	void SetUp() override
	{
		if (usable_cpus() < 2)
			GTEST_SKIP() << "two clusters need two CPUs";
	}
};

TEST_F(TwoClusters, TasksKeepToTheirClustersCpusAndGpus)
{
	const Domain domain(free_running({ .cpu_count = 2, .cluster_size = 1, .cards = 4 }));
	Actor first(domain, due_in(1)), second_one(domain, due_in(1));
	int cluster = 0;

	for (Actor *actor : { &first, &second_one }) {
		ASSERT_OK(actor->run(lgpu_token_acquire));
		EXPECT_EQ(actor->gpu() / 2, cluster);
		EXPECT_EQ(actor->run([](lgpu_task *) {
			return usable_cpus() == 1 ? sched_getcpu() : -1;
		}),
			  static_cast<int>(domain.info().cpus[cluster++]));
	}
}

TEST_F(TwoClusters, GpuTasksGoOnlyWhereThereIsACard)
{
	const Domain domain(free_running({ .cpu_count = 2, .cluster_size = 1 }));
	const Actor first(domain, due_in(1));
	lgpu_task_params cpu_only = due_in(1);

	EXPECT_EQ(Task(domain.name(), due_in(1)).info().cluster, 0);
	cpu_only.flags = LGPU_TASK_NO_GPU;
	const Task task(domain.name(), cpu_only);

	EXPECT_EQ(task.info().cluster, 1);
	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_EQ(lgpu_token_acquire(task), -LGPU_ENOGPU);
	EXPECT_OK(lgpu_job_wait(task));
}

} // namespace
