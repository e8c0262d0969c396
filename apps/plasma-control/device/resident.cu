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

// Lane n keeps the filter of mode n % mode_count, so that the four run side by side.
struct Filter {
	Phasor<int32_t> pole, z;
};

__device__ Word respond(const LaneWeights &weights, const Feedback &feedback, Word input,
			Filter &filter)
{
	Modes sums{}, field;
	Phasor<int32_t> own{};

	separate(weights, input, sums);
	for (int mode = 0; mode < mode_count; mode++) {
		const Phasor<int32_t> sum = { warp_sum(sums.of[mode].re),
					      warp_sum(sums.of[mode].im) };

		own = threadIdx.x % mode_count == mode ? sum : own;
	}
	own = filter_and_shift(feedback, filter.pole, own, filter.z);
	for (int mode = 0; mode < mode_count; mode++)
		field.of[mode] = { __shfl_sync(whole_warp, own.re, mode),
				   __shfl_sync(whole_warp, own.im, mode) };
	return drive(weights, field);
}

template <bool echoes>
__global__ __launch_bounds__(lanes) void control(const __grid_constant__ KernelArgs args)
{
	const LaneWeights weights = args.law.weights[threadIdx.x];
	Filter filter = { args.law.feedback.poles[threadIdx.x % mode_count] };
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
				   with_tag(respond(weights, args.law.feedback, word, filter), tag);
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
