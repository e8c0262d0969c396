// SPDX-License-Identifier: MIT
// The jobs of the interference benchmark. Both kinds launch the same kernel.
#include <algorithm>

#include <sys/prctl.h>

#include "interference.h"

namespace bench {
namespace {

constexpr int block_threads = 256;

__device__ uint64_t gpu_clock_ns()
{
	uint64_t time_ns;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time_ns));
	return time_ns;
}

__global__ void occupy(uint64_t wave_ns)
{
	if (threadIdx.x == 0)
		for (const uint64_t end_ns = gpu_clock_ns() + wave_ns; gpu_clock_ns() < end_ns;)
			;
	__syncthreads();
}

void check_cuda(cudaError_t error)
{
	if (error != cudaSuccess)
		throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

class Kernel {
public:
	explicit Kernel(const Workload &workload) : wave_ns(workload.wave_ns)
	{
		int sm_count = 0, blocks_per_sm = 0;

		check_cuda(cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, 0));
		check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, occupy,
									 block_threads, 0));
		blocks = workload.waves * sm_count * blocks_per_sm;
	}

	cudaError_t launch(cudaStream_t stream) const
	{
		occupy<<<blocks, block_threads, 0, stream>>>(wave_ns);
		return cudaGetLastError();
	}

private:
	uint64_t wave_ns;
	unsigned int blocks;
};

class DriverJobs : public Jobs {
public:
	DriverJobs(const Workload &workload, Waits given)
		: kernel(workload), bytes(workload.bytes), waits(given)
	{
		int least = 0, greatest = 0;

		check_cuda(cudaDeviceGetStreamPriorityRange(&least, &greatest));
		check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
							workload.urgent ? greatest : least));
		check_cuda(cudaMalloc(&device, bytes));
		check_cuda(cudaMallocHost(&host, bytes));
		prctl(PR_SET_TIMERSLACK, 1); // as the library does for its tasks
	}

	~DriverJobs() override
	{
		cudaFreeHost(host);
		cudaFree(device);
		cudaStreamDestroy(stream);
	}

	uint64_t run() override
	{
		const uint64_t arrival_ns = lgpu_now_ns();

		copy(device, host, cudaMemcpyHostToDevice);
		wait_if(waits == Waits::after_step);
		check_cuda(kernel.launch(stream));
		wait_if(waits == Waits::after_step);
		copy(host, device, cudaMemcpyDeviceToHost);
		wait_if(true);
		return arrival_ns;
	}

private:
	void wait_if(bool condition) const
	{
		if (condition)
			check_cuda(cudaStreamSynchronize(stream));
	}

	void copy(char *to, const char *from, cudaMemcpyKind kind) const
	{
		const size_t step = waits == Waits::after_chunk ? 2 * MiB : bytes;

		for (size_t done = 0; done < bytes; done += step) {
			check_cuda(cudaMemcpyAsync(to + done, from + done,
						   std::min(step, bytes - done), kind, stream));
			wait_if(bytes > step);
		}
	}

	const Kernel kernel;
	const size_t bytes;
	const Waits waits;
	cudaStream_t stream = nullptr;
	char *device = nullptr, *host = nullptr;
};

class LibraryJobs : public Jobs {
public:
	LibraryJobs(const Workload &given, const char *domain, lgpu_task_params params)
		: workload(given), is_sporadic(params.release == LGPU_SPORADIC),
		  task(domain, params), kernel(given), device(task.buffer(given.bytes)),
		  host(task.pinned(given.bytes))
	{
		check(lgpu_task_warm_up(task, launch, &kernel));
	}

	uint64_t run() override
	{
		const uint64_t arrival_ns = lgpu_now_ns();

		check(is_sporadic ? lgpu_job_wait_until(task, arrival_ns) : lgpu_job_wait(task));
		check(lgpu_token_acquire(task));
		check(lgpu_copy_in(task, device, host, workload.bytes));
		check(lgpu_execute(task, launch, &kernel));
		check(lgpu_copy_out(task, host, device, workload.bytes));
		check(lgpu_token_release(task));
		check(lgpu_job_finish(task));
		return is_sporadic ? arrival_ns : task.info().release_ns;
	}

private:
	static int launch(const lgpu_launch *on, void *kernel)
	{
		auto stream = static_cast<cudaStream_t>(on->stream);

		return static_cast<Kernel *>(kernel)->launch(stream) == cudaSuccess ? 0 :
										      -LGPU_EDEVICE;
	}

	const Workload workload;
	const bool is_sporadic;
	const Task task;
	Kernel kernel;
	lgpu_buffer *device;
	unsigned char *host;
};

} // namespace

std::unique_ptr<Jobs> driver_jobs(const Workload &workload, Waits waits)
{
	return std::make_unique<DriverJobs>(workload, waits);
}

std::unique_ptr<Jobs> library_jobs(const Workload &workload, const char *domain, bool periodic)
{
	// Unannounced jobs may come at any time, so they declare no least gap to speak of.
	const lgpu_task_params urgent = { .period_ns = periodic ? urgent_gap_ns : 10 * us,
					  .deadline_ns = urgent_gap_ns,
					  .release = periodic ? LGPU_PERIODIC : LGPU_SPORADIC };

	return std::make_unique<LibraryJobs>(
		workload, domain,
		workload.urgent ? urgent : lgpu_task_params{ .release = LGPU_BEST_EFFORT });
}

} // namespace bench
