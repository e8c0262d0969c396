// SPDX-License-Identifier: MIT
#include "standin.h"

#include <cstdio>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include <unistd.h>

#include "device/cuda_abi.h"

using namespace standin;

struct CUctx_st {
	int card;
};

struct CUstream_st {
	int card;
	std::vector<std::function<void()>> queued;
	bool polled = false;
};

struct CUevent_st {
	int card;
	cu_stream stream = nullptr;
};

namespace {

constexpr int invalid_value = 1, illegal_address = 700;

struct Allocation {
	int card;
	std::vector<char> bytes;
};

struct Driver {
	std::recursive_mutex mutex;
	CUctx_st contexts[cards] = { { 0 }, { 1 }, { 2 }, { 3 } };
	std::map<const char *, Allocation> allocations;
	std::set<std::pair<int, int>> enabled_peers;
	std::function<void(const Copy &)> observer;
	Log log;
	bool faulty = false;
	int event_thread = 0;
} driver;

thread_local cu_context current;

auto guard()
{
	return std::unique_lock(driver.mutex);
}

int complain(const std::string &text)
{
	driver.log.complaints.push_back(text);
	return invalid_value;
}

bool lies_on(int card, const void *memory, size_t bytes)
{
	const auto *start = static_cast<const char *>(memory);
	auto found = driver.allocations.upper_bound(start);

	if (found-- == driver.allocations.begin())
		return false;
	return found->second.card == card &&
	       start + bytes <= found->first + found->second.bytes.size();
}

int count_object(int change)
{
	const auto held = guard();

	driver.log.live_objects += change;
	return 0;
}

void *allocate(int card, size_t size)
{
	const auto held = guard();
	Allocation allocation = { card, std::vector<char>(size, '?') };
	char *memory = allocation.bytes.data();

	driver.allocations.emplace(memory, std::move(allocation));
	count_object(1);
	return memory;
}

int release(const void *memory)
{
	const auto held = guard();

	if (!driver.allocations.erase(static_cast<const char *>(memory)))
		return complain("a free of what was not allocated");
	return count_object(-1);
}

int queue_copy(Copy copy, void *to, const void *from, cu_stream stream)
{
	const auto held = guard();

	if (!current || current->card != stream->card)
		return complain("the stream's context is not current");
	if (!lies_on(copy.from, from, copy.bytes) || !lies_on(copy.to, to, copy.bytes))
		return complain("a copy of pageable memory, or of another card's");
	driver.log.copies.push_back(copy);
	if (driver.observer)
		driver.observer(copy);
	stream->queued.emplace_back([=] {
		if (driver.observer)
			driver.observer(copy);
		std::memcpy(to, from, copy.bytes);
	});
	return 0;
}

int drain(cu_stream stream)
{
	const auto held = guard();

	stream->polled = false;
	for (const auto &work : std::exchange(stream->queued, {}))
		work();
	return driver.faulty ? illegal_address : 0;
}

void *pointer(cu_address address)
{
	return reinterpret_cast<void *>(address);
}

template <typename T>
int answer(T *to, std::type_identity_t<T> value)
{
	*to = value;
	return 0;
}

} // namespace

Log standin::take_log()
{
	const auto held = guard();

	return std::exchange(driver.log, { .live_objects = driver.log.live_objects });
}

void standin::observe_copies(std::function<void(const Copy &)> observer)
{
	const auto held = guard();

	driver.observer = std::move(observer);
}

void standin::set_faulty(bool faulty)
{
	const auto held = guard();

	driver.faulty = faulty;
}

int standin::event_thread()
{
	return driver.event_thread;
}

extern "C" {

// Each definition below must match the library's declaration.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define DECLARE(symbol, parameters) int symbol parameters;
CUABI_FUNCTIONS(DECLARE)

int cuInit(unsigned int)
{
	std::promise<int> started;
	std::future<int> tid = started.get_future();

	if (!getenv("CUDA_DEVICE_MAX_CONNECTIONS") || !getenv("CUDA_MODULE_LOADING"))
		return invalid_value;
	std::thread(
		[](std::promise<int> announce) {
			pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
			announce.set_value(gettid());
			pause();
		},
		std::move(started))
		.detach();
	return answer(&driver.event_thread, tid.get());
}

int cuDriverGetVersion(int *version)
{
	return answer(version, 12000);
}
int cuGetErrorString(int, const char **text)
{
	return answer(text, "a stand-in failure");
}
int cuDeviceGetCount(int *count)
{
	return answer(count, cards);
}
int cuDeviceGet(int *device, int card)
{
	return answer(device, card);
}
int cuDeviceTotalMem_v2(size_t *bytes, int)
{
	return answer(bytes, 1U << 30);
}
int cuDeviceCanAccessPeer(int *can, int a, int b)
{
	return answer(can, are_peers(a, b));
}

int cuDeviceGetName(char *name, int size, int)
{
	return std::snprintf(name, size, "stand-in") < 0;
}

int cuDeviceGetPCIBusId(char *address, int size, int card)
{
	return std::snprintf(address, size, "0000:%02X:00.0", 0xa0 + card) < 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int)
{
	return answer(value, attribute == CUABI_ATTRIBUTE_ASYNC_ENGINE_COUNT ? 2 : 16);
}

int cuDevicePrimaryCtxRetain(cu_context *context, int card)
{
	*context = &driver.contexts[card];
	return count_object(1);
}

int cuDevicePrimaryCtxRelease_v2(int)
{
	return count_object(-1);
}
int cuCtxSetCurrent(cu_context context)
{
	return answer(&current, context);
}

int cuCtxEnablePeerAccess(cu_context peer, unsigned int)
{
	const auto held = guard();

	if (!are_peers(current->card, peer->card))
		return complain("peer access to a card that is no peer");
	return driver.enabled_peers.emplace(current->card, peer->card).second ?
		       0 :
		       CUABI_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

int cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	*least = 0;
	return answer(greatest, -5);
}

int cuStreamCreateWithPriority(cu_stream *stream, unsigned int flags, int)
{
	const auto held = guard();

	if (flags != CUABI_STREAM_NON_BLOCKING)
		return complain("a stream that the default stream would block");
	*stream = new CUstream_st{ current->card };
	driver.log.streams_created++;
	return count_object(1);
}

int cuStreamDestroy_v2(cu_stream stream)
{
	delete stream;
	return count_object(-1);
}

int cuStreamQuery(cu_stream stream)
{
	const auto held = guard();

	return std::exchange(stream->polled, true) ? drain(stream) : CUABI_ERROR_NOT_READY;
}

int cuStreamSynchronize(cu_stream stream)
{
	return drain(stream);
}

int cuEventCreate(cu_event *event, unsigned int)
{
	*event = new CUevent_st{ current->card };
	return count_object(1);
}

int cuEventDestroy_v2(cu_event event)
{
	delete event;
	return count_object(-1);
}

int cuEventRecord(cu_event event, cu_stream stream)
{
	const auto held = guard();

	return event->card == stream->card ? answer(&event->stream, stream) :
					     complain("an event of another context");
}

int cuEventSynchronize(cu_event event)
{
	return drain(event->stream);
}

int cuMemAlloc_v2(cu_address *address, size_t size)
{
	return answer(address, reinterpret_cast<cu_address>(allocate(current->card, size)));
}

int cuMemFree_v2(cu_address address)
{
	return release(pointer(address));
}
int cuMemHostAlloc(void **memory, size_t size, unsigned int)
{
	return answer(memory, allocate(host, size));
}
int cuMemFreeHost(void *memory)
{
	return release(memory);
}

int cuMemsetD8Async(cu_address to, unsigned char value, size_t size, cu_stream stream)
{
	const auto held = guard();

	stream->queued.emplace_back([=] { std::memset(pointer(to), value, size); });
	return 0;
}

int cuPointerGetAttribute(void *type, int, cu_address address)
{
	const auto held = guard();

	return lies_on(host, pointer(address), 1) ?
		       answer(static_cast<int *>(type), CUABI_MEMORYTYPE_HOST) :
		       invalid_value;
}

int cuMemcpyHtoDAsync_v2(cu_address to, const void *from, size_t size, cu_stream stream)
{
	return queue_copy({ host, stream->card, size }, pointer(to), from, stream);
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

int cuModuleGetFunction(cu_function *function, cu_module module, const char *)
{
	return answer(function, reinterpret_cast<cu_function>(module));
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cu_function, int, size_t)
{
	return answer(blocks, 8);
}

int cuLaunchKernel(cu_function function, unsigned int, unsigned int, unsigned int, unsigned int,
		   unsigned int, unsigned int, unsigned int, cu_stream stream, void **, void **)
{
	const auto held = guard();

	return reinterpret_cast<cu_context>(function)->card == stream->card ?
		       0 :
		       complain("a kernel of another context");
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // extern "C"
