// SPDX-License-Identifier: MIT
// The CUDA driver, loaded at run time as liblitmus-gpu loads it. PTask launches through it, on the
// streams that the library lends, and leaves memory and copies to the library.
#pragma once

#include "cuda_abi.hpp"
#include "ptask/code.hpp"

namespace ptask::detail {

struct Driver {
	PTASK_CUDA_FUNCTIONS(PTASK_POINTER)
};

// Throws if the driver is too old.
void load_driver();
// Once that has succeeded.
const Driver &driver() noexcept;
std::string describe_result(int result);
// Throws unless @result is 0.
void check_cuda(int result, const std::string &context);
// Gives null, or else the name of a missing symbol.
const char *find_symbols(void *library,
			 std::initializer_list<std::pair<const char *, void *>> symbols);

#define PTASK_SYMBOL(symbol, parameters) { #symbol, &table.symbol },

// Null if the driver is too old.
void *current_context() noexcept;

// Makes a context the calling thread's for a while.
class InContext {
public:
	explicit InContext(void *context);
	InContext(const InContext &) = delete;
	~InContext();

private:
	void *before = nullptr;
};

int launch_kernel(void *kernel, const Call &call);

} // namespace ptask::detail
