// SPDX-License-Identifier: MIT
// The stand-in's memory: allocated, registered, imported and mapped.
#include <span>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state.h"

using namespace standin;

struct CUextMemory_st {
	int fd;
};

namespace {

constexpr size_t alignment = 256, granularity = 64 << 10;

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

} // namespace

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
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

int cuPointerGetAttribute(void *type, int, cu_address address)
{
	const auto held = guard();

	return lies_on(host, pointer(address), 1) ?
		       answer(static_cast<int *>(type), CUABI_MEMORYTYPE_HOST) :
		       invalid_value;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // extern "C"
