// SPDX-License-Identifier: MIT
#include "common/error.h"
#include "device/gpu.h"
#include "device/kernels.h"

#include <cuda_runtime_api.h>

#include <vector>

namespace rtgpu::gesture {
namespace {

void check(const char *cause)
{
	if (cause)
		throw Failure(std::string("CUDA failed: ") + cause);
}

void check(cudaError_t error)
{
	check(error ? cudaGetErrorString(error) : nullptr);
}

class PlainCuda final : public Gpu {
public:
	PlainCuda()
	{
		for (cudaStream_t &lane : streams)
			check(cudaStreamCreateWithFlags(&lane, cudaStreamNonBlocking));
	}

	~PlainCuda() override
	{
		for (cudaStream_t lane : streams) {
			cudaStreamSynchronize(lane);
			cudaStreamDestroy(lane);
		}
	}

	Buffer allocate(size_t bytes) override { return own(cudaMalloc, cudaFree, bytes); }
	void *pin(size_t bytes) override { return own(cudaMallocHost, cudaFreeHost, bytes); }
	void begin(int lane) override { stream = streams[lane]; }

	void copy_in(Buffer to, const void *from, size_t bytes) override
	{
		check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream));
	}

	void transform(const Projection (&projections)[camera_count], Buffer pair,
		       Buffer cloud) override
	{
		check(transform_pair(stream, projections, static_cast<Depth *>(pair),
				     static_cast<RawCell *>(cloud)));
	}

	void filter(Size grid, Buffer cloud, Buffer smooth) override
	{
		const auto *raw = static_cast<RawCell *>(cloud);

		check(cuda::filter(stream, grid, raw, raw, static_cast<Cell *>(smooth)));
	}

	void copy_out(void *to, Buffer from, size_t bytes) override
	{
		check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream));
	}

	void end() override {}
	void wait(int lane) override { check(cudaStreamSynchronize(streams[lane])); }

private:
	using Free = cudaError_t(void *);

	void *own(cudaError_t (*make)(void **, size_t), Free *free, size_t bytes)
	{
		void *memory = nullptr;

		check(make(&memory, bytes));
		return owned.emplace_back(memory, free).get();
	}

	std::vector<std::unique_ptr<void, Free *>> owned;
	cudaStream_t streams[lanes] = {}, stream = nullptr;
};

} // namespace

std::unique_ptr<Gpu> open_plain_cuda()
{
	return std::make_unique<PlainCuda>();
}

} // namespace rtgpu::gesture
