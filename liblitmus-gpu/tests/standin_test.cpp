// SPDX-License-Identifier: MIT
// The cuda device on several cards, against the stand-in driver.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "standin.h"
#include "transfer_checks.h"

namespace fs = std::filesystem;

namespace {

class SeveralCards : public testing::Test {
protected:
	void SetUp() override
	{
		setenv("LGPU_CUDA_DRIVER", STANDIN, 1);
		setenv("LGPU_VULKAN_LOADER", STANDIN, 1);
		setenv("LGPU_SYSFS", sysfs.c_str(), 1);
	}

	void TearDown() override
	{
		const standin::Log log = standin::take_log();

		EXPECT_EQ(log.complaints, std::vector<std::string>{});
		EXPECT_EQ(log.live_objects, 0);
		standin::observe_copies({});
		fs::remove_all(sysfs);
	}

	static lgpu_domain_params cuda(lgpu_domain_params params = {})
	{
		params.device = LGPU_DEVICE_CUDA;
		params.cards = params.cards ? params.cards : standin::cards;
		return params;
	}

	// The pairs (from, to) that twenty migrating tasks copy between.
	static std::set<std::pair<int, int>> routes(const lgpu_domain_params &params)
	{
		std::set<std::pair<int, int>> used;

		EXPECT_GT(count_migrations(count_in_migrating_state(cuda(params), 20, 20)), 20U);
		const standin::Log log = standin::take_log();

		EXPECT_EQ(log.complaints, std::vector<std::string>{});
		for (const standin::Copy &copy : log.copies) {
			EXPECT_LE(copy.bytes, 4 * KiB);
			if (copy.from != standin::host && copy.to != standin::host)
				used.emplace(copy.from, copy.to);
		}
		return used;
	}

	void plug_in(int card, const std::string &route, int node) const
	{
		const std::string address = "0000:a" + std::to_string(card) + ":00.0";
		const fs::path folder = sysfs / "devices" / route / address;

		fs::create_directories(folder);
		fs::create_directories(sysfs / "bus/pci/devices");
		fs::create_directory_symlink(folder, sysfs / "bus/pci/devices" / address);
		std::ofstream(folder / "numa_node") << node << '\n';
	}

	const fs::path sysfs = fs::temp_directory_path() / unique_name();
};

TEST_F(SeveralCards, PeersCopyDirectlyAndOthersThroughTheHost)
{
	for (const uint64_t spin_ns : { 1 * ms, LGPU_SPIN_OFF }) {
		const auto used = routes({ .spin_ns = spin_ns });

		EXPECT_FALSE(used.empty());
		for (const auto &[from, to] : used)
			EXPECT_TRUE(standin::are_peers(from, to));
	}
}

TEST_F(SeveralCards, HostMigrationMakesNoPeerCopy)
{
	EXPECT_TRUE(routes({ .migration = LGPU_MIGRATE_HOST }).empty());
}

TEST_F(SeveralCards, TheBaselinesAndDeeperLocksMigrateToo)
{
	EXPECT_FALSE(routes({ .arbitration = LGPU_TOKENS_ONLY }).empty());
	EXPECT_FALSE(routes({ .engine_depth = 2 }).empty());
}

TEST_F(SeveralCards, APeerCopyHoldsBothEnginesUntilItHasFinished)
{
	const Domain domain(free_running(
		cuda({ .cpu_count = 1, .cards = 2, .tokens_per_gpu = 1, .chunk_bytes = 64 })));
	Actor blocker(domain, { .period_ns = 9000 * second, .gpu = LGPU_PIN(0) });
	const Task task(domain.name(), due_in(1));
	const std::set<int> both = {
		static_cast<int>(lgpu_domain_get_gpu(domain, 0)->engines[LGPU_ENGINE_COPY_OUT]),
		static_cast<int>(lgpu_domain_get_gpu(domain, 1)->engines[LGPU_ENGINE_COPY_IN])
	};
	std::vector<size_t> sizes;

	task.buffer(100, LGPU_BUFFER_STATE);
	task.enter();
	ASSERT_EQ(task.info().gpu, 0);
	ASSERT_OK(lgpu_token_release(task));
	ASSERT_OK(blocker.run(lgpu_token_acquire));
	standin::observe_copies([&](const standin::Copy &copy) {
		const inspected_task mover = inspect_task(domain, task.info().id);

		EXPECT_EQ(std::set(mover.owns, mover.owns + 2), both);
		EXPECT_EQ(std::pair(copy.from, copy.to), std::pair(0, 1));
		sizes.push_back(copy.bytes);
	});
	ASSERT_OK(lgpu_token_acquire(task));
	EXPECT_EQ(sizes, (std::vector<size_t>{ 64, 64, 36, 36 }));
}

TEST_F(SeveralCards, TwentyTasksNeedNoMoreStreamsThanThereAreEngines)
{
	count_in_migrating_state(cuda(), 20, 2);
	EXPECT_EQ(standin::take_log().streams_created, 3 * standin::cards);
}

TEST_F(SeveralCards, AFaultIsReportedWithItsCauseAndFreesTheEngine)
{
	const Domain domain(free_running(cuda()));
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(1);

	task.enter();
	standin::set_faulty(true);
	EXPECT_EQ(lgpu_copy_in(task, buffer, "", 1), -LGPU_EDEVICE);
	standin::set_faulty(false);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "a stand-in failure", lgpu_last_error());
	EXPECT_OK(lgpu_token_release(task));
}

TEST_F(SeveralCards, AFaultInAnyWorkLeavesNoEngineLockedAndTheTokenGoesWithTheTask)
{
	const Actor::Step kernel = [](lgpu_task *task) { return lgpu_execute_synthetic(task, 1); };
	const Actor::Step by_hand = [](lgpu_task *task) {
		lgpu_launch on;

		EXPECT_OK(lock_execute(task));
		EXPECT_OK(lgpu_engine_get_launch(task, &on));
		return unlock_execute(task);
	};
	lgpu_buffer *buffer = nullptr;
	const Actor::Step copy = [&](lgpu_task *task) {
		return lgpu_copy_in(task, buffer, "0123456789a", 12);
	};

	for (const uint32_t flags : { 0, int{ LGPU_DOMAIN_PIPELINE } }) {
		const Domain domain(free_running(cuda(
			{ .flags = flags, .cards = 1, .tokens_per_gpu = 1, .chunk_bytes = 4 })));
		Actor waiter(domain, due_in(1));
		auto victim = std::make_unique<Actor>(domain, due_in(2), [&](lgpu_task *task) {
			return lgpu_buffer_create(task, &buffer, 12, 0);
		});

		ASSERT_OK(victim->run(lgpu_token_acquire));
		std::future<int> granted = waiter.block_in(lgpu_token_acquire);

		standin::set_faulty(true);
		for (const Actor::Step &work : { kernel, by_hand, copy }) {
			EXPECT_EQ(victim->run(work), -LGPU_EDEVICE);
			EXPECT_EQ(victim->inspect().owns[0], -1);
		}
		victim.reset();
		standin::set_faulty(false);
		EXPECT_OK(granted.get());
		EXPECT_OK(waiter.run(kernel));
		EXPECT_STREQ(inspect_invariants(domain), nullptr);
	}
}

TEST_F(SeveralCards, ExhaustedMemoryIsReportedWithTheSizeAndLeavesTheTaskWhole)
{
	const Domain domain(free_running(cuda()));
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = nullptr;

	EXPECT_EQ(lgpu_buffer_create(task, &buffer, standin::card_bytes + 1, 0), -ENOMEM);
	EXPECT_STREQ(lgpu_last_error(), "GPU 0 has no room for a buffer of 1073741825 bytes: "
					"cuMemAlloc_v2: out of memory (CUDA error 2)");
	buffer = task.buffer(2);
	task.enter();
	EXPECT_OK(lgpu_copy_in(task, buffer, "a", 2));
}

TEST_F(SeveralCards, TheDriversOwnThreadRanksNoLowerThanASleepingTokenHolder)
{
	const Domain domain(free_running(cuda()));
	Actor actor(domain, due_in(1));

	if (!domain.info().cpu_priorities_enforced)
		GTEST_SKIP() << domain.info().why_unenforced;
	if (domain.info().backend == LGPU_BACKEND_POSIX) {
		EXPECT_GT(rank_of_thread(standin::event_thread()), actor.rank());
	}
	ASSERT_OK(actor.run(lgpu_token_acquire));
	EXPECT_TRUE(eventually(
		[&] { return rank_of_thread(standin::event_thread()) >= actor.rank(); }));
}

TEST_F(SeveralCards, WhatTheHostLacksIsRefusedWithTheCause)
{
	EXPECT_THROW(Domain(cuda({ .cards = 5 })), std::runtime_error);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "this host has 4", lgpu_last_error());
	EXPECT_THROW(Domain(cuda({ .partitions = 2 })), std::runtime_error);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "green contexts", lgpu_last_error());
}

TEST_F(SeveralCards, EveryMethodCarriesEverySizeAndAlignment)
{
	for (const unsigned int scheme : { 0U, LGPU_BUFFER_HPIN, LGPU_BUFFER_MAPPED })
		for (const uint32_t flags : { 0, int{ LGPU_DOMAIN_PIPELINE } })
			expect_copies_intact(
				cuda({ .flags = flags, .cards = 1, .chunk_bytes = 4 * KiB }),
				scheme, { 1, 2, 15, 64, 191, 4096, 9001 });
}

TEST_F(SeveralCards, ThreadBlocksCopyInTheNumberAskedFor)
{
	const Domain domain(free_running(cuda({ .cards = 1 })));
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(64, LGPU_BUFFER_MAPPED);
	unsigned char *host = task.pinned(64);
	std::vector<std::pair<int, unsigned int>> seen;

	set_methods(task, buffer, LGPU_METHOD_MEMWND, LGPU_METHOD_MEMWND);
	task.enter();
	for (const lgpu_method method : explicit_methods) {
		set_methods(task, buffer, method, method);
		ASSERT_OK(lgpu_copy_out(task, host, buffer, 64));
	}
	for (const standin::Copy &copy : standin::take_log().copies)
		seen.emplace_back(copy.to, copy.blocks);
	// IORW asks nothing of the driver, and the window is the card's own memory.
	EXPECT_EQ(seen, (decltype(seen){ { standin::host, 0 },
					 { 0, 16 },
					 { standin::host, 1 },
					 { standin::host, 4 } }));
}

TEST_F(SeveralCards, AnotherProcessMapsAPinnedOrAMappedBuffer)
{
	for (const unsigned int scheme : { LGPU_BUFFER_HPIN, LGPU_BUFFER_DMAPH })
		expect_another_process_to_share(cuda({ .cards = 1 }), scheme);
}

TEST_F(SeveralCards, WhereDeviceMemoryCannotBeMappedNothingElseIsGiven)
{
	const Domain domain(free_running(cuda()));
	const auto create = [&](unsigned int gpu, size_t size) {
		const Task task(domain.name(), { .period_ns = 1 * second, .gpu = gpu });
		lgpu_buffer *buffer = nullptr;

		return lgpu_buffer_create(task, &buffer, size, LGPU_BUFFER_DMAP);
	};

	EXPECT_OK(create(LGPU_PIN(0), 1));
	EXPECT_EQ(create(LGPU_PIN(0), standin::mappable_bytes + 1), -ENOMEM);
	EXPECT_EQ(create(0, 1), -LGPU_ENOMAPPING);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "host-visible", lgpu_last_error());
	setenv("LGPU_VULKAN_LOADER", (sysfs / "absent.so").c_str(), 1);
	EXPECT_EQ(create(LGPU_PIN(0), 1), -LGPU_ENOMAPPING);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "install libvulkan1", lgpu_last_error());
}

TEST_F(SeveralCards, APipelineKeepsTwoChunksQueuedAndNeverThree)
{
	for (const uint32_t order : { LGPU_ORDER_FIFO, LGPU_ORDER_PRIORITY })
		expect_rival_copies_intact(cuda({ .flags = LGPU_DOMAIN_PIPELINE,
						  .cards = 1,
						  .engine_order = order,
						  .chunk_bytes = 32 * KiB,
						  .spin_ns = LGPU_SPIN_OFF }),
					   256 * KiB, 20);
	const size_t most_queued = standin::take_log().most_queued;

	EXPECT_LE(most_queued, 2U);
	EXPECT_TRUE(most_queued == 2 || on_litmus());
}

TEST_F(SeveralCards, AFaultEndsAPipelinedCopyAndFreesTheEngine)
{
	const Domain domain(
		free_running(cuda({ .flags = LGPU_DOMAIN_PIPELINE, .chunk_bytes = 64 })));
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(KiB);
	unsigned char *host = task.pinned(KiB);

	task.enter();
	standin::set_faulty(true);
	EXPECT_EQ(lgpu_copy_out(task, host, buffer, KiB), -LGPU_EDEVICE);
	standin::set_faulty(false);
	EXPECT_LE(standin::take_log().copies.size(), 2U);
	EXPECT_OK(lgpu_copy_out(task, host, buffer, KiB));
}

TEST_F(SeveralCards, PiecesAreQueuedBackToBack)
{
	scatter_and_gather(Domain(free_running(cuda())), 12, 16 * KiB + 1);
	const standin::Log log = standin::take_log();

	EXPECT_EQ(log.complaints, std::vector<std::string>{});
	EXPECT_GE(log.most_queued, 12U);
}

TEST_F(SeveralCards, APinnedTaskFetchesFromAnyCard)
{
	for (const lgpu_arbitration arbitration : { LGPU_GPUSYNC, LGPU_DRIVER }) {
		const Domain domain(free_running(
			cuda({ .cpu_count = 1, .arbitration = arbitration, .chunk_bytes = KiB })));

		for (int from = 0; from < standin::cards; from++)
			hand_across(domain, from, 1, 3 * KiB + 1);
	}
}

TEST_F(SeveralCards, AnotherMemberMapsAnExportableBuffer)
{
	expect_another_member_to_share(cuda());
}

TEST_F(SeveralCards, DistancesAreReadFromThePciTree)
{
	plug_in(0, "pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:08.0", 0);
	plug_in(1, "pci0000:80/0000:80:01.0", 1);
	plug_in(2, "pci0000:00/0000:00:02.0", 0);
	plug_in(3, "pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:10.0", 0);
	const Domain domain(cuda());
	const uint8_t *row = lgpu_domain_get_gpu(domain, 0)->distances;

	EXPECT_EQ(std::vector<int>(row, row + 4), (std::vector{ 0, 3, 2, 1 }));
}

TEST_F(SeveralCards, ClustersFollowNumaNodesAndGetTheirNodesCards)
{
	if (usable_cpus() < 2)
		GTEST_SKIP() << "two clusters need two CPUs";
	const lgpu_domain_info plain = Domain(cuda({ .cpu_count = 2 })).info();
	const uint32_t first = plain.cpus[0];

	// The first CPU is alone on node 1.
	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		fs::create_directories(sysfs / "devices/system/cpu" /
				       ("cpu" + std::to_string(cpu)) /
				       (cpu == first	     ? "node1" :
					cpu == plain.cpus[1] ? "node0" :
							       "node2"));
	for (int card = 0; card < 4; card++)
		plug_in(card, "pci0000:00", card % 3 == 0);
	const Domain domain(cuda({ .cpu_count = 2, .cluster_size = 1 }));

	EXPECT_EQ(domain.info().cpus[1], first);
	for (unsigned int card = 0; card < 4; card++)
		EXPECT_EQ(lgpu_domain_get_gpu(domain, card)->cluster, card % 3 == 0);
}

} // namespace
