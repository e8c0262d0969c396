// SPDX-License-Identifier: MIT
// A thread block for each sector, and a thread for each AES block: 1 MiB is one wave on an H100.
// Keys and data stay in pinned host memory. Each byte crosses the bus once each way, as it would in
// a copy, but a request is one launch under one lock, and leaves nothing in the card's memory.
#include "cipher/kernel.h"

namespace rtgpu::cryptfs {
namespace {

constexpr unsigned int lanes = 32;

__device__ const Table tables[2] = { make_table(encrypt), make_table(decrypt) };

// A copy of the table in each bank of shared memory. A lane reads only its own bank, so no lookups
// conflict, whatever the data.
struct BankedTable {
	static constexpr unsigned int quads_per_entry = lanes / 4;

	uint4 quads[256 * quads_per_entry];

	__device__ void fill(const Table &table)
	{
#pragma unroll
		for (unsigned int pass = 0; pass < 256 * quads_per_entry / sector_blocks; pass++) {
			const unsigned int quad = pass * sector_blocks + threadIdx.x;
			const uint32_t entry = table(quad / quads_per_entry);

			quads[quad] = make_uint4(entry, entry, entry, entry);
		}
	}

	__device__ uint32_t operator()(uint32_t byte) const
	{
		return reinterpret_cast<const uint32_t *>(
			quads)[byte * lanes + threadIdx.x % lanes];
	}
};

template <Direction direction>
__global__ void __launch_bounds__(sector_blocks)
	turn_sectors(const Request request, const Schedules *keys, Block *blocks)
{
	static_assert(sector_blocks == 256, "a thread for each entry of a table");
	__shared__ BankedTable table;
	__shared__ Table tweak_table; // one thread reads it
	__shared__ Schedule schedules[2]; // for the data, and for the tweak
	__shared__ Block sector_mask;
	const unsigned int place = threadIdx.x, index = request.index(blockIdx.x, place);
	const unsigned int which = place / (rounds + 1), round = place % (rounds + 1);
	Block key{}, block{};

	// Both loads cross the bus while the tables are filled, the keys first.
	if (which < 2)
		key = (which ? keys->tweak : keys->data[direction]).round[round];
	if (index < request.count)
		block = blocks[index];
	table.fill(tables[direction]);
	tweak_table.entry[place] = tables[encrypt](place);
	if (which < 2)
		schedules[which].round[round] = key;
	__syncthreads();

	if (place == 0)
		sector_mask = aes<encrypt>(tweak_table, schedules[1], request.tweak(blockIdx.x));
	__syncthreads();

	if (index < request.count)
		blocks[index] = xts<direction>(table, schedules[0], sector_mask, place, block);
}

} // namespace

const char *launch_xts(const Request &request, const Schedules *keys, Block *blocks, void *stream)
{
	const auto kernel =
		request.direction == encrypt ? turn_sectors<encrypt> : turn_sectors<decrypt>;

	kernel<<<request.sectors(), sector_blocks, 0, static_cast<cudaStream_t>(stream)>>>(
		request, keys, blocks);
	const cudaError_t error = cudaGetLastError();

	return error ? cudaGetErrorString(error) : nullptr;
}

} // namespace rtgpu::cryptfs
