// SPDX-License-Identifier: MIT
// What can be queued on the stand-in's streams: fills, copies and kernels.
#include <cstring>

#include "state.h"

using namespace standin;

namespace {

bool may_read(int card, const void *memory)
{
	return std::prev(driver.allocations.upper_bound(static_cast<const char *>(memory)))
			       ->second.readers >>
		       card &
	       1;
}

int queue_copy(Copy copy, void *to, const void *from, cu_stream stream)
{
	const auto held = guard();

	if (!current || current->card != stream->card)
		return complain("the stream's context is not current");
	if (!lies_on(copy.from, from, copy.bytes) || !lies_on(copy.to, to, copy.bytes))
		return complain("a copy of pageable memory, or of another card's");
	if (!may_read(stream->card, from) || !may_read(stream->card, to))
		return complain("a copy of memory to which the card was given no access");
	if (const char *most = getenv("STANDIN_COPIES"))
		driver.faulty = driver.log.copies.size() >= std::stoul(most);
	driver.log.copies.push_back(copy);
	if (driver.observer)
		driver.observer(copy);
	stream->queued.emplace_back([=] {
		if (driver.observer)
			driver.observer(copy);
		std::memcpy(to, from, copy.bytes);
	});
	driver.log.most_queued = std::max(driver.log.most_queued, stream->queued.size());
	return 0;
}

// The arguments are to, from, size, head and body.
int queue_block_copy(unsigned int blocks, void *const *arguments, cu_stream stream)
{
	const auto at = [&](int index) { return *static_cast<const uint64_t *>(arguments[index]); };
	const auto place = [&](int index) {
		return lies_on(host, pointer(at(index)), 1) ? host : stream->card;
	};

	if (at(3) + at(4) > at(2) || (at(4) && ((at(0) + at(3)) | (at(1) + at(3)) | at(4)) % 16))
		return complain("vectors that are misaligned, or out of range");
	return queue_copy({ place(1), place(0), at(2), blocks }, pointer(at(0)), pointer(at(1)),
			  stream);
}

} // namespace

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int cuMemsetD8Async(cu_address to, unsigned char value, size_t size, cu_stream stream)
{
	const auto held = guard();

	stream->queued.emplace_back([=] { std::memset(pointer(to), value, size); });
	return 0;
}

int cuMemcpyHtoDAsync_v2(cu_address to, const void *from, size_t size, cu_stream stream)
{
	const auto held = guard();

	if (size > 1 && size <= 24 << 10)
		return complain("a copy that the driver would send through the execution engine");
	return queue_copy({ host, stream->card, size }, pointer(to), from, stream);
}

int cuMemcpy2DAsync_v2(const cu_copy_2d *rows, cu_stream stream)
{
	const auto held = guard();

	if (rows->height < 2 || rows->from.pitch != rows->width || rows->to.pitch != rows->width)
		return complain("rows that are too few, or not back to back");
	return queue_copy({ host, stream->card, rows->width * rows->height },
			  pointer(rows->to.device), rows->from.host, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, cu_address from, size_t size, cu_stream stream)
{
	return queue_copy({ stream->card, host, size }, to, pointer(from), stream);
}

int cuMemcpyDtoDAsync_v2(cu_address to, cu_address from, size_t size, cu_stream stream)
{
	return queue_copy({ stream->card, stream->card, size }, pointer(to), pointer(from), stream);
}

int cuMemcpyPeerAsync(cu_address to, cu_context to_context, cu_address from,
		      cu_context from_context, size_t size, cu_stream stream)
{
	const auto held = guard();

	if (!driver.enabled_peers.contains({ to_context->card, from_context->card }))
		return complain("a peer copy that the driver would stage through the host");
	return queue_copy({ from_context->card, to_context->card, size }, pointer(to),
			  pointer(from), stream);
}

int cuModuleLoadData(cu_module *module, const void *)
{
	*module = reinterpret_cast<cu_module>(current);
	return count_object(1);
}

int cuModuleUnload(cu_module)
{
	return count_object(-1);
}

int cuModuleGetFunction(cu_function *function, cu_module module, const char *name)
{
	auto *context = reinterpret_cast<cu_context>(module);

	return answer(function, std::strcmp(name, "lgpu_copy") ? &context->spin : &context->copy);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cu_function, int, size_t)
{
	return answer(blocks, 8);
}

int cuLaunchKernel(cu_function function, unsigned int blocks, unsigned int, unsigned int,
		   unsigned int, unsigned int, unsigned int, unsigned int, cu_stream stream,
		   void **arguments, void **)
{
	const auto held = guard();

	if (function->card != stream->card)
		return complain("a kernel of another context");
	return function->copies ? queue_block_copy(blocks, arguments, stream) : 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // extern "C"
