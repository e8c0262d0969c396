// SPDX-License-Identifier: MIT
#include "transfer_checks.h"

#include <algorithm>
#include <cstring>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <litmus_gpu_io.h>

namespace {

using Bytes = std::vector<unsigned char>;

constexpr size_t margin = 128;

std::vector<lgpu_method> methods_of(unsigned int scheme)
{
	if (scheme == LGPU_BUFFER_HPIN)
		return { LGPU_METHOD_AUTO, LGPU_METHOD_IORW };
	if (!scheme) // MEMWND needs mapped memory, which a host may lack
		return { LGPU_METHOD_AUTO, LGPU_METHOD_DMA, LGPU_METHOD_BLOCK, LGPU_METHOD_BLOCK4 };
	return { LGPU_METHOD_AUTO,   LGPU_METHOD_DMA,	LGPU_METHOD_IORW,
		 LGPU_METHOD_MEMWND, LGPU_METHOD_BLOCK, LGPU_METHOD_BLOCK4 };
}

struct Copy {
	lgpu_method method;
	size_t size, offset, host_offset;
};

// Each direction is checked by itself against aligned copies of the default method, margins
// included, so that two faults cannot cancel out.
void expect_intact(lgpu_task *task, lgpu_buffer *buffer, unsigned char *host, const Bytes &noise,
		   const Copy &copy)
{
	const size_t whole = copy.size + 2 * margin;
	const unsigned char *sent = noise.data() + margin + 1;
	Bytes expected(noise.data(), noise.data() + whole), seen(whole);

	set_methods(task, buffer, LGPU_METHOD_AUTO, LGPU_METHOD_AUTO);
	ASSERT_OK(lgpu_copy_in(task, buffer, expected.data(), whole));
	set_methods(task, buffer, copy.method, LGPU_METHOD_AUTO);
	std::memcpy(host + copy.host_offset, sent, copy.size);
	ASSERT_OK(lgpu_copy_in_at(task, buffer, copy.offset, host + copy.host_offset, copy.size));
	ASSERT_OK(lgpu_copy_out(task, seen.data(), buffer, whole));
	std::memcpy(expected.data() + copy.offset, sent, copy.size);
	ASSERT_TRUE(seen == expected) << "in";

	set_methods(task, buffer, LGPU_METHOD_AUTO, copy.method);
	std::memset(host, 0, whole);
	ASSERT_OK(lgpu_copy_out_at(task, host + copy.host_offset, buffer, copy.offset, copy.size));
	std::memset(expected.data(), 0, whole);
	std::memcpy(expected.data() + copy.host_offset, sent, copy.size);
	ASSERT_EQ(std::memcmp(host, expected.data(), whole), 0) << "out";
}

int run_peer(int socket, std::string domain = {})
{
	std::string path = MAPPING_PEER;
	char *arguments[] = { path.data(), domain.empty() ? nullptr : domain.data(), nullptr };
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t pid = 0;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, 0);
	if (!posix_spawn(&pid, path.c_str(), &actions, nullptr, arguments, environ))
		waitpid(pid, &status, 0);
	posix_spawn_file_actions_destroy(&actions);
	return status;
}

void copy_back_and_forth(const Domain &domain, unsigned int index, size_t size, int jobs)
{
	const Task task(domain.name(), index % 2 ? best_effort : due_in(index + 1));
	const Bytes noise = random_bytes(size + jobs, index);
	lgpu_buffer *buffer = task.buffer(size);
	unsigned char *host = task.pinned(size);

	for (int job = 0; job < jobs; job++) {
		task.enter();
		std::memcpy(host, noise.data() + job, size);
		ASSERT_OK(lgpu_copy_in(task, buffer, host, size));
		ASSERT_OK(lgpu_execute_synthetic(task, 20 * us));
		std::memset(host, 0, size);
		ASSERT_OK(lgpu_copy_out(task, host, buffer, size));
		ASSERT_EQ(std::memcmp(host, noise.data() + job, size), 0);
		ASSERT_OK(lgpu_token_release(task));
	}
}

} // namespace

void set_methods(lgpu_task *task, lgpu_buffer *buffer, lgpu_method in, lgpu_method out)
{
	check(lgpu_buffer_set_method(task, buffer, LGPU_IN, in));
	check(lgpu_buffer_set_method(task, buffer, LGPU_OUT, out));
}

void expect_copies_intact(const lgpu_domain_params &params, unsigned int scheme,
			  const std::vector<size_t> &sizes)
{
	const size_t most = std::ranges::max(sizes) + 2 * margin;
	const Domain domain(free_running(params));
	const Task task(domain.name(), due_in(1));
	const Bytes noise = random_bytes(most, scheme);
	lgpu_buffer *buffer = task.buffer(most, scheme);
	Bytes pageable(most, 1);
	unsigned char *pinned = task.pinned(most);
	const std::pair<size_t, size_t> offsets[] = { { 0, 0 }, { 67, 3 }, { 5, 62 } };

	for (const lgpu_method method : methods_of(scheme))
		set_methods(task, buffer, method, method);
	task.enter();
	ASSERT_OK(lgpu_copy_out(task, pageable.data(), buffer, most));
	EXPECT_TRUE(pageable == Bytes(most)) << "a new buffer is not zeroed";
	for (const lgpu_method method : methods_of(scheme))
		for (const size_t size : sizes)
			for (const auto &[offset, host_offset] : offsets)
				for (unsigned char *host : { pinned, pageable.data() })
					ASSERT_NO_FATAL_FAILURE(expect_intact(
						task, buffer, host, noise,
						{ method, size, offset, host_offset }))
						<< lgpu_method_name(method) << ", " << size
						<< " bytes at " << offset;
}

void expect_another_process_to_share(const lgpu_domain_params &params, unsigned int scheme)
{
	const Domain domain(free_running(params));
	const Task task(domain.name(), due_in(1));
	Bytes expected = random_bytes(5000, 1), seen(expected.size());
	lgpu_buffer *buffer = task.buffer(expected.size(), scheme);
	const int on = 1;
	int sockets[2];

	ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);
	ASSERT_EQ(setsockopt(sockets[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)), 0);
	ASSERT_OK(lgpu_buffer_send(task, buffer, 0, sockets[0]));
	task.enter();
	ASSERT_OK(lgpu_copy_in(task, buffer, expected.data(), expected.size()));
	EXPECT_EQ(run_peer(sockets[1]), 0);
	ASSERT_OK(lgpu_copy_out(task, seen.data(), buffer, seen.size()));
	for (unsigned char &byte : expected)
		byte = ~byte;
	EXPECT_TRUE(seen == expected);
	close(sockets[0]);
	close(sockets[1]);
}

Trace expect_rival_copies_intact(const lgpu_domain_params &params, size_t size, int jobs)
{
	const Domain domain(free_running(params));
	Recording recording(domain);
	std::vector<std::jthread> tasks;

	tasks.reserve(6);
	for (unsigned int index = 0; index < 6; index++)
		tasks.emplace_back([&, index] { copy_back_and_forth(domain, index, size, jobs); });
	tasks.clear();
	EXPECT_EQ(inspect_invariants(domain), nullptr);
	return recording.finish();
}

Shared make_shared(lgpu_domain *domain, uint64_t gpus, size_t size, unsigned int flags)
{
	lgpu_buffer *buffer = nullptr;

	check(lgpu_shared_create(domain, &buffer, gpus, size, flags));
	return Shared(buffer);
}

unsigned char *bytes_of(const Shared &buffer)
{
	return static_cast<unsigned char *>(lgpu_shared_host_address(buffer.get()));
}

void scatter_and_gather(const Domain &domain, size_t count, size_t size)
{
	const std::vector<unsigned char> bytes = random_bytes(count * size, 3);
	const Shared device = make_shared(domain, 1, bytes.size());
	const Shared sent = make_shared(domain, 1, bytes.size(), LGPU_BUFFER_HPIN);
	const Shared received = make_shared(domain, 1, bytes.size(), LGPU_BUFFER_HPIN);
	const Task task(domain.name(), { .period_ns = 9000 * second, .gpu = LGPU_PIN(0) });
	std::vector<lgpu_piece> in, out;

	std::memcpy(bytes_of(sent), bytes.data(), bytes.size());
	for (size_t i = 0; i < count; i++) {
		in.push_back({ device.get(), (count - 1 - i) * size, sent.get(), i * size, size });
		out.push_back({ received.get(), i * size, device.get(), in[i].to_offset, size });
	}
	task.enter();
	ASSERT_OK(lgpu_copy_pieces(task, LGPU_IN, in.data(), count));
	ASSERT_OK(lgpu_copy_pieces(task, LGPU_OUT, out.data(), count));
	EXPECT_EQ(std::memcmp(bytes_of(received), bytes.data(), bytes.size()), 0);
}

void hand_across(const Domain &domain, int from_gpu, int to_gpu, size_t size)
{
	const std::vector<unsigned char> sent = random_bytes(size, 4);
	std::vector<unsigned char> received(size);
	const Shared from = make_shared(domain, 1U << from_gpu, size, LGPU_BUFFER_EXPORTABLE);
	const Shared to = make_shared(domain, 1U << to_gpu, size + 1);
	const lgpu_piece piece = { to.get(), 1, from.get(), 0, size };
	{
		const Task giver(domain.name(), { .period_ns = second, .gpu = LGPU_PIN(from_gpu) });

		giver.enter();
		ASSERT_OK(lgpu_copy_in(giver, from.get(), sent.data(), size));
	}
	const Task taker(domain.name(), { .period_ns = second,
					  .gpu = LGPU_PIN(to_gpu),
					  .flags = LGPU_TASK_REACHES_CLUSTER });

	taker.enter();
	ASSERT_OK(lgpu_copy_across(taker, &piece, from_gpu));
	ASSERT_OK(lgpu_copy_out_at(taker, received.data(), to.get(), 1, size));
	EXPECT_TRUE(received == sent);
}

void expect_another_member_to_share(const lgpu_domain_params &params)
{
	const Domain domain(free_running(params));
	const unsigned int gpu = domain.info().gpus - 1;
	const uint64_t all = (2U << gpu) - 1;
	Bytes expected = random_bytes(5000, 5), seen(expected.size(), 1);
	const Shared device = make_shared(domain, all, seen.size(), LGPU_BUFFER_EXPORTABLE);
	const Shared host =
		make_shared(domain, all, seen.size(), LGPU_BUFFER_EXPORTABLE | LGPU_BUFFER_HPIN);
	const Task task(domain.name(), { .period_ns = second, .gpu = LGPU_PIN(gpu) });
	int sockets[2];

	task.enter();
	ASSERT_OK(lgpu_copy_out(task, seen.data(), device.get(), seen.size()));
	EXPECT_TRUE(seen == Bytes(seen.size()));
	ASSERT_OK(lgpu_copy_in(task, device.get(), expected.data(), expected.size()));
	ASSERT_OK(lgpu_token_release(task));

	ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
	ASSERT_OK(lgpu_shared_send(device.get(), sockets[0]));
	ASSERT_OK(lgpu_shared_send(host.get(), sockets[0]));
	EXPECT_EQ(run_peer(sockets[1], domain.name()), 0);
	ASSERT_OK(lgpu_token_acquire(task));
	ASSERT_OK(lgpu_copy_out(task, seen.data(), device.get(), seen.size()));
	for (unsigned char &byte : expected)
		byte = ~byte;
	EXPECT_TRUE(seen == expected);
	EXPECT_EQ(std::memcmp(bytes_of(host), expected.data(), expected.size()), 0);
	close(sockets[0]);
	close(sockets[1]);
}
