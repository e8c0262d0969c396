// SPDX-License-Identifier: MIT
#include "device/cuda_driver.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "domain/sysfs.h"

struct cuda_driver cuda;
static char why_unusable[LGPU_TEXT_SIZE];

struct symbol {
	const char *name;
	void *pointer;
};

#define SYMBOL(symbol, parameters) { #symbol, &cuda.symbol },
static const struct symbol required[] = { CUABI_FUNCTIONS(SYMBOL) };
static const struct symbol stream_writes[] = { CUABI_STREAM_WRITE_FUNCTIONS(SYMBOL) };
static const struct symbol virtual_memory[] = { CUABI_VIRTUAL_MEMORY_FUNCTIONS(SYMBOL) };
static const struct symbol green[] = { CUABI_GREEN_FUNCTIONS(SYMBOL) };

/* Returns the first name that is missing. */
static const char *resolve(void *library, const struct symbol *symbols, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		void *address = dlsym(library, symbols[i].name);

		if (!address)
			return symbols[i].name;
		memcpy(symbols[i].pointer, &address, sizeof(address));
	}
	return NULL;
}

static int initialise(void)
{
	const char *path = secure_getenv("LGPU_CUDA_DRIVER"), *missing;
	void *library = dlopen(path ? path : "libcuda.so.1", RTLD_NOW);
	int err;

	if (!library)
		return fail(LGPU_ENOGPU, "no NVIDIA driver (%s)", dlerror());
	missing = resolve(library, required, ARRAY_SIZE(required));
	if (missing)
		return fail(LGPU_ENOGPU, "the NVIDIA driver is too old: it lacks %s", missing);
	cuda.has_stream_writes = !resolve(library, stream_writes, ARRAY_SIZE(stream_writes));
	cuda.has_virtual_memory = !resolve(library, virtual_memory, ARRAY_SIZE(virtual_memory));
	cuda.has_green_contexts = !resolve(library, green, ARRAY_SIZE(green));

	err = CUDA(cuInit, 0);
	err = err ?: CUDA(cuDriverGetVersion, &cuda.version);
	err = err ?: CUDA(cuDeviceGetCount, &cuda.cards);
	if (!err && cuda.cards <= 0)
		return fail(LGPU_ENOGPU, "the NVIDIA driver sees no card");
	return err;
}

static void initialise_once(void)
{
	if (initialise())
		snprintf(why_unusable, sizeof(why_unusable), "%s", lgpu_last_error());
}

/*
 * Two defaults of the driver make tasks wait for each other unseen by any lock: streams share eight
 * hardware queues, and a kernel is loaded at its first launch, which stalls every thread. The
 * driver reads these settings once, maybe at the program's own first call, and setenv() is safe
 * only before there are threads: hence a constructor. The user's own values stand.
 */
__attribute__((constructor)) static void set_driver_defaults(void)
{
	setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
	setenv("CUDA_MODULE_LOADING", "EAGER", 0);
}

int cuda_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, initialise_once);
	return why_unusable[0] ? fail(LGPU_ENOGPU, "%s", why_unusable) : 0;
}

int cuda_failure(const char *call, int result)
{
	const char *meaning = NULL;

	cuda.cuGetErrorString(result, &meaning);
	explain("%s: %s (CUDA error %d)", call, meaning ? meaning : "unknown error", result);
	return result == CUABI_ERROR_OUT_OF_MEMORY ? -ENOMEM : -LGPU_EDEVICE;
}

/* How many sets of at least @sm_count SMs the card gives; 0 if it cannot be cut. */
static unsigned int count_parts(int device, unsigned int sm_count, struct cu_resource *whole)
{
	unsigned int parts = 0;

	if (!cuda.has_green_contexts ||
	    cuda.cuDeviceGetDevResource(device, whole, CUABI_RESOURCE_TYPE_SM) ||
	    cuda.cuDevSmResourceSplitByCount(NULL, &parts, whole, NULL, 0, sm_count))
		return 0;
	return parts;
}

int cuda_describe_card(unsigned int card, struct lgpu_card_info *info)
{
	int device = 0, sm_count = 0, engines = 0, err;
	struct cu_resource whole = { 0 };
	size_t memory = 0;

	memset(info, 0, sizeof(*info));
	err = CUDA(cuDeviceGet, &device, (int)card);
	err = err ?: CUDA(cuDeviceGetName, info->name, sizeof(info->name), device);
	if (!err)
		err = CUDA(cuDeviceGetPCIBusId, info->pci_address, sizeof(info->pci_address),
			   device);
	err = err ?: CUDA(cuDeviceTotalMem_v2, &memory, device);
	if (!err)
		err = CUDA(cuDeviceGetAttribute, &sm_count, CUABI_ATTRIBUTE_MULTIPROCESSOR_COUNT,
			   device);
	if (!err)
		err = CUDA(cuDeviceGetAttribute, &engines, CUABI_ATTRIBUTE_ASYNC_ENGINE_COUNT,
			   device);
	if (err)
		return err;
	for (char *c = info->pci_address; *c; c++)
		*c = (char)tolower((unsigned char)*c); /* as sysfs spells it */
	info->memory_bytes = memory;
	info->sm_count = (uint32_t)sm_count;
	info->copy_engines = (uint32_t)engines;
	info->max_partitions = (uint32_t)max_u64(1, count_parts(device, 1, &whole));
	info->numa_node = sysfs_pci_node(info->pci_address);
	return 0;
}

int cuda_split_card(unsigned int card, unsigned int count, struct cu_resource *parts)
{
	struct cu_resource whole = { 0 };
	unsigned int most, sm_count;
	int device, err = CUDA(cuDeviceGet, &device, (int)card);

	if (err)
		return err;
	most = count_parts(device, 1, &whole);
	if (!most)
		return fail(ENOTSUP,
			    "card %u cannot be partitioned: that needs green contexts, "
			    "from CUDA 12.5 on",
			    card);
	if (most < count)
		return fail(EINVAL, "partitions is %u, but card %u gives %u at most", count, card,
			    most);
	/* SMs come in clusters of uneven size, so the plain share may give too few sets. */
	sm_count = whole.sm_count / count;
	while (sm_count > 1 && count_parts(device, sm_count, &whole) < count)
		sm_count--;
	return CUDA(cuDevSmResourceSplitByCount, parts, &count, &whole, NULL, 0, sm_count);
}

static bool can_copy_from(unsigned int card, unsigned int source)
{
	int a, b, can = 0;

	return card == source ||
	       (!cuda.cuDeviceGet(&a, (int)card) && !cuda.cuDeviceGet(&b, (int)source) &&
		!cuda.cuDeviceCanAccessPeer(&can, a, b) && can);
}

int cuda_probe(struct card *cards, unsigned int count, unsigned int partitions)
{
	struct cu_resource parts[LGPU_MAX_GPUS];
	int err = cuda_load();

	if (err)
		return err;
	if (count > (unsigned int)cuda.cards)
		return fail(LGPU_ENOGPU,
			    "%u cards are asked for, but this host has %d: ask for fewer, "
			    "partition one, or use the emulated device",
			    count, cuda.cards);
	for (unsigned int i = 0; i < count; i++) {
		err = cuda_describe_card(i, &cards[i].info);
		parts[0].sm_count = cards[i].info.sm_count;
		if (!err && partitions > 1)
			err = cuda_split_card(i, partitions, parts);
		if (err)
			return err;
		cards[i].partition_sm_count = parts[0].sm_count;
		cards[i].peers = 0;
		for (unsigned int source = 0; source < count; source++)
			if (can_copy_from(i, source))
				cards[i].peers |= bit(source);
	}
	return 0;
}

/* The driver names its threads "cuda-EvtHandlr" and "cuda" followed by hexadecimal digits. */
static bool is_driver_thread(const char *name)
{
	return !strcmp(name, "cuda-EvtHandlr") ||
	       (!strncmp(name, "cuda", 4) && strspn(name + 4, "0123456789abcdef") >= 8);
}

void cuda_find_driver_threads(struct helpers *helpers)
{
	DIR *threads = opendir("/proc/self/task");
	char path[64], name[32];

	if (!threads)
		return;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
		if (tid > 0 && read_line(path, name, sizeof(name)) && is_driver_thread(name))
			helpers_add(helpers, tid, LGPU_TRACE_NONE);
	}
	closedir(threads);
}
