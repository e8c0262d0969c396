// SPDX-License-Identifier: MIT
// A stand-in for the Vulkan loader and its driver. Device memory is a memory file. The last card
// has none that the host can map, but it has the pinned kind that must not be taken for that.
#include <array>
#include <cstring>
#include <map>
#include <string_view>

#include <sys/mman.h>
#include <unistd.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "standin.h"

struct VkPhysicalDevice_T {
	unsigned char card;
};

struct VkInstance_T {
	// In another order than CUDA's, as they may be on a real host.
	std::array<VkPhysicalDevice_T, standin::cards> cards = { { { 3 }, { 2 }, { 1 }, { 0 } } };
};

struct VkDevice_T {};

struct VkDeviceMemory_T {
	int fd;
	size_t bytes;
	void *host = nullptr;
};

namespace {

constexpr VkMemoryPropertyFlags visible =
	VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr uint32_t mappable_type = 2;

VkResult vkCreateInstance(const VkInstanceCreateInfo *, const void *, VkInstance *instance)
{
	*instance = new VkInstance_T;
	return VK_SUCCESS;
}

void vkDestroyInstance(VkInstance instance, const void *)
{
	delete instance;
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *cards)
{
	for (*count = 0; *count < standin::cards; ++*count)
		cards[*count] = &instance->cards.at(*count);
	return VK_SUCCESS;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice card, VkPhysicalDeviceProperties2 *properties)
{
	std::memset(static_cast<VkPhysicalDeviceIDProperties *>(properties->pNext)->deviceUUID,
		    card->card, VK_UUID_SIZE);
}

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice card,
					 VkPhysicalDeviceMemoryProperties *memory)
{
	*memory = { mappable_type + (card->card != standin::unmappable_card),
		    { { VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT },
		      { visible },
		      { VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | visible } } };
}

VkResult vkCreateDevice(VkPhysicalDevice, const void *, const void *, VkDevice *device)
{
	*device = new VkDevice_T;
	return VK_SUCCESS;
}

void vkDestroyDevice(VkDevice device, const void *)
{
	delete device;
}

VkResult vkAllocateMemory(VkDevice, const VkMemoryAllocateInfo *info, const void *,
			  VkDeviceMemory *memory)
{
	const auto *import = static_cast<const VkImportMemoryFdInfoKHR *>(info->pNext);

	if (info->memoryTypeIndex != mappable_type)
		return VK_ERROR_UNKNOWN;
	if (info->allocationSize > standin::mappable_bytes)
		return VK_ERROR_OUT_OF_DEVICE_MEMORY;
	if (import->sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR) {
		*memory = new VkDeviceMemory_T{ import->fd, info->allocationSize };
		return VK_SUCCESS;
	}
	const std::string stale(info->allocationSize, '?');

	*memory = new VkDeviceMemory_T{ memfd_create("stand-in", MFD_CLOEXEC), stale.size() };
	return write((*memory)->fd, stale.data(), stale.size()) > 0 ? VK_SUCCESS : VK_ERROR_UNKNOWN;
}

void vkFreeMemory(VkDevice, VkDeviceMemory memory, const void *)
{
	if (memory->host)
		munmap(memory->host, memory->bytes);
	close(memory->fd);
	delete memory;
}

VkResult vkMapMemory(VkDevice, VkDeviceMemory memory, VkDeviceSize, VkDeviceSize, VkFlags,
		     void **host)
{
	*host = memory->host =
		mmap(nullptr, memory->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);
	return VK_SUCCESS;
}

VkResult vkGetMemoryFdKHR(VkDevice, const VkMemoryGetFdInfoKHR *info, int *fd)
{
	*fd = dup(info->memory->fd);
	return VK_SUCCESS;
}

} // namespace

#define ENTRY(name)                                                 \
	{                                                           \
#name, reinterpret_cast < PFN_vkVoidFunction>(name) \
	}

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance, const char *name)
{
	static const std::map<std::string_view, PFN_vkVoidFunction> functions = {
		ENTRY(vkCreateInstance),
		ENTRY(vkDestroyInstance),
		ENTRY(vkEnumeratePhysicalDevices),
		ENTRY(vkGetPhysicalDeviceProperties2),
		ENTRY(vkGetPhysicalDeviceMemoryProperties),
		ENTRY(vkCreateDevice),
		ENTRY(vkDestroyDevice),
		ENTRY(vkAllocateMemory),
		ENTRY(vkFreeMemory),
		ENTRY(vkMapMemory),
		ENTRY(vkGetMemoryFdKHR),
	};

	return functions.at(name);
}
