// SPDX-License-Identifier: MIT
#include <future>

#include "figures.h"
#include "on_card.h"

namespace bench {
namespace {

template <typename Step>
Samples time_after_warm_up(int count, const Step &step)
{
	Samples samples;

	step();
	samples.reserve(count);
	repeat(0, count, step, [&](double one_ns) { samples.push_back(one_ns); });
	return samples;
}

Samples emulated_ns(lgpu_direction direction, size_t size, size_t chunk, int count)
{
	lgpu_domain_params params = private_domain(LGPU_DEVICE_EMULATED);

	params.arbitration = LGPU_DRIVER;
	params.chunk_bytes = chunk;
	const Domain domain(params);
	const Copier copier(domain, size);

	return time_after_warm_up(count, [&] { copier.copy(LGPU_METHOD_DMA, direction, size); });
}

} // namespace

Samples baseline_ns(const Copier &copier, lgpu_direction direction, size_t size, size_t chunk,
		    int count)
{
	void *device = lgpu_buffer_address(copier.plain, 0);

	// This thread is a task already.
	if (copier.task.info().device == LGPU_DEVICE_EMULATED)
		return std::async(std::launch::async, emulated_ns, direction, size, chunk, count)
			.get();
	return time_after_warm_up(count,
				  [&] { plain_copy(device, copier.host, direction, size, chunk); });
}

} // namespace bench
