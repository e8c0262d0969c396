// SPDX-License-Identifier: MIT
// The kernels and the baselines' device, on the first card, through CUDA's runtime.
#include <algorithm>
#include <stdexcept>

#include "device.hpp"
#include "kernels.hpp"

namespace micro {
namespace {

void check(cudaError_t error)
{
	if (error != cudaSuccess)
		throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

void *function(Op op)
{
#define MICRO_ADDRESS(name) reinterpret_cast<void *>(kernels::name),
	static void *const table[] = { MICRO_KERNELS(MICRO_ADDRESS) };

	return table[static_cast<size_t>(op)];
}

cudaMemcpyKind direction(const Command &copy)
{
	return copy.kind == Command::Kind::copy_in ? cudaMemcpyHostToDevice :
						     cudaMemcpyDeviceToHost;
}

cudaGraphNode_t add_node(cudaGraph_t graph, const Command &command,
			 const std::vector<cudaGraphNode_t> &after)
{
	cudaGraphNode_t node = nullptr;

	if (command.kind == Command::Kind::launch) {
		Arguments arguments(command);
		cudaKernelNodeParams params = {};

		params.func = function(command.step->op);
		params.gridDim = command.step->blocks;
		params.blockDim = threads;
		params.kernelParams = arguments.pointers;
		check(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
	} else {
		check(cudaGraphAddMemcpyNode1D(&node, graph, after.data(), after.size(),
					       command.buffers[0], command.buffers[1],
					       command.bytes, direction(command)));
	}
	return node;
}

class Cuda : public Device {
	using Owned = std::shared_ptr<void>;

	// Pinning is slow, so pinned memory is cut from slabs that outlast clear().
	struct Slab {
		Owned start;
		size_t bytes, used;
	};

public:
	std::byte *memory(size_t bytes) override
	{
		void *start = nullptr;

		check(cudaMalloc(&start, bytes));
		return static_cast<std::byte *>(own(start, cudaFree));
	}

	std::byte *pinned(size_t bytes) override
	{
		constexpr size_t page = 4096, least_slab = 320 << 20;

		bytes = (bytes + page - 1) / page * page;
		auto slab = std::find_if(slabs.begin(), slabs.end(),
					 [&](const Slab &s) { return s.bytes - s.used >= bytes; });

		if (slab == slabs.end()) {
			const size_t size = std::max(bytes, least_slab);
			void *start = nullptr;

			check(cudaMallocHost(&start, size));
			slab = slabs.insert(slab, { Owned(start, cudaFreeHost), size, 0 });
		}
		return static_cast<std::byte *>(slab->start.get()) +
		       std::exchange(slab->used, slab->used + bytes);
	}

	Handle stream() override
	{
		cudaStream_t made = nullptr;

		check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
		return own(made, cudaStreamDestroy);
	}

	Handle event() override
	{
		cudaEvent_t made = nullptr;

		check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming));
		return own(made, cudaEventDestroy);
	}

	Handle graph(const std::vector<Command> &commands) override
	{
		std::vector<cudaGraphNode_t> nodes;
		cudaGraph_t draft = nullptr;
		cudaGraphExec_t made = nullptr;

		check(cudaGraphCreate(&draft, 0));
		own(draft, cudaGraphDestroy);
		for (const Command &command : commands) {
			std::vector<cudaGraphNode_t> after;

			for (const uint32_t earlier : command.after)
				after.push_back(nodes[earlier]);
			nodes.push_back(add_node(draft, command, after));
		}
		check(cudaGraphInstantiate(&made, draft, 0));
		return own(made, cudaGraphExecDestroy);
	}

	void clear() override
	{
		while (!owned.empty())
			owned.pop_back();
		for (Slab &slab : slabs)
			slab.used = 0;
	}

	void enqueue(Handle on, const Command &command) override
	{
		if (command.kind == Command::Kind::launch)
			check(cudaLaunchKernel(function(command.step->op), command.step->blocks,
					       threads, Arguments(command).pointers, 0,
					       cudaStream_t(on)));
		else
			check(cudaMemcpyAsync(command.buffers[0], command.buffers[1], command.bytes,
					      direction(command), cudaStream_t(on)));
	}

	void replay(Handle on, Handle made) override
	{
		check(cudaGraphLaunch(cudaGraphExec_t(made), cudaStream_t(on)));
	}
	void record(Handle on, Handle made) override
	{
		check(cudaEventRecord(cudaEvent_t(made), cudaStream_t(on)));
	}
	void wait_for_event(Handle made) override
	{
		check(cudaEventSynchronize(cudaEvent_t(made)));
	}
	void wait_for_stream(Handle on) override { check(cudaStreamSynchronize(cudaStream_t(on))); }

private:
	template <typename T>
	T *own(T *made, cudaError_t (*destroy)(T *))
	{
		owned.emplace_back(made, destroy);
		return made;
	}

	std::vector<Slab> slabs;
	std::vector<Owned> owned;
};

} // namespace

std::unique_ptr<Device> cuda_device()
{
	check(cudaSetDevice(0));
	return std::make_unique<Cuda>();
}

decltype(ptask::Kernel::compiled) compiled_kernel(Op op)
{
#define MICRO_COMPILED(name) ptask::compiled<kernels::name>,
	static void *(*const table[])() = { MICRO_KERNELS(MICRO_COMPILED) };

	return table[static_cast<size_t>(op)];
}

} // namespace micro
