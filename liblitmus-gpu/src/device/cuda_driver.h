/* SPDX-License-Identifier: MIT */
/* The CUDA driver, loaded at run time, and what it says about the cards. */
#ifndef LGPU_CUDA_DRIVER_H
#define LGPU_CUDA_DRIVER_H

#include "device/cuda_abi.h"
#include "device/device.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define CUDA_POINTER(symbol, parameters) int(*symbol) parameters;

/* Constant once cuda_load() has succeeded. */
extern struct cuda_driver {
	CUABI_FUNCTIONS(CUDA_POINTER)
	CUABI_GREEN_FUNCTIONS(CUDA_POINTER)
	CUABI_STREAM_WRITE_FUNCTIONS(CUDA_POINTER)
	CUABI_VIRTUAL_MEMORY_FUNCTIONS(CUDA_POINTER)
	bool has_virtual_memory;
	bool has_stream_writes;
	bool has_green_contexts;
	int version;
	int cards;
} cuda;

/* Fails with -LGPU_ENOGPU unless there is a driver with a card. */
int cuda_load(void);

int cuda_failure(const char *call, int result);

static inline int cuda_checked(const char *call, int result)
{
	return likely(!result) ? 0 : cuda_failure(call, result);
}

/* Calls the driver, and turns its result into one of ours. */
#define CUDA(symbol, ...) cuda_checked(#symbol, cuda.symbol(__VA_ARGS__))

int cuda_describe_card(unsigned int card, struct lgpu_card_info *info);
/* Cuts a card into @count equal sets of SMs, as large as the hardware allows. */
int cuda_split_card(unsigned int card, unsigned int count, struct cu_resource *parts);
int cuda_probe(struct card *cards, unsigned int count, unsigned int partitions);
/* A task asleep on the GPU is woken through these threads of the driver's. */
void cuda_find_driver_threads(struct helpers *helpers);

#endif
