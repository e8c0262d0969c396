// SPDX-License-Identifier: MIT
#include "copier.h"

#include <algorithm>
#include <cstring>

namespace bench {

lgpu_device device_named(const std::string &name)
{
	if (name == "cuda")
		return LGPU_DEVICE_CUDA;
	if (name == "emulated")
		return LGPU_DEVICE_EMULATED;
	if (name != "auto")
		throw std::runtime_error("the device is '" + name +
					 "': give auto, cuda or emulated");
	return static_cast<lgpu_device>(Domain(private_domain(LGPU_DEVICE_AUTO)).info().device);
}

lgpu_domain_params private_domain(lgpu_device device, uint32_t modes)
{
	return { .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE |
			  LGPU_DOMAIN_NO_CPU_PRIORITIES | modes,
		 .backend = LGPU_BACKEND_POSIX,
		 .device = device,
		 .tokens_per_gpu = LGPU_TOKENS_UNLIMITED };
}

lgpu_buffer *mapped_buffer(const Task &task, size_t bytes, unsigned int flags, std::string &why_not)
{
	lgpu_buffer *created = nullptr;
	const int result = lgpu_buffer_create(task, &created, bytes, flags);

	if (result != -LGPU_ENOMAPPING)
		check(result);
	else
		why_not = lgpu_last_error();
	return created;
}

void fill(void *memory, size_t bytes, uint32_t seed)
{
	uint64_t state = seed;

	for (size_t done = 0; done < bytes; done += sizeof(state)) {
		state = state * 6364136223846793005 + 1442695040888963407; // Knuth's MMIX
		const uint64_t word = state ^ state >> 32;

		if (bytes - done >= sizeof(word))
			std::memcpy(static_cast<char *>(memory) + done, &word, sizeof(word));
		else
			std::memcpy(static_cast<char *>(memory) + done, &word, bytes - done);
	}
}

Copier::Copier(const Domain &domain, size_t bytes, const lgpu_task_params &params)
	: task(domain.name(), params), plain(task.buffer(bytes)),
	  mapped(mapped_buffer(task, std::min(bytes, most_mapped_bytes), LGPU_BUFFER_MAPPED,
			       why_unmapped)),
	  host(task.pinned(bytes))
{
	if (mapped) // makes the window
		check(lgpu_buffer_set_method(task, plain, LGPU_IN, LGPU_METHOD_MEMWND));
	fill(host, bytes, 0);
	task.enter();
}

std::vector<lgpu_method> Copier::methods() const
{
	if (!mapped)
		return { LGPU_METHOD_DMA, LGPU_METHOD_BLOCK, LGPU_METHOD_BLOCK4 };
	return { LGPU_METHOD_DMA, LGPU_METHOD_IORW, LGPU_METHOD_MEMWND, LGPU_METHOD_BLOCK,
		 LGPU_METHOD_BLOCK4 };
}

void Copier::copy(lgpu_buffer *buffer, lgpu_method method, lgpu_direction direction,
		  size_t size) const
{
	check(lgpu_buffer_set_method(task, buffer, direction, method));
	check(direction == LGPU_IN ? lgpu_copy_in(task, buffer, host, size) :
				     lgpu_copy_out(task, host, buffer, size));
}

void Copier::copy(lgpu_method method, lgpu_direction direction, size_t size) const
{
	const bool wants_mapped = method == LGPU_METHOD_IORW || method == LGPU_METHOD_AUTO;

	copy(wants_mapped && mapped ? mapped : plain, method, direction, size);
}

Samples median_copy_ns(const Copier &copier, const std::vector<lgpu_method> &methods,
		       lgpu_direction direction, size_t size)
{
	constexpr size_t rounds = 11;
	constexpr size_t largest_cached_bytes = 16 * MiB; // past this, a warm-up only takes time
	std::vector<Samples> samples(methods.size());
	Samples medians_ns;

	for (size_t round = 0; round < rounds; round++) {
		for (size_t turn = 0; turn < methods.size(); turn++) {
			const size_t i = (turn + round) % methods.size();
			const auto step = [&] {
				copier.copy(copier.mapped, methods[i], direction, size);
			};
			Samples turn_ns;

			if (size <= largest_cached_bytes)
				warm_up(100 * us, step);
			repeat(300 * us, 1, step,
			       [&](double one_ns) { turn_ns.push_back(one_ns); });
			samples[i].push_back(percentile(turn_ns, 50));
		}
	}
	for (const Samples &of_method : samples)
		medians_ns.push_back(percentile(of_method, 50));
	return medians_ns;
}

} // namespace bench
