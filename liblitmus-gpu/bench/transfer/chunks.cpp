// SPDX-License-Identifier: MIT
// What it costs to cut a long copy into pipelined chunks, and what a waiter gains by it.
#include <random>

#include "figures.h"
#include "partner.h"

namespace bench {
namespace {

constexpr size_t chunk_bytes = 2 * MiB, waiter_bytes = 1 * MiB;

struct Plan {
	size_t bytes;
	int rounds, arrivals;
};

constexpr Plan on_card = { 128 * MiB, 20, 300 }, emulated = { 16 * MiB, 3, 10 };
constexpr int copies_per_round = 3;

struct Times {
	double whole_ns, pipelined_ns;
};

Times measure_share(const Copier &owner, const Plan &plan, lgpu_direction direction, Result &result)
{
	const std::string suffix = direction == LGPU_IN ? "" : "_out";
	const auto copy = [&] { owner.copy(LGPU_METHOD_DMA, direction, plan.bytes); };
	Samples &whole = result.raw["one_copy" + suffix + "_ns"];
	Samples &plain = result.raw["plain_chunks" + suffix + "_ns"];
	Samples &ours = result.raw["pipelined" + suffix + "_ns"];

	for (int round = 0; round < plan.rounds; round++) {
		append(whole,
		       baseline_ns(owner, direction, plan.bytes, plan.bytes, copies_per_round));
		append(plain,
		       baseline_ns(owner, direction, plan.bytes, chunk_bytes, copies_per_round));
		copy();
		repeat(0, copies_per_round, copy, [&](double one_ns) { ours.push_back(one_ns); });
	}
	const double whole_ns = percentile(whole, 50), plain_ns = percentile(plain, 50);
	const double ours_ns = percentile(ours, 50);
	const size_t gaps = plan.bytes / chunk_bytes - 1;

	result.add("chunked_share" + suffix, whole_ns / ours_ns);
	result.add("chunked_ceiling" + suffix, whole_ns / plain_ns);
	result.add("engine_gap" + suffix + "_us",
		   (plain_ns - whole_ns) / static_cast<double>(gaps * us));
	result.add("pipelined_gap" + suffix + "_us",
		   (ours_ns - whole_ns) / static_cast<double>(gaps * us));
	return { whole_ns, ours_ns };
}

// How much later than alone the waiter is done, in units of a chunk's share of the one copy.
Samples measure_waits(const Copier &owner, Partner &waiter, const Plan &plan,
		      lgpu_direction direction, const Times &times, Result &result)
{
	const double chunk_ns = times.whole_ns * chunk_bytes / static_cast<double>(plan.bytes);
	Samples &alone = result.raw["waiter_alone_" + name_of(direction) + "_ns"];
	Samples &beside = result.raw["waiter_" + name_of(direction) + "_ns"];
	std::uniform_real_distribution<double> midway(0.25, 0.75);
	std::minstd_rand random;
	Samples chunks;
	uint64_t arrival_ns = 0;
	double response_ns = 0;
	const Partner::Order arrive = [&](const Copier &copier) {
		poll_until([&] { return lgpu_now_ns() >= arrival_ns; });
		response_ns =
			time_ns([&] { copier.copy(LGPU_METHOD_DMA, direction, waiter_bytes); });
	};

	for (int i = 0; i < plan.arrivals; i++) {
		waiter.beside(arrive, [] {});
		alone.push_back(response_ns);
		arrival_ns =
			lgpu_now_ns() + static_cast<uint64_t>(midway(random) * times.pipelined_ns);
		waiter.beside(arrive, [&] { owner.copy(LGPU_METHOD_DMA, direction, plan.bytes); });
		beside.push_back(response_ns);
	}
	const double alone_ns = percentile(alone, 50);

	for (const double one_ns : beside)
		chunks.push_back((one_ns - alone_ns) / chunk_ns);
	return chunks;
}

} // namespace

void measure_chunks(lgpu_device device, Result &result)
{
	const Plan &plan = device == LGPU_DEVICE_CUDA ? on_card : emulated;
	lgpu_domain_params params = private_domain(device, LGPU_DOMAIN_PIPELINE);

	params.engine_order = LGPU_ORDER_PRIORITY;
	params.chunk_bytes = chunk_bytes;
	const Domain domain(params);
	const Copier owner(domain, plan.bytes, { .release = LGPU_BEST_EFFORT });
	const Times in = measure_share(owner, plan, LGPU_IN, result);
	const Times out = measure_share(owner, plan, LGPU_OUT, result);
	Partner waiter(domain, waiter_bytes);
	Samples chunks = measure_waits(owner, waiter, plan, LGPU_IN, in, result);

	append(chunks, measure_waits(owner, waiter, plan, LGPU_OUT, out, result));
	result.hardware = domain.info().hardware;
	result.add("waiter_chunks", percentile(chunks, 99));
	result.add("waiter_chunks_p50", percentile(chunks, 50));
	result.add("waiter_chunks_max", percentile(chunks, 100));
	result.notes.push_back(
		"chunked_share is inbound: " + std::to_string(plan.bytes / MiB) +
		" MiB in pipelined chunks of 2 MiB, over one copy. chunked_ceiling is the same for "
		"chunks queued back to back without locks, and engine_gap_us what each of them adds.");
	result.notes.push_back(
		"waiter_chunks is the p99, over " + std::to_string(chunks.size()) +
		" arrivals in both directions, of how much later than alone a copy of 1 MiB ends.");
}

} // namespace bench
