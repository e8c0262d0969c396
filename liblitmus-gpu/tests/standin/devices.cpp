// SPDX-License-Identifier: MIT
// The stand-in's cards and their contexts.
#include <cstdio>
#include <cstring>
#include <future>
#include <thread>

#include <unistd.h>

#include "state.h"

using namespace standin;

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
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
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // extern "C"
