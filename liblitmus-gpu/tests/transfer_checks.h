// SPDX-License-Identifier: MIT
// What must hold of schemes and methods on every device: emulated, the stand-in, and a card.
#pragma once

#include "litmus_gpu_shared.h"
#include "support.h"

constexpr lgpu_method explicit_methods[] = { LGPU_METHOD_DMA, LGPU_METHOD_IORW, LGPU_METHOD_MEMWND,
					     LGPU_METHOD_BLOCK, LGPU_METHOD_BLOCK4 };

void set_methods(lgpu_task *task, lgpu_buffer *buffer, lgpu_method in, lgpu_method out);

// Every method that the scheme allows, at odd sizes and offsets, from pinned and pageable memory.
void expect_copies_intact(const lgpu_domain_params &params, unsigned int scheme,
			  const std::vector<size_t> &sizes);
void expect_another_process_to_share(const lgpu_domain_params &params, unsigned int scheme);
// Several tasks of each kind copy at once, both ways, and each gets its own bytes back.
Trace expect_rival_copies_intact(const lgpu_domain_params &params, size_t size, int jobs);

struct SharedDeleter {
	void operator()(lgpu_buffer *buffer) const { lgpu_shared_destroy(buffer); }
};
using Shared = std::unique_ptr<lgpu_buffer, SharedDeleter>;

Shared make_shared(lgpu_domain *domain, uint64_t gpus, size_t size, unsigned int flags = 0);
unsigned char *bytes_of(const Shared &buffer);
// Copies pieces in, in reverse order, and out again.
void scatter_and_gather(const Domain &domain, size_t count, size_t size);
// A task on one GPU copies in, and a task on the other fetches that and copies it out.
void hand_across(const Domain &domain, int from_gpu, int to_gpu, size_t size);
// Another process inverts an exportable buffer on the domain's last GPU, and in pinned memory.
void expect_another_member_to_share(const lgpu_domain_params &params);
