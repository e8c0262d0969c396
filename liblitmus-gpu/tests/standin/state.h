// SPDX-License-Identifier: MIT
// What the stand-in's files share: the driver's objects, its one lock, and its log.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "device/cuda_abi.h"
#include "standin.h"

// Each definition must match the library's declaration.
extern "C" {
#define DECLARE(symbol, parameters) int symbol parameters;
CUABI_FUNCTIONS(DECLARE)
CUABI_STREAM_WRITE_FUNCTIONS(DECLARE)
CUABI_VIRTUAL_MEMORY_FUNCTIONS(DECLARE)
#undef DECLARE
}

struct CUfunc_st {
	int card;
	bool copies;
};

struct CUctx_st {
	int card;
	CUfunc_st spin = { card, false }, copy = { card, true };
};

struct CUstream_st {
	int card;
	std::vector<std::function<void()>> queued;
	bool polled = false;
};

namespace standin {

constexpr int invalid_value = 1, illegal_address = 700;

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
};

extern Driver driver;
extern thread_local cu_context current;

inline auto guard()
{
	return std::unique_lock(driver.mutex);
}

int complain(const std::string &text);
int count_object(int change);
bool lies_on(int card, const void *memory, size_t bytes);

inline void *pointer(cu_address address)
{
	return reinterpret_cast<void *>(address);
}

template <typename T>
int answer(T *to, std::type_identity_t<T> value)
{
	*to = value;
	return 0;
}

} // namespace standin
