// SPDX-License-Identifier: MIT
// Damage to what describes a buffer on its way to another process. The descriptor stays whole.
#include <cstring>
#include <filesystem>

#include <sys/socket.h>

#include <litmus_gpu_io.h>

#include "fuzz.h"
#include "transfer_checks.h"

extern "C" {
int envelope_send(int socket, const void *message, size_t size, int fd);
int envelope_receive(int socket, void *message, size_t size);
}

namespace {

class FuzzOffers : public testing::Test {
protected:
	static constexpr size_t size = 3 * 4 * KiB;

	void SetUp() override { ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0); }

	void TearDown() override
	{
		close(ends[0]);
		close(ends[1]);
	}

	// Of the offer that was sent to ends[0]. @receive maps it, and returns the call's result.
	void damage_offer(const std::function<int(int socket)> &receive)
	{
		std::string offer(recv(ends[1], nullptr, 0, MSG_PEEK | MSG_TRUNC), '\0');
		const int fd = check(envelope_receive(ends[1], offer.data(), offer.size()));
		const auto before = open_descriptors();

		rtgpu::fuzz::run({ offer }, 2000, [&](const std::string &damaged) {
			TearDown();
			SetUp();
			check(envelope_send(ends[0], damaged.data(), damaged.size(), fd));
			shutdown(ends[0], SHUT_WR);
			const int result = receive(ends[1]);

			EXPECT_LE(result, 0);
			return !result;
		});
		EXPECT_EQ(open_descriptors(), before);
		close(fd);
	}

	static void expect_zeros(const void *memory, size_t bytes)
	{
		static const unsigned char zeros[size] = {};

		ASSERT_TRUE(memory && bytes && bytes <= size);
		EXPECT_EQ(std::memcmp(memory, zeros, bytes), 0);
	}

	const Domain domain{ free_running() };
	int ends[2] = { -1, -1 };

private:
	static ptrdiff_t open_descriptors()
	{
		return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
	}
};

TEST_F(FuzzOffers, ASharedBufferCanBeReadToItsEndOrIsRefused)
{
	ASSERT_OK(lgpu_shared_send(make_shared(domain, 1, size, LGPU_BUFFER_EXPORTABLE).get(),
				   ends[0]));
	damage_offer([&](int socket) {
		lgpu_buffer *buffer = nullptr;
		const int result = lgpu_shared_receive(domain, &buffer, 1, socket);

		if (!result)
			expect_zeros(lgpu_buffer_address(buffer, 0), lgpu_shared_size(buffer));
		lgpu_shared_destroy(buffer);
		return result;
	});
}

TEST_F(FuzzOffers, AMappingCanBeReadToItsEndOrIsRefused)
{
	const Task task(domain.name(), due_in(1));

	ASSERT_OK(lgpu_buffer_send(task, task.buffer(size, LGPU_BUFFER_HPIN), 0, ends[0]));
	damage_offer([&](int socket) {
		lgpu_mapping *mapping = nullptr;
		const int result = lgpu_mapping_receive(&mapping, socket);

		if (!result)
			expect_zeros(lgpu_mapping_address(mapping), lgpu_mapping_size(mapping));
		lgpu_mapping_close(mapping);
		return result;
	});
}

} // namespace
