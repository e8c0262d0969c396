// SPDX-License-Identifier: MIT
#include "mapping/vulkan.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define HANDLE_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define MAPPABLE                                                                     \
	(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | \
	 VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define PAGE_BYTES ((size_t)64 << 10)

/* clang-format off */
#define FUNCTIONS(X) \
	X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties2) \
	X(vkGetPhysicalDeviceMemoryProperties) X(vkCreateDevice) X(vkDestroyDevice) \
	X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) X(vkGetMemoryFdKHR)
/* clang-format on */
#define POINTER(name) PFN_##name name;
#define RESOLVE(name) found = found && (card->name = (PFN_##name)find(card->instance, #name));

/* Open for as long as some memory is on it. */
struct vulkan_card {
	struct vulkan_card *next;
	unsigned int users;
	pid_t pid; /* a child of a fork must open its own */
	uint8_t uuid[UUID_BYTES];
	VkInstance instance;
	VkDevice device;
	uint32_t memory_type;
	FUNCTIONS(POINTER)
};

static pthread_mutex_t cards_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct vulkan_card *cards;

#define unavailable(format, ...) \
	fail(LGPU_ENOMAPPING, "device memory cannot be mapped: " format, ##__VA_ARGS__)

static int checked(const char *call, VkResult result)
{
	if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY)
		return fail(ENOMEM, "%s: no mappable device memory is left", call);
	return result < 0 ? unavailable("%s gave Vulkan error %d", call, result) : 0;
}

#define VULKAN(card, name, ...) checked(#name, (card)->name(__VA_ARGS__))

/* The loader is never closed: drivers leave threads and exit handlers behind. */
static int open_instance(struct vulkan_card *card)
{
	const char *path = secure_getenv("LGPU_VULKAN_LOADER");
	void *loader = dlopen(path ? path : "libvulkan.so.1", RTLD_NOW);
	void *entry = loader ? dlsym(loader, "vkGetInstanceProcAddr") : NULL;
	const VkApplicationInfo application = { VK_STRUCTURE_TYPE_APPLICATION_INFO,
						.apiVersion = VK_API_VERSION_1_1 };
	const VkInstanceCreateInfo info = { VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
					    .pApplicationInfo = &application };
	PFN_vkGetInstanceProcAddr find;
	PFN_vkCreateInstance create;
	bool found = true;

	if (!entry)
		return unavailable("there is no Vulkan loader; install libvulkan1 (%s)", dlerror());
	memcpy(&find, &entry, sizeof(entry));
	create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
	if (!create || create(&info, NULL, &card->instance))
		return unavailable("Vulkan finds no driver; install NVIDIA's (in a container, add "
				   "graphics to NVIDIA_DRIVER_CAPABILITIES)");
	FUNCTIONS(RESOLVE)
	return found ? 0 : unavailable("the Vulkan driver cannot export memory");
}

static int find_card(const struct vulkan_card *card, VkPhysicalDevice *found)
{
	VkPhysicalDevice all[LGPU_MAX_GPUS];
	uint32_t count = ARRAY_SIZE(all);
	int err = VULKAN(card, vkEnumeratePhysicalDevices, card->instance, &count, all);

	for (uint32_t i = 0; !err && i < count; i++) {
		VkPhysicalDeviceIDProperties ids = {
			VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES
		};
		VkPhysicalDeviceProperties2 properties = {
			VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &ids
		};

		card->vkGetPhysicalDeviceProperties2(all[i], &properties);
		if (!memcmp(ids.deviceUUID, card->uuid, UUID_BYTES)) {
			*found = all[i];
			return 0;
		}
	}
	return err ?: unavailable("no Vulkan driver serves the card; install NVIDIA's");
}

static int find_memory_type(struct vulkan_card *card, VkPhysicalDevice physical)
{
	VkPhysicalDeviceMemoryProperties memory;

	card->vkGetPhysicalDeviceMemoryProperties(physical, &memory);
	for (; card->memory_type < memory.memoryTypeCount; card->memory_type++)
		if ((memory.memoryTypes[card->memory_type].propertyFlags & MAPPABLE) == MAPPABLE)
			return 0;
	return unavailable("the card has no memory that is both device-local and host-visible");
}

static int open_device(struct vulkan_card *card)
{
	static const char *const extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
	static const float priority;
	/* Vulkan wants a queue, though nothing is ever submitted. */
	const VkDeviceQueueCreateInfo queue = { VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
						.queueCount = 1, .pQueuePriorities = &priority };
	const VkDeviceCreateInfo info = { VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
					  .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
					  .enabledExtensionCount = 1,
					  .ppEnabledExtensionNames = &extension };
	VkPhysicalDevice physical = NULL;
	int err = find_card(card, &physical);

	err = err ?: find_memory_type(card, physical);
	return err ?: VULKAN(card, vkCreateDevice, physical, &info, NULL, &card->device);
}

static void close_card(struct vulkan_card *card)
{
	if (card->device)
		card->vkDestroyDevice(card->device, NULL);
	if (card->vkDestroyInstance)
		card->vkDestroyInstance(card->instance, NULL);
	free(card);
}

static struct vulkan_card **link_to(const uint8_t *uuid)
{
	struct vulkan_card **link = &cards;

	while (*link && ((*link)->pid != getpid() || memcmp((*link)->uuid, uuid, UUID_BYTES) != 0))
		link = &(*link)->next;
	return link;
}

static int open_card(struct vulkan_card **link, const uint8_t *uuid)
{
	struct vulkan_card *card = calloc(1, sizeof(*card));
	int err;

	if (!card)
		return refuse(ENOMEM);
	card->pid = getpid();
	memcpy(card->uuid, uuid, UUID_BYTES);
	err = open_instance(card) ?: open_device(card);
	if (err)
		close_card(card);
	else
		*link = card;
	return err;
}

static int get_card(struct vulkan_card **card, const uint8_t *uuid)
{
	struct vulkan_card **link;
	int err;

	pthread_mutex_lock(&cards_mutex);
	link = link_to(uuid);
	err = *link ? 0 : open_card(link, uuid);
	*card = *link;
	if (*card)
		(*card)->users++;
	pthread_mutex_unlock(&cards_mutex);
	return err;
}

static void put_card(struct vulkan_card *card)
{
	pthread_mutex_lock(&cards_mutex);
	if (!--card->users) {
		struct vulkan_card **link = &cards;

		while (*link != card)
			link = &(*link)->next;
		*link = card->next;
		close_card(card);
	}
	pthread_mutex_unlock(&cards_mutex);
}

static VkDeviceMemory handle_of(const struct vulkan_memory *memory)
{
	return (VkDeviceMemory)memory->handle;
}

static int allocate(struct vulkan_memory *memory, const void *import_or_export)
{
	const VkMemoryAllocateInfo info = { VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
					    import_or_export, memory->layout.bytes,
					    (uint32_t)memory->layout.memory_type };
	VkDeviceMemory handle = VK_NULL_HANDLE;
	int err =
		VULKAN(memory->card, vkAllocateMemory, memory->card->device, &info, NULL, &handle);

	memory->handle = err ? 0 : (uint64_t)handle;
	return err;
}

/* Frees @memory if this, or the step before that gave @err, fails. */
static int map(struct vulkan_memory *memory, int err)
{
	if (!err)
		err = VULKAN(memory->card, vkMapMemory, memory->card->device, handle_of(memory), 0,
			     VK_WHOLE_SIZE, 0, &memory->host);
	if (err)
		vulkan_free(memory);
	return err;
}

int vulkan_allocate(struct vulkan_memory *memory, const uint8_t *card, size_t size)
{
	const VkExportMemoryAllocateInfo export = { VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
						    .handleTypes = HANDLE_TYPE };
	int err;

	*memory = (struct vulkan_memory){ .layout.bytes = align_up(size, PAGE_BYTES) };
	if (memory->layout.bytes < size)
		return refuse(ENOMEM);
	err = get_card(&memory->card, card);
	if (err)
		return err;
	memcpy(memory->layout.card, card, UUID_BYTES);
	memory->layout.memory_type = memory->card->memory_type;
	return map(memory, allocate(memory, &export));
}

int vulkan_import(struct vulkan_memory *memory, const struct vulkan_layout *layout, int fd)
{
	const VkImportMemoryFdInfoKHR import = { VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR,
						 .handleType = HANDLE_TYPE, .fd = fd };
	int err;

	*memory = (struct vulkan_memory){ .layout = *layout };
	err = get_card(&memory->card, layout->card);
	if (!err && layout->memory_type != memory->card->memory_type)
		err = unavailable("the sender runs another Vulkan driver");
	err = err ?: allocate(memory, &import);
	if (err)
		close(fd); /* the driver takes only a descriptor that it has imported */
	return map(memory, err);
}

int vulkan_export(const struct vulkan_memory *memory)
{
	const VkMemoryGetFdInfoKHR info = { VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
					    .memory = handle_of(memory),
					    .handleType = HANDLE_TYPE };
	int fd = -1, err = VULKAN(memory->card, vkGetMemoryFdKHR, memory->card->device, &info, &fd);

	return err ?: fd;
}

void vulkan_free(struct vulkan_memory *memory)
{
	if (memory->handle)
		memory->card->vkFreeMemory(memory->card->device, handle_of(memory), NULL);
	if (memory->card)
		put_card(memory->card);
	*memory = (struct vulkan_memory){ 0 };
}
