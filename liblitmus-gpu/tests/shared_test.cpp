// SPDX-License-Identifier: MIT
#include <algorithm>
#include <cstring>

#include <sys/socket.h>

#include "transfer_checks.h"

namespace {

size_t count_grants(const Trace &trace)
{
	return std::ranges::count(trace.events, LGPU_EVENT_ENGINE_GRANT, &lgpu_trace_event::type);
}

TEST(SharedBuffers, OneTaskReadsWhatAnotherWrote)
{
	const Domain domain(free_running({ .cpu_count = 1, .cards = 2 }));
	const Shared buffer = make_shared(domain, 1, 16);
	Actor writer(domain, { .period_ns = second, .gpu = LGPU_PIN(0) });
	Actor reader(domain, { .period_ns = second, .gpu = LGPU_PIN(0) });
	Actor stranger(domain, { .period_ns = second, .gpu = LGPU_PIN(1) });
	char text[8] = "unread";
	const auto read = [&](lgpu_task *task) {
		check(lgpu_token_acquire(task));
		return lgpu_copy_out(task, text, buffer.get(), 8);
	};

	ASSERT_OK(writer.run([&](lgpu_task *task) {
		check(lgpu_token_acquire(task));
		return lgpu_copy_in(task, buffer.get(), "shared", 6);
	}));
	EXPECT_EQ(stranger.run(read), -LGPU_ENOGPU);
	ASSERT_OK(reader.run(read));
	EXPECT_STREQ(text, "shared");
	EXPECT_EQ(lgpu_shared_host_address(buffer.get()), nullptr);
	EXPECT_EQ(lgpu_buffer_address(buffer.get(), 1), nullptr);
}

TEST(SharedBuffers, BadRequestsAreRefused)
{
	const Domain domain(free_running()), other(free_running());
	const Shared device = make_shared(domain, 1, 8), foreign = make_shared(other, 1, 8);
	const Shared host = make_shared(domain, 1, 8, LGPU_BUFFER_HPIN);
	const Shared pageable = make_shared(domain, 0, 8);
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *none = nullptr;
	const auto copy_in = [&](const Shared &to, const Shared &from, size_t size) {
		const lgpu_piece pieces[] = { { device.get(), 0, host.get(), 0, 1 },
					      { to.get(), 1, from.get(), 0, size } };

		return lgpu_copy_pieces(task, LGPU_IN, pieces, 2);
	};

	EXPECT_EQ(lgpu_shared_create(domain, &none, 2, 8, 0), -LGPU_ENOGPU);
	EXPECT_EQ(lgpu_shared_create(domain, &none, 1, 0, 0), -EINVAL);
	EXPECT_EQ(lgpu_shared_create(domain, &none, 1, 8, LGPU_BUFFER_STATE), -EINVAL);
	EXPECT_EQ(lgpu_shared_create(domain, &none, 1, SIZE_MAX / 2, 0), -ENOMEM);
	EXPECT_EQ(copy_in(device, host, 1), -LGPU_ENOTOKEN);
	task.enter();
	*bytes_of(host) = 1;
	EXPECT_EQ(copy_in(device, host, 8), -ERANGE);
	EXPECT_EQ(copy_in(host, device, 1), -EINVAL);
	EXPECT_EQ(copy_in(foreign, host, 1), -EINVAL);
	EXPECT_EQ(copy_in(device, pageable, 1), -LGPU_ENOGPU);
	EXPECT_EQ(*static_cast<char *>(lgpu_buffer_address(device.get(), 0)), 0);

	const lgpu_piece onto_itself = { device.get(), 1, device.get(), 0, 2 };
	EXPECT_EQ(lgpu_copy_across(task, &onto_itself, 0), -EINVAL);
	EXPECT_EQ(lgpu_copy_across(task, &onto_itself, -1), -LGPU_ENOGPU);
}

TEST(SharedBuffers, AnotherMemberMapsAnExportableOne)
{
	expect_another_member_to_share({ .cards = 2 });
}

TEST(SharedBuffers, ARefusedOneLeavesTheSocketOfUse)
{
	const Domain domain(free_running({ .cards = 3 })), other(free_running());
	Shared sent = make_shared(domain, 3, 8, LGPU_BUFFER_EXPORTABLE);
	lgpu_buffer *received = nullptr;
	int sockets[2];

	ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	EXPECT_EQ(lgpu_shared_send(make_shared(domain, 1, 8).get(), sockets[0]), -EINVAL);
	*static_cast<char *>(lgpu_buffer_address(sent.get(), 1)) = 'x';
	for (int i = 0; i < 3; i++)
		ASSERT_OK(lgpu_shared_send(sent.get(), sockets[0]));
	sent.reset();
	EXPECT_EQ(lgpu_shared_receive(domain, &received, 6, sockets[1]), -LGPU_ENOGPU);
	EXPECT_EQ(lgpu_shared_receive(other, &received, 1, sockets[1]), -EXDEV);
	ASSERT_OK(lgpu_shared_receive(domain, &received, 2, sockets[1]));
	EXPECT_EQ(*static_cast<char *>(lgpu_buffer_address(received, 1)), 'x');
	lgpu_shared_destroy(received);

	ASSERT_EQ(write(sockets[0], "noise", 5), 5);
	close(sockets[0]);
	EXPECT_EQ(lgpu_shared_receive(domain, &received, 1, sockets[1]), -EPROTO);
	EXPECT_EQ(lgpu_shared_receive(domain, &received, 1, sockets[1]), -EPIPE);
	close(sockets[1]);
}

TEST(Pieces, SmallOnesShareARequestUpToTheTimeOfAChunk)
{
	// A set-up of 1 us takes as long as 10,000 bytes do.
	for (const auto &[setup_ns, requests] : { std::pair{ 0, 1U }, std::pair{ 5000, 2U } }) {
		const Domain domain(
			free_running({ .copy_setup_ns = static_cast<uint64_t>(setup_ns) }));
		Recording recording(domain);

		scatter_and_gather(domain, 60, 16 * KiB);
		const Trace trace = recording.finish();
		EXPECT_EQ(submitted_sizes(trace, LGPU_WORK_COPY_IN).size(), requests);
		EXPECT_EQ(count_grants(trace), 2 * requests);
	}
}

TEST(Pieces, NeighboursJoinAndLongOnesAreChunked)
{
	for (const unsigned int flags : { 0U, unsigned{ LGPU_DOMAIN_PIPELINE } }) {
		const Domain domain(free_running({ .flags = flags, .chunk_bytes = 4 * KiB }));
		Recording recording(domain);
		const Shared device = make_shared(domain, 1, 16 * KiB);
		const Shared host = make_shared(domain, 1, 16 * KiB, LGPU_BUFFER_HPIN);
		const Task task(domain.name(), due_in(1));
		const auto at = [&](size_t offset, size_t size) {
			return lgpu_piece{ device.get(), offset, host.get(), offset, size };
		};
		const lgpu_piece pieces[] = { at(0, 10),	at(20, 10),
					      at(KiB, 3 * KiB), at(4 * KiB, 3 * KiB),
					      at(9 * KiB, 0),	at(10 * KiB, 7) };

		task.enter();
		ASSERT_OK(lgpu_copy_pieces(task, LGPU_IN, pieces, std::size(pieces)));
		EXPECT_EQ(submitted_sizes(recording.finish(), LGPU_WORK_COPY_IN),
			  (std::vector<size_t>{ 20, 4 * KiB, 2 * KiB, 7 }));
	}
}

TEST(CopiesAcross, TakeTheLocksOfAMigration)
{
	const std::pair<lgpu_domain_params, size_t> ways[] = {
		{ { .cards = 3 }, 2 },
		{ { .cards = 3, .copy_engines = 1, .two_locks = LGPU_LOCKS_NESTED }, 2 },
		{ { .cards = 3, .migration = LGPU_MIGRATE_HOST }, 2 },
		{ { .partitions = 3, .copy_engines = 1 }, 1 },
	};

	for (auto [params, locks] : ways) {
		params.cpu_count = 1;
		params.chunk_bytes = 4 * KiB;
		const Domain domain(free_running(params));
		Recording recording(domain);

		hand_across(domain, 2, 1, 5 * KiB);
		EXPECT_EQ(count_grants(recording.finish()), 2 * (2 + locks));
		hand_across(domain, 1, 1, 5 * KiB);
	}
}

TEST(CopiesAcross, WaitForTheSourcesEngineAndNeedTheFlag)
{
	const Domain domain(free_running({ .cpu_count = 1, .cards = 2 }));
	const Shared buffer = make_shared(domain, 3, 8);
	Actor owner(domain, { .period_ns = 9000 * second, .gpu = LGPU_PIN(0) });
	Actor taker(domain, { .period_ns = 900 * second,
			      .gpu = LGPU_PIN(1),
			      .flags = LGPU_TASK_REACHES_CLUSTER });
	const lgpu_piece piece = { buffer.get(), 0, buffer.get(), 0, 8 };

	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(taker.run(lgpu_token_acquire));
	EXPECT_EQ(owner.run([&](lgpu_task *task) { return lgpu_copy_across(task, &piece, 1); }),
		  -LGPU_ENOGPU);
	ASSERT_OK(owner.run(
		[](lgpu_task *task) { return lgpu_engine_lock(task, LGPU_ENGINE_COPY_OUT); }));
	auto copied =
		taker.block_in([&](lgpu_task *task) { return lgpu_copy_across(task, &piece, 0); });
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
	ASSERT_OK(owner.run(
		[](lgpu_task *task) { return lgpu_engine_unlock(task, LGPU_ENGINE_COPY_OUT); }));
	EXPECT_OK(copied.get());
}

TEST(ReadyTasks, BeginWithJobZeroWhenItArrives)
{
	for (const lgpu_release release : { LGPU_PERIODIC, LGPU_SPORADIC, LGPU_BEST_EFFORT }) {
		const Domain domain(free_running());
		const Task task(domain.name(),
				{ .period_ns = release == LGPU_BEST_EFFORT ? 0 : 9000 * second,
				  .release = release });

		ASSERT_OK(lgpu_task_ready(task));
		EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_READY);
		EXPECT_EQ(lgpu_task_ready(task), -LGPU_ERELEASED);
		EXPECT_EQ(lgpu_token_acquire(task), -LGPU_ENOJOB);

		const uint64_t time_ns = lgpu_now_ns();
		ASSERT_OK(release == LGPU_SPORADIC ? lgpu_job_wait_until(task, time_ns) :
						     lgpu_job_wait(task));
		EXPECT_EQ(task.info().job, 0U);
		EXPECT_EQ(task.info().release_ns >= time_ns, release != LGPU_PERIODIC);
	}
}

TEST(ReadyTasks, OweNoJobsWhileIdle)
{
	const Domain domain(free_running());
	Recording recording(domain);
	const Task task(domain.name(), { .period_ns = 1000, .release = LGPU_SPORADIC });

	ASSERT_OK(lgpu_task_ready(task));
	ASSERT_OK(lgpu_job_wait_until(task, lgpu_now_ns()));
	ASSERT_OK(lgpu_job_finish(task));
	std::this_thread::sleep_for(std::chrono::milliseconds(1));
	EXPECT_FALSE(lgpu_domain_is_over(domain));
	lgpu_domain_stop(domain);
	EXPECT_TRUE(lgpu_domain_is_over(domain));
	EXPECT_EQ(lgpu_job_wait_until(task, lgpu_now_ns()), LGPU_STOP);
	EXPECT_EQ(recording.finish().jobs.size(), 1U);
}

} // namespace
