// SPDX-License-Identifier: MIT
// One warp. A cycle is one load and one store by each lane, with all else in registers.
#include "device/kernel.h"

#include <cuda_runtime.h>

namespace rtgpu::plasma::cuda {
namespace {

constexpr unsigned int whole_warp = 0xffffffff;
constexpr int polls_per_clock_reading = 256;

__device__ uint64_t clock_ns()
{
	uint64_t time_ns;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time_ns));
	return time_ns;
}

__device__ int32_t warp_sum(int32_t value)
{
#if __CUDA_ARCH__ >= 800
	return __reduce_add_sync(whole_warp, value);
#else
	for (int distance = lanes / 2; distance; distance /= 2)
		value += __shfl_xor_sync(whole_warp, value, distance);
	return value;
#endif
}

// Every branch is on a vote, so the warp stays together. Returns running once @word has come.
__device__ Outcome await(const volatile Word *input, Tag tag, uint64_t limit_ns, Word &word)
{
	for (uint64_t since_ns = 0;;) {
#pragma unroll 1
		for (int poll = 0; poll < polls_per_clock_reading; poll++) {
			word = *input;
			if (__all_sync(whole_warp, tag_of(word) == tag))
				return running;
		}
		if (__any_sync(whole_warp, tag_of(word) == abort_tag))
			return aborted;

		const uint64_t now_ns = clock_ns();
		since_ns = since_ns ? since_ns : now_ns;
		if (__any_sync(whole_warp, now_ns - since_ns >= limit_ns))
			return starved;
	}
}

// Each lane keeps all of the filters, which is quicker than to hand their results around.
__device__ Word respond(const LaneWeights &weights, const Feedback &feedback, Word input,
			Modes &state)
{
	Modes sums{};

	separate(weights, input, sums);
	for (Phasor<int32_t> &sum : sums.of)
		sum = { warp_sum(sum.re), warp_sum(sum.im) };
	return drive(weights, filter_and_shift(feedback, sums, state));
}

template <bool echoes>
__global__ __launch_bounds__(lanes) void control(const __grid_constant__ KernelArgs args)
{
	const LaneWeights weights = args.law.weights[threadIdx.x];
	Modes state{};
	Outcome outcome = running;

	if (!args.frames)
		return;
	// A volatile access is a relaxed one at system scope: it passes the L1 cache by.
	const volatile Word *input = &args.input->words[threadIdx.x];
	volatile Word *output = &args.output->words[threadIdx.x];

	for (uint32_t frame = 0;; frame++) {
		const Tag tag = tag_for(frame, args.frames);
		Word word;

		outcome = await(input, tag, args.patience.limit_ns, word);
		if (outcome != running || tag == rest_tag)
			break;
		*output = echoes ? word :
				   with_tag(respond(weights, args.law.feedback, word, state), tag);
	}
	if (threadIdx.x == 0) {
		*static_cast<volatile Word *>(args.outcome) =
			outcome == running ? finished : outcome;
		__threadfence_system(); // pairs with the acquire in Buffers::outcome()
	}
	__syncwarp();
	*output = with_tag(0, outcome == running ? rest_tag : abort_tag);
}

} // namespace

bool is_built()
{
	return true;
}

const char *launch(const KernelArgs &args, void *stream)
{
	const auto kernel = args.echoes ? control<true> : control<false>;

	kernel<<<1, lanes, 0, static_cast<cudaStream_t>(stream)>>>(args);
	const cudaError_t error = cudaGetLastError();
	return error ? cudaGetErrorString(error) : nullptr;
}

} // namespace rtgpu::plasma::cuda
