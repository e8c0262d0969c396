// SPDX-License-Identifier: MIT
// I/O schemes, transfer methods, and the table by which auto picks.
#include <filesystem>
#include <fstream>

#include <sys/socket.h>

#include <litmus_gpu_io.h>

#include "transfer_checks.h"

namespace fs = std::filesystem;

namespace {

#define EXPECT_ERROR_SAYS(text) EXPECT_PRED_FORMAT2(testing::IsSubstring, text, lgpu_last_error())

TEST(Schemes, EveryMethodCarriesEverySizeAndAlignment)
{
	for (const unsigned int scheme : { 0U, LGPU_BUFFER_HPIN, LGPU_BUFFER_MAPPED })
		expect_copies_intact({ .chunk_bytes = 4 * KiB }, scheme,
				     { 1, 15, 64, 191, 4096, 9001 });
}

TEST(Schemes, ACopyLargerThanTheWindowPassesThroughItInParts)
{
	const Domain domain(free_running({ .chunk_bytes = LGPU_CHUNK_OFF }));
	Recording recording(domain);
	const Task task(domain.name(), due_in(1));
	const std::vector<unsigned char> sent = random_bytes(5 * MiB, 1);
	std::vector<unsigned char> received(sent.size());
	lgpu_buffer *buffer = task.buffer(sent.size());

	set_methods(task, buffer, LGPU_METHOD_MEMWND, LGPU_METHOD_MEMWND);
	task.enter();
	ASSERT_OK(lgpu_copy_in(task, buffer, sent.data(), sent.size()));
	ASSERT_OK(lgpu_copy_out(task, received.data(), buffer, sent.size()));
	EXPECT_TRUE(received == sent);
	EXPECT_EQ(submitted_sizes(recording.finish(), LGPU_WORK_COPY_OUT),
		  (std::vector{ 4 * MiB, MiB }));
}

TEST(Schemes, AnotherProcessMapsAPinnedOrAMappedBuffer)
{
	for (const unsigned int scheme : { LGPU_BUFFER_HPIN, LGPU_BUFFER_DMAP, LGPU_BUFFER_DMAPH })
		expect_another_process_to_share({}, scheme);
}

TEST(Schemes, EachHasItsMethodsAndItsAddresses)
{
	const Domain domain(free_running({ .cards = 2 }));
	const Task task(domain.name(), due_in(1));
	const auto expect = [&](unsigned int scheme, lgpu_method in, lgpu_method out) {
		const lgpu_buffer *buffer = task.buffer(MiB, scheme);

		for (const size_t size : { size_t{ 1 }, MiB }) {
			EXPECT_EQ(lgpu_buffer_get_method(buffer, LGPU_IN, size), in);
			EXPECT_EQ(lgpu_buffer_get_method(buffer, LGPU_OUT, size), out);
		}
		EXPECT_EQ(lgpu_buffer_host_address(buffer, 1) != nullptr, scheme != 0);
		EXPECT_EQ(lgpu_buffer_host_address(buffer, 2), nullptr);
		EXPECT_EQ(lgpu_buffer_address(buffer, 0) == lgpu_buffer_address(buffer, 1),
			  scheme == LGPU_BUFFER_HPIN);
	};

	expect(0, LGPU_METHOD_DMA, LGPU_METHOD_DMA);
	expect(LGPU_BUFFER_HPIN, LGPU_METHOD_IORW, LGPU_METHOD_IORW);
	expect(LGPU_BUFFER_DMAP, LGPU_METHOD_IORW, LGPU_METHOD_IORW);
	expect(LGPU_BUFFER_DMAPH, LGPU_METHOD_IORW, LGPU_METHOD_DMA);
}

TEST(Schemes, StateOfEverySchemeFollowsItsTask)
{
	const Domain domain(free_running({ .cpu_count = 1, .cards = 2, .tokens_per_gpu = 1 }));
	Actor blocker(domain, { .period_ns = 9000 * second, .gpu = LGPU_PIN(0) });
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffers[] = { task.buffer(4, LGPU_BUFFER_STATE | LGPU_BUFFER_HPIN),
				   task.buffer(4, LGPU_BUFFER_STATE | LGPU_BUFFER_DMAP) };

	task.enter();
	for (lgpu_buffer *buffer : buffers)
		ASSERT_OK(lgpu_copy_in(task, buffer, "abc", 4));
	ASSERT_OK(lgpu_token_release(task));
	ASSERT_OK(blocker.run(lgpu_token_acquire));
	ASSERT_OK(lgpu_token_acquire(task));
	ASSERT_EQ(task.info().gpu, 1);
	for (const lgpu_buffer *buffer : buffers)
		EXPECT_STREQ(static_cast<char *>(lgpu_buffer_host_address(buffer, 1)), "abc");
}

TEST(Methods, EachWaitsForTheEngineThatItUsesAndForNoOther)
{
	const Domain domain(free_running());
	Actor holder(domain, due_in(2));
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(MiB, LGPU_BUFFER_MAPPED);
	unsigned char *host = task.pinned(MiB);

	set_methods(task, buffer, LGPU_METHOD_MEMWND, LGPU_METHOD_MEMWND);
	task.enter();
	ASSERT_OK(lgpu_task_set_timeout(task, 1 * ms));
	ASSERT_OK(holder.run(lgpu_token_acquire));
	for (const lgpu_engine held :
	     { LGPU_ENGINE_EXECUTE, LGPU_ENGINE_COPY_IN, LGPU_ENGINE_COPY_OUT }) {
		ASSERT_OK(holder.run([&](lgpu_task *own) { return lgpu_engine_lock(own, held); }));
		for (const lgpu_method method : explicit_methods) {
			const auto outcome = [&](lgpu_engine dma) {
				const lgpu_engine used =
					method == LGPU_METHOD_DMA ? dma : LGPU_ENGINE_EXECUTE;

				return method != LGPU_METHOD_IORW && used == held ? -ETIMEDOUT : 0;
			};

			SCOPED_TRACE(lgpu_method_name(method));
			set_methods(task, buffer, method, method);
			EXPECT_EQ(lgpu_copy_in(task, buffer, host, MiB),
				  outcome(LGPU_ENGINE_COPY_IN));
			EXPECT_EQ(lgpu_copy_out(task, host, buffer, MiB),
				  outcome(LGPU_ENGINE_COPY_OUT));
		}
		ASSERT_OK(
			holder.run([&](lgpu_task *own) { return lgpu_engine_unlock(own, held); }));
	}
}

TEST(Methods, WhatABufferCannotDoIsRefusedAndChangesNothing)
{
	const Domain domain(free_running());
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *plain = task.buffer(8), *pinned = task.buffer(8, LGPU_BUFFER_HPIN), *none;

	EXPECT_EQ(lgpu_buffer_create(task, &none, 8, LGPU_BUFFER_HPIN | LGPU_BUFFER_DMAP), -EINVAL);
	EXPECT_EQ(lgpu_buffer_create(task, &none, SIZE_MAX, LGPU_BUFFER_MAPPED), -EINVAL);
	EXPECT_EQ(lgpu_buffer_set_method(task, plain, LGPU_IN, LGPU_METHOD_IORW), -LGPU_ENOMAPPING);
	EXPECT_ERROR_SAYS("LGPU_BUFFER_MAPPED");
	EXPECT_EQ(lgpu_buffer_set_method(task, pinned, LGPU_IN, LGPU_METHOD_DMA), -EINVAL);
	EXPECT_EQ(lgpu_buffer_set_method(task, plain, LGPU_IN, LGPU_METHODS), -EINVAL);
	EXPECT_EQ(lgpu_buffer_send(task, plain, 0, 0), -LGPU_ENOMAPPING);
	EXPECT_EQ(lgpu_buffer_send(task, pinned, 1, 0), -LGPU_ENOGPU);
	EXPECT_EQ(lgpu_buffer_send(task, pinned, 0, -1), -EBADF);
	task.enter();
	EXPECT_EQ(lgpu_buffer_set_method(task, plain, LGPU_IN, LGPU_METHOD_MEMWND),
		  -LGPU_ERELEASED);
	EXPECT_EQ(lgpu_buffer_get_method(plain, LGPU_IN, 8), LGPU_METHOD_DMA);
}

TEST(Mappings, AClosedSocketOrOtherDataGivesAnError)
{
	lgpu_mapping *mapping = nullptr;
	int sockets[2];

	ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	ASSERT_EQ(write(sockets[0], "hello", 5), 5);
	close(sockets[0]);
	EXPECT_EQ(lgpu_mapping_receive(&mapping, sockets[1]), -EPROTO);
	EXPECT_EQ(lgpu_mapping_receive(&mapping, sockets[1]), -EPIPE);
	EXPECT_EQ(mapping, nullptr);
	close(sockets[1]);
}

class TransferTable : public testing::Test {
protected:
	void SetUp() override { setenv("LGPU_TRANSFER_TABLE", path.c_str(), 1); }

	void TearDown() override
	{
		unsetenv("LGPU_TRANSFER_TABLE");
		fs::remove_all(folder);
	}

	// A letter for each size: D for DMA, I for IORW.
	static std::string choices(lgpu_direction direction, const std::vector<size_t> &sizes)
	{
		const Domain domain(free_running());
		const Task task(domain.name(), due_in(1));
		const lgpu_buffer *buffer = task.buffer(1, LGPU_BUFFER_MAPPED);
		std::string letters;

		for (const size_t size : sizes)
			letters += "?DI???"[lgpu_buffer_get_method(buffer, direction, size)];
		return letters;
	}

	void write(const std::string &text) const
	{
		fs::create_directories(path.parent_path());
		std::ofstream(path) << text;
	}

	const fs::path folder = fs::temp_directory_path() / unique_name();
	const fs::path path = folder / "new" / "table.csv";
	const std::string title = "# rtgpu transfer table, format 1";
	const std::string columns = "bytes,dma_in_ns,dma_out_ns,iorw_in_ns,iorw_out_ns";
};

TEST_F(TransferTable, WithoutOneSmallCopiesGoByIorwAndLargeOnesByDma)
{
	EXPECT_EQ(choices(LGPU_IN, { 1, 4 * KiB, 64 * KiB, MiB, 128 * MiB }), "IIIDD");
	EXPECT_EQ(choices(LGPU_OUT, { 1, 4 * KiB, 64 * KiB, MiB, 128 * MiB }), "IIDDD");
}

TEST_F(TransferTable, AutoSwitchesWhereTheStoredTimesCross)
{
	const lgpu_transfer_row rows[] = { { 100, { 50, 10 }, { 20, 20 } },
					   { 200, { 60, 90 }, { 70, 60 } } };

	ASSERT_OK(lgpu_transfer_table_store("emulated", rows, 2));
	EXPECT_EQ(choices(LGPU_IN, { 1, 174, 176, 200, MiB }), "IIDDD");
	EXPECT_EQ(choices(LGPU_OUT, { 1, 124, 126, 200, MiB }), "DDIII");
}

TEST_F(TransferTable, FormatOneOpensAlsoAfterAnEditorHasSavedIt)
{
	write("\xef\xbb\xbf" + title + "\r\n" + columns + "\r\n\r\n 8, 1 ,9,2,3\r\n");
	EXPECT_EQ(choices(LGPU_IN, { 1 }) + choices(LGPU_OUT, { MiB }), "DI");
}

TEST_F(TransferTable, ADamagedOneIsRefusedWithItsPlaceAndTheCure)
{
	const std::string heading = title + "\n" + columns + "\n";
	std::string many = heading;

	for (int size = 1; size <= LGPU_MAX_TRANSFER_ROWS + 1; size++)
		many += std::to_string(size) + ",1,1,1,1\n";
	const std::pair<std::string, const char *> cases[] = {
		{ "", "has no rows" },
		{ "# rtgpu transfer table, format 2\n", "table.csv:1: " },
		{ heading + "8,1,1,1\n", "table.csv:3: " },
		{ heading + "8,1,1,1,-1\n", "table.csv:3: " },
		{ heading + "8,1,1,1,1.5\n", "table.csv:3: " },
		{ heading + "8,0,1,1,1\n", "table.csv:3: " },
		{ heading + "99999999999999999999999,1,1,1,1\n", "table.csv:3: " },
		{ heading + "8,1,1,1,1\n8,1,1,1,1\n", "table.csv:4: " },
		{ many, "more than 64 sizes" },
	};

	for (const auto &[text, cause] : cases) {
		write(text);
		EXPECT_THROW(Domain{ free_running() }, std::runtime_error) << text;
		EXPECT_ERROR_SAYS(cause);
		EXPECT_ERROR_SAYS("run rtgpu calibrate");
	}
}

TEST_F(TransferTable, BadRowsLeaveTheStoredOnesAlone)
{
	const lgpu_transfer_row rows[] = { { 8, { 1, 1 }, { 2, 2 } }, { 4, { 2, 2 }, { 1, 1 } } };

	ASSERT_OK(lgpu_transfer_table_store("emulated", rows, 1));
	EXPECT_EQ(lgpu_transfer_table_store("emulated", rows, 2), -EINVAL);
	EXPECT_EQ(choices(LGPU_IN, { 1 }), "D");
}

} // namespace
