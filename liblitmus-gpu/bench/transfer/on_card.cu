// SPDX-License-Identifier: MIT
#include <algorithm>

#include "on_card.h"

namespace bench {
namespace {

constexpr unsigned int tile = 32;

__global__ void add(MatrixWork work)
{
	const unsigned int row = blockIdx.y * tile + threadIdx.y;
	const unsigned int column = blockIdx.x * tile + threadIdx.x;
	const unsigned int i = row * work.order + column;

	if (row < work.order && column < work.order)
		work.c[i] = work.a[i] + work.b[i];
}

__global__ void multiply(MatrixWork work)
{
	__shared__ uint32_t a[tile][tile], b[tile][tile];
	const unsigned int x = threadIdx.x, y = threadIdx.y, n = work.order;
	const unsigned int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
	uint32_t sum = 0;

	for (unsigned int start = 0; start < n; start += tile) {
		a[y][x] = row < n && start + x < n ? work.a[row * n + start + x] : 0;
		b[y][x] = column < n && start + y < n ? work.b[(start + y) * n + column] : 0;
		__syncthreads();
		for (unsigned int k = 0; k < tile; k++)
			sum += a[y][k] * b[k][x];
		__syncthreads();
	}
	if (row < n && column < n)
		work.c[row * n + column] = sum;
}

void check_cuda(cudaError_t error)
{
	if (error != cudaSuccess)
		throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

cudaStream_t new_stream()
{
	cudaStream_t stream = nullptr;

	check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	return stream;
}

} // namespace

void require_nvcc() {}

int launch_matrix(const MatrixWork &work, void *stream)
{
	const unsigned int tiles = (work.order + tile - 1) / tile;
	const auto kernel = work.operation == Operation::add ? add : multiply;

	kernel<<<dim3(tiles, tiles), dim3(tile, tile), 0, static_cast<cudaStream_t>(stream)>>>(
		work);
	return cudaGetLastError() == cudaSuccess ? 0 : -LGPU_EDEVICE;
}

void plain_copy(void *device, void *host, lgpu_direction direction, size_t size, size_t chunk)
{
	static const cudaStream_t stream = new_stream();
	const bool inbound = direction == LGPU_IN;
	char *to = static_cast<char *>(inbound ? device : host);
	const char *from = static_cast<char *>(inbound ? host : device);

	for (size_t done = 0; done < size; done += chunk)
		check_cuda(cudaMemcpyAsync(
			to + done, from + done, std::min(chunk, size - done),
			inbound ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, stream));
	check_cuda(cudaStreamSynchronize(stream));
}

} // namespace bench
