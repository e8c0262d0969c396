// SPDX-License-Identifier: MIT
// The calls of ptask.h that run a graph and feed it. A ptask_block is a Block on the heap.
#include <cstdio>
#include <cstring>

#include "c_api.hpp"

struct ptask_block : ptask::Block {};

namespace ptask::detail {
namespace {

thread_local char last_cause[4096];

int note(int code, const char *cause)
{
	std::snprintf(last_cause, sizeof(last_cause), "%s", cause);
	return -code;
}

template <typename Action>
decltype(auto) on_channel(ptask_channel *channel, Action action)
{
	return std::visit(action, given(channel, "the channel").handle);
}

Block pull_from(ptask_channel *channel, uint64_t timeout_ns)
{
	return on_channel(channel, [&](auto &from) { return from.pull(timeout_of(timeout_ns)); });
}

// The handle is made first, so that no datablock is lost for want of one.
template <typename Get>
int hand_out(ptask_block **to, Get get)
{
	return guarded([&] {
		ptask_block *&result = given(to, "the place for the datablock");
		auto handle = std::make_unique<ptask_block>();

		static_cast<Block &>(*handle) = get();
		result = *handle ? handle.release() : nullptr;
		return result ? 0 : PTASK_END;
	});
}

} // namespace

int note_exception() noexcept
{
	try {
		throw;
	} catch (const Error &error) {
		return note(error.code(), error.what());
	} catch (const std::bad_alloc &) {
		return note(ENOMEM, "there is no memory left");
	} catch (const std::exception &error) {
		return note(EIO, error.what());
	}
}

extern "C" {

const char *ptask_last_error(void)
{
	return last_cause;
}

int ptask_run_graph(ptask_graph *graph)
{
	return guarded([&] { given(graph, "the graph").graph.run(); });
}

int ptask_terminate_graph(ptask_graph *graph)
{
	return guarded([&] { given(graph, "the graph").graph.terminate(); });
}

void ptask_close_graph(ptask_graph *graph)
{
	delete graph;
}

int ptask_draw_graph(const ptask_graph *graph, char **text)
{
	return guarded([&] {
		char *&result = given(text, "the place for the text");

		result = strdup(given(graph, "the graph").graph.dot().c_str());
		if (!result)
			throw std::bad_alloc();
	});
}

int ptask_set_ptask_prio(ptask_ptask *ptask, int priority, int proxy_nice)
{
	return guarded(
		[&] { given(ptask, "the ptask").handle.set_priority(priority, proxy_nice); });
}

int ptask_get_state(const ptask_ptask *ptask)
{
	return guarded([&] { return static_cast<int>(given(ptask, "the ptask").handle.state()); });
}

int ptask_push(ptask_channel *channel, const void *data, size_t bytes, uint64_t timeout_ns)
{
	return guarded([&] {
		const auto *start = static_cast<const std::byte *>(data);

		if (bytes)
			given(start, "the data");
		on_channel(channel, [&](auto &to) {
			to.push_bytes({ start, bytes }, timeout_of(timeout_ns));
		});
	});
}

int ptask_pull(ptask_channel *channel, void *data, size_t *bytes, uint64_t timeout_ns)
{
	return guarded([&] {
		const Template shape = on_channel(channel, [](auto &from) { return from.shape(); });

		if (!data || given(bytes, "the size") < shape.bytes())
			refuse("a pull needs room for " + shape.describe());
		const Block block = pull_from(channel, timeout_ns);

		*bytes = 0;
		if (!block)
			return PTASK_END;
		const std::span<const std::byte> pulled = block.read();

		std::memcpy(data, pulled.data(), *bytes = pulled.size());
		return 0;
	});
}

int ptask_close_channel(ptask_channel *channel)
{
	return guarded([&] { on_channel(channel, [](auto &to) { to.close(); }); });
}

int ptask_await_end(ptask_channel *channel, uint64_t timeout_ns)
{
	return guarded([&] {
		Channel *own = std::get_if<Channel>(&given(channel, "the channel").handle);

		if (!own)
			refuse("only the owner of a named channel waits for its end");
		own->await_end(timeout_of(timeout_ns));
	});
}

int ptask_allocate_block(ptask_channel *channel, ptask_block **block, uint64_t timeout_ns)
{
	return hand_out(block, [&] {
		return on_channel(channel,
				  [&](auto &to) { return to.allocate(timeout_of(timeout_ns)); });
	});
}

int ptask_pull_block(ptask_channel *channel, ptask_block **block, uint64_t timeout_ns)
{
	return hand_out(block, [&] { return pull_from(channel, timeout_ns); });
}

int ptask_push_block(ptask_channel *channel, const ptask_block *block, uint64_t timeout_ns)
{
	return guarded([&] {
		const Block &pushed = given(block, "the datablock");

		on_channel(channel, [&](auto &to) { to.push(pushed, timeout_of(timeout_ns)); });
	});
}

int ptask_read_block(const ptask_block *block, const void **data, size_t *bytes)
{
	return guarded([&] {
		const std::span<const std::byte> read = given(block, "the datablock").read();

		given(data, "the place for the address") = read.data();
		given(bytes, "the place for the size") = read.size();
	});
}

int ptask_write_block(ptask_block *block, void **data, size_t bytes)
{
	return guarded([&] {
		void *&result = given(data, "the place for the address");
		const Template &shape = given(block, "the datablock").shape();

		if (bytes % shape.stride)
			refuse(std::to_string(bytes) + " bytes do not fit " + shape.describe());
		if (bytes / shape.stride != block->count())
			block->resize(bytes / shape.stride);
		result = block->write().data();
	});
}

void ptask_release_block(ptask_block *block)
{
	delete block;
}

} // extern "C"
} // namespace ptask::detail
