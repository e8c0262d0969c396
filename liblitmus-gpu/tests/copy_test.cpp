// SPDX-License-Identifier: MIT
#include <algorithm>
#include <cstring>
#include <set>

#include "support.h"

namespace {

// Every submission lies inside its task's hold of that engine, and no two holds of one overlap.
void expect_work_under_exclusive_locks(const Trace &trace)
{
	std::map<uint16_t, uint16_t> owners;

	ASSERT_EQ(trace.run.events_lost, 0U);
	for (const lgpu_trace_event &event : in_order(trace)) {
		if (event.type == LGPU_EVENT_ENGINE_GRANT) {
			ASSERT_TRUE(owners.emplace(event.engine, event.task).second);
		} else if (event.type == LGPU_EVENT_ENGINE_RELEASE) {
			ASSERT_EQ(owners.erase(event.engine), 1U);
		} else if (event.type == LGPU_EVENT_SUBMIT || event.type == LGPU_EVENT_COMPLETE) {
			ASSERT_EQ(owners.at(event.engine), event.task);
		}
	}
}

TEST(Copies, EachChunkIsARequestOfItsOwnAndTheBytesArrive)
{
	const Domain domain(free_running({ .chunk_bytes = 4 * KiB }));
	Recording recording(domain);
	const Task task(domain.name(), due_in(1));
	const std::vector<unsigned char> sent = random_bytes(9 * KiB + 1, 1);
	lgpu_buffer *buffer = task.buffer(16 * KiB);
	unsigned char *received = task.pinned(16 * KiB);

	task.enter();
	ASSERT_OK(lgpu_copy_in_at(task, buffer, 3, sent.data(), sent.size()));
	ASSERT_OK(lgpu_copy_out_at(task, received, buffer, 2, sent.size() + 2));
	EXPECT_EQ(std::memcmp(received + 1, sent.data(), sent.size()), 0);
	EXPECT_EQ(received[0] + received[sent.size() + 1], 0);

	const Trace trace = recording.finish();
	EXPECT_EQ(submitted_sizes(trace, LGPU_WORK_COPY_IN),
		  (std::vector{ 4 * KiB, 4 * KiB, KiB + 1 }));
	EXPECT_EQ(submitted_sizes(trace, LGPU_WORK_COPY_OUT),
		  (std::vector{ 4 * KiB, 4 * KiB, KiB + 3 }));
	EXPECT_EQ(
		std::ranges::count(trace.events, LGPU_EVENT_ENGINE_GRANT, &lgpu_trace_event::type),
		6);
}

TEST(Copies, TheLastChunkIsNeverASingleByte)
{
	const Domain domain(free_running({ .chunk_bytes = 256 * KiB }));
	Recording recording(domain);
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(512 * KiB + 1);
	const unsigned char *sent = task.pinned(512 * KiB + 1);

	task.enter();
	ASSERT_OK(lgpu_copy_in(task, buffer, sent, 512 * KiB + 1));
	EXPECT_EQ(submitted_sizes(recording.finish(), LGPU_WORK_COPY_IN),
		  (std::vector<size_t>{ 256 * KiB, 256 * KiB - 1, 2 }));
}

TEST(Copies, WithoutChunkingPinnedMemoryGoesWholeAndPageableThroughTheStagingBuffer)
{
	const Domain domain(free_running({ .chunk_bytes = LGPU_CHUNK_OFF }));
	Recording recording(domain);
	const Task task(domain.name(), due_in(1));
	const std::vector<unsigned char> sent = random_bytes(5 * MiB, 2);
	std::vector<unsigned char> received(sent.size());
	lgpu_buffer *buffer = task.buffer(sent.size());
	unsigned char *pinned = task.pinned(sent.size());

	std::ranges::copy(sent, pinned);
	task.enter();
	ASSERT_OK(lgpu_copy_in(task, buffer, pinned, sent.size()));
	ASSERT_OK(lgpu_copy_out(task, received.data(), buffer, sent.size()));
	EXPECT_TRUE(received == sent);

	const Trace trace = recording.finish();
	EXPECT_EQ(submitted_sizes(trace, LGPU_WORK_COPY_IN), std::vector{ 5 * MiB });
	EXPECT_EQ(submitted_sizes(trace, LGPU_WORK_COPY_OUT),
		  (std::vector{ 2 * MiB, 2 * MiB, MiB }));
}

TEST(Kernels, AWarmUpRunsOncePerGpuWithThatGpusState)
{
	const Domain domain(free_running({ .cards = 2, .partitions = 2 }));
	const Task task(domain.name(), due_in(1));
	const lgpu_buffer *state = task.buffer(8, LGPU_BUFFER_STATE);
	std::vector<lgpu_launch> launches;
	std::set<void *> addresses;

	ASSERT_OK(lgpu_task_warm_up(
		task,
		[](const lgpu_launch *on, void *arg) {
			static_cast<std::vector<lgpu_launch> *>(arg)->push_back(*on);
			return 0;
		},
		&launches));
	ASSERT_EQ(launches.size(), 4U);
	for (int gpu = 0; gpu < 4; gpu++) {
		EXPECT_EQ(launches[gpu].gpu, gpu);
		EXPECT_EQ(launches[gpu].state, lgpu_buffer_address(state, gpu));
		addresses.insert(launches[gpu].state);
	}
	EXPECT_EQ(addresses.size(), 4U);
}

TEST(Kernels, AFailingOneGivesItsResultAndFreesTheEngine)
{
	const Domain domain(free_running());
	const Task task(domain.name(), due_in(1));

	task.enter();
	EXPECT_EQ(lgpu_execute(
			  task, [](const lgpu_launch *, void *) { return -EDOM; }, nullptr),
		  -EDOM);
	EXPECT_EQ(inspect_task(domain, 0).owns[0], -1);
	EXPECT_OK(lgpu_execute_synthetic(task, 1));
}

TEST(Kernels, AnEmulatedEngineRunsOneAtATimeEvenWithoutLocks)
{
	const Domain domain(free_running({ .arbitration = LGPU_DRIVER }));
	Actor a(domain, due_in(1)), b(domain, due_in(2));
	const auto occupy = [](lgpu_task *task) {
		check(lgpu_token_acquire(task));
		return lgpu_execute_synthetic(task, 20 * ms);
	};

	EXPECT_GE(time_ns([&] {
			  auto first = a.begin(occupy);

			  EXPECT_OK(b.run(occupy));
			  EXPECT_OK(first.get());
		  }),
		  40.0 * ms);
}

class Migration : public testing::TestWithParam<std::pair<const char *, lgpu_domain_params>> {};

TEST_P(Migration, StateFollowsTwentyTasksUnderTheLocks)
{
	lgpu_domain_params params = GetParam().second;

	params.device = LGPU_DEVICE_EMULATED;
	const Trace trace = count_in_migrating_state(params, 20, 12);

	EXPECT_EQ(trace.jobs.size(), 240U);
	EXPECT_GT(count_migrations(trace), 20U);
	expect_work_under_exclusive_locks(trace);
}

const std::pair<const char *, lgpu_domain_params> methods[] = {
	{ "Groups", { .cards = 4 } },
	{ "GroupsOnOneCopyEngine", { .cards = 4, .copy_engines = 1 } },
	{ "GroupsInPriorityOrder", { .cards = 4, .engine_order = LGPU_ORDER_PRIORITY } },
	{ "Nested", { .cards = 4, .two_locks = LGPU_LOCKS_NESTED } },
	{ "NestedOnOneCopyEngine",
	  { .cards = 4, .copy_engines = 1, .two_locks = LGPU_LOCKS_NESTED } },
	{ "ThroughTheHost", { .cards = 4, .migration = LGPU_MIGRATE_HOST } },
	{ "AcrossHubs", { .cards = 8, .tokens_per_gpu = 1 } },
	{ "PartitionsOfOneCopyEngine", { .partitions = 4, .copy_engines = 1 } },
};

INSTANTIATE_TEST_SUITE_P(By, Migration, testing::ValuesIn(methods),
			 [](const auto &method) { return method.param.first; });

// A mover whose last token was of GPU 0, and a blocker that now has GPU 0's only token.
class ForcedMove : public testing::TestWithParam<lgpu_two_locks> {
protected:
	void SetUp() override
	{
		ASSERT_OK(mover.run(lgpu_token_acquire));
		ASSERT_EQ(mover.gpu(), 0);
		ASSERT_OK(mover.run([&](lgpu_task *task) {
			check(lgpu_copy_in(task, state, "state", 6));
			check(lgpu_copy_in(task, plain, "plain", 6));
			return lgpu_token_release(task);
		}));
		ASSERT_OK(blocker.run(lgpu_token_acquire));
	}

	std::string read(lgpu_buffer *buffer)
	{
		char text[6];

		EXPECT_OK(mover.run(
			[&](lgpu_task *task) { return lgpu_copy_out(task, text, buffer, 6); }));
		return text;
	}

	const Domain domain{ free_running({ .cpu_count = 1,
					    .cards = 2,
					    .copy_engines = 1,
					    .tokens_per_gpu = 1,
					    .two_locks = GetParam() }) };
	lgpu_buffer *state = nullptr, *plain = nullptr;
	Actor mover{ domain, due_in(1), [this](lgpu_task *task) {
			    check(lgpu_buffer_create(task, &state, 6, LGPU_BUFFER_STATE));
			    return lgpu_buffer_create(task, &plain, 6, 0);
		    } };
	Actor blocker{ domain, { .period_ns = 9000 * second, .gpu = LGPU_PIN(0) } };
};

TEST_P(ForcedMove, OnlyStateBuffersFollowByThemselves)
{
	ASSERT_OK(mover.run(lgpu_token_acquire));
	EXPECT_EQ(mover.gpu(), 1);
	EXPECT_EQ(read(state), "state");
	EXPECT_EQ(read(plain), "");
	ASSERT_OK(mover.run(
		[&](lgpu_task *task) { return lgpu_copy_from_previous(task, plain, 0, 3); }));
	EXPECT_EQ(read(plain), "pla");
}

TEST_P(ForcedMove, AMigrationThatTimesOutLosesNoState)
{
	ASSERT_OK(blocker.run(
		[](lgpu_task *task) { return lgpu_engine_lock(task, LGPU_ENGINE_COPY_OUT); }));
	EXPECT_EQ(mover.run([](lgpu_task *task) {
		lgpu_task_set_timeout(task, 2 * ms);
		return lgpu_token_acquire(task);
	}),
		  -ETIMEDOUT);
	EXPECT_EQ(mover.gpu(), -1);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);

	ASSERT_OK(blocker.run(
		[](lgpu_task *task) { return lgpu_engine_unlock(task, LGPU_ENGINE_COPY_OUT); }));
	ASSERT_OK(mover.run(lgpu_token_acquire));
	EXPECT_EQ(read(state), "state");
}

INSTANTIATE_TEST_SUITE_P(With, ForcedMove, testing::Values(LGPU_LOCKS_GROUP, LGPU_LOCKS_NESTED),
			 [](const auto &kind) {
				 return kind.param == LGPU_LOCKS_GROUP ? "Groups" : "Nesting";
			 });

} // namespace
