// SPDX-License-Identifier: MIT
#include "standin.h"

#include <cstdio>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/cuda_abi.h"

using namespace standin;

struct CUfunc_st {
	int card;
	bool copies;
};

struct CUctx_st {
	int card;
	CUfunc_st spin = { card, false }, copy = { card, true };
};

struct CUextMemory_st {
	int fd;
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
constexpr size_t alignment = 256, granularity = 64 << 10;

struct Allocation {
	int card;
	size_t size;
	std::vector<char> bytes; // empty if the memory is registered, or imported
	unsigned int readers = ~0U; // a bit for each card; mapped memory begins with none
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
	return found->second.card == card && start + bytes <= found->first + found->second.size;
}

bool may_read(int card, const void *memory)
{
	return std::prev(driver.allocations.upper_bound(static_cast<const char *>(memory)))
			       ->second.readers >>
		       card &
	       1;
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
	Allocation allocation = { card, size, std::vector<char>(size + alignment, '?') };
	char *memory = allocation.bytes.data();

	memory += -reinterpret_cast<uintptr_t>(memory) % alignment;
	driver.allocations.emplace(memory, std::move(allocation));
	count_object(1);
	return memory;
}

int adopt(int card, void *memory, size_t size)
{
	const auto held = guard();

	driver.allocations.emplace(static_cast<char *>(memory), Allocation{ card, size });
	return count_object(1);
}

int release(void *memory)
{
	const auto held = guard();
	const auto found = driver.allocations.extract(static_cast<const char *>(memory));

	if (!found)
		return complain("a free of what was not allocated");
	if (found.mapped().card != host && found.mapped().bytes.empty())
		munmap(memory, found.mapped().size);
	return count_object(-1);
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
CUABI_STREAM_WRITE_FUNCTIONS(DECLARE)
CUABI_VIRTUAL_MEMORY_FUNCTIONS(DECLARE)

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
int cuGetErrorString(int error, const char **text)
{
	return answer(text,
		      error == CUABI_ERROR_OUT_OF_MEMORY ? "out of memory" : "a stand-in failure");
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
	return answer(bytes, card_bytes);
}
int cuDeviceCanAccessPeer(int *can, int a, int b)
{
	return answer(can, are_peers(a, b));
}

int cuDeviceGetName(char *name, int size, int)
{
	return std::snprintf(name, size, "stand-in") < 0;
}

int cuDeviceGetUuid_v2(cu_uuid *uuid, int card)
{
	std::memset(uuid, card, sizeof(*uuid));
	return 0;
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
int cuCtxGetCurrent(cu_context *context)
{
	return answer(context, current);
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

int cuStreamWriteValue32_v2(cu_stream stream, cu_address flag, unsigned int value, unsigned int)
{
	if (!drain(stream))
		*static_cast<unsigned int *>(pointer(flag)) = value;
	return 0;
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

int cuEventQuery(cu_event event)
{
	return cuStreamQuery(event->stream);
}

int cuEventSynchronize(cu_event event)
{
	return drain(event->stream);
}

int cuMemAlloc_v2(cu_address *address, size_t size)
{
	if (size > card_bytes)
		return CUABI_ERROR_OUT_OF_MEMORY;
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

int cuMemHostRegister_v2(void *memory, size_t size, unsigned int)
{
	return adopt(host, memory, size);
}
int cuMemHostUnregister(void *memory)
{
	return release(memory);
}
int cuMemHostGetDevicePointer_v2(cu_address *address, void *memory, unsigned int)
{
	return answer(address, reinterpret_cast<cu_address>(memory));
}

int cuImportExternalMemory(cu_external *external, const cu_external_handle *handle)
{
	*external = new CUextMemory_st{ handle->fd };
	return count_object(1);
}

int cuExternalMemoryGetMappedBuffer(cu_address *address, cu_external external,
				    const cu_external_range *range)
{
	void *memory =
		mmap(nullptr, range->size, PROT_READ | PROT_WRITE, MAP_SHARED, external->fd, 0);

	*address = reinterpret_cast<cu_address>(memory);
	return adopt(current->card, memory, range->size);
}

int cuDestroyExternalMemory(cu_external external)
{
	close(external->fd);
	delete external;
	return count_object(-1);
}

int cuMemGetAllocationGranularity(size_t *bytes, const cu_memory_kind *, int)
{
	return answer(bytes, granularity);
}

// A handle is a descriptor. The card's number is what the file has beyond its last granule.
int cuMemCreate(cu_memory *handle, size_t size, const cu_memory_kind *kind, unsigned long long)
{
	const auto held = guard();

	if (size % granularity || kind->handle_types != CUABI_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
		return complain("memory of an odd size, or that cannot be exported");
	const int fd = memfd_create("stand-in", MFD_CLOEXEC);

	if (ftruncate(fd, static_cast<off_t>(size) + kind->location.card) || write(fd, "?", 1) != 1)
		return CUABI_ERROR_OUT_OF_MEMORY;
	*handle = fd;
	return count_object(1);
}

int cuMemRelease(cu_memory handle)
{
	close(static_cast<int>(handle));
	return count_object(-1);
}

int cuMemExportToShareableHandle(void *fd, cu_memory handle, int, unsigned long long)
{
	return answer(static_cast<int *>(fd), dup(static_cast<int>(handle)));
}

int cuMemImportFromShareableHandle(cu_memory *handle, void *fd, int)
{
	*handle = dup(static_cast<int>(reinterpret_cast<intptr_t>(fd)));
	return count_object(1);
}

int cuMemAddressReserve(cu_address *address, size_t size, size_t, cu_address, unsigned long long)
{
	*address = reinterpret_cast<cu_address>(
		mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return count_object(1);
}

int cuMemAddressFree(cu_address address, size_t size)
{
	munmap(pointer(address), size);
	return count_object(-1);
}

int cuMemMap(cu_address address, size_t size, size_t, cu_memory handle, unsigned long long)
{
	const auto held = guard();
	const int fd = static_cast<int>(handle);
	struct stat status = {};

	if (fstat(fd, &status) || status.st_size / granularity * granularity != size ||
	    mmap(pointer(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
		    MAP_FAILED)
		return complain("a mapping of less or more than the whole");
	driver.allocations.emplace(
		static_cast<char *>(pointer(address)),
		Allocation{ static_cast<int>(status.st_size % granularity), size, {}, 0 });
	return count_object(1);
}

int cuMemUnmap(cu_address address, size_t)
{
	const auto held = guard();

	return driver.allocations.erase(static_cast<char *>(pointer(address))) ?
		       count_object(-1) :
		       complain("an unmapping of what was not mapped");
}

int cuMemSetAccess(cu_address address, size_t, const cu_access *readers, size_t count)
{
	const auto held = guard();
	Allocation &memory = driver.allocations.at(static_cast<char *>(pointer(address)));

	for (const cu_access &reader : std::span(readers, count)) {
		if (reader.location.card != memory.card &&
		    !are_peers(reader.location.card, memory.card))
			return complain("access for a card that is no peer");
		memory.readers |= 1U << reader.location.card;
	}
	return 0;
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
