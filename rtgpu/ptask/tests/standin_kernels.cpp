// SPDX-License-Identifier: MIT
#include "standin_kernels.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "cuda_abi.hpp"

namespace {

using ptask::abi::invalid_value;
using ptask::abi::KernelNode;

struct Defined {
	std::vector<size_t> sizes;
	ptask::Function body;
};

struct Launch {
	const Defined *kernel;
	void *context;
	std::vector<std::vector<char>> values;
	std::vector<size_t> after;

	void take(void *const *arguments)
	{
		values.clear();
		for (const size_t size : kernel->sizes) {
			const char *bytes = static_cast<const char *>(*arguments++);

			values.emplace_back(bytes, bytes + size);
		}
	}

	void run()
	{
		std::vector<void *> arguments(values.size());

		std::ranges::transform(values, arguments.begin(),
				       [](auto &value) { return value.data(); });
		kernel->body({ .arguments = arguments.data() });
	}
};

using Graph = std::vector<Launch>; // a node's handle is its place

std::mutex mutex;
std::map<std::string, Defined> kernels;
std::string image;
standin::Counts counts;
int kernel_refusal, graph_refusal;

template <typename T>
int answer(T *to, std::type_identity_t<T> value)
{
	*to = value;
	return 0;
}

int count(int &counter, int change = 1)
{
	const std::lock_guard lock(mutex);

	counter += change;
	return 0;
}

} // namespace

void standin::define_kernel(const std::string &name, std::vector<size_t> sizes,
			    ptask::Function body)
{
	kernels[name] = { std::move(sizes), std::move(body) };
}

standin::Counts standin::take_counts()
{
	const std::lock_guard lock(mutex);

	return std::exchange(counts, { .live_objects = counts.live_objects });
}

std::string standin::latest_image()
{
	return image;
}

void standin::refuse_launches(int kernel_result, int graph_result)
{
	kernel_refusal = kernel_result;
	graph_refusal = graph_result;
}

extern "C" {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define DECLARE(symbol, parameters) int symbol parameters;
PTASK_CUDA_FUNCTIONS(DECLARE)

static void *current_context()
{
	void *context = nullptr;

	cuCtxGetCurrent(&context);
	return context;
}

int cuCtxGetDevice(int *card)
{
	return current_context() ? answer(card, 0) : invalid_value;
}

int cuDeviceGetAttribute(int *value, int attribute, int)
{
	return answer(value, attribute == ptask::abi::capability_major ? 9 :
			     attribute == ptask::abi::capability_minor ? 0 :
									 2);
}

int cuLibraryLoadData(void **library, const void *code, int *, void **, unsigned int, int *,
		      void **, unsigned int)
{
	image = static_cast<const char *>(code);
	return count(counts.images) + count(counts.live_objects) + answer(library, &image);
}

int cuLibraryUnload(void *)
{
	return count(counts.live_objects, -1);
}

int cuLibraryGetKernel(void **kernel, void *, const char *name)
{
	return kernels.contains(name) ? answer(kernel, &kernels[name]) : invalid_value;
}

int cuKernelGetFunction(void **function, void *kernel)
{
	return answer(function, kernel);
}

int cuKernelGetParamInfo(void *kernel, size_t index, size_t *, size_t *size)
{
	const std::vector<size_t> &sizes = static_cast<Defined *>(kernel)->sizes;

	return index < sizes.size() ? answer(size, sizes[index]) : invalid_value;
}

int cuKernelGetAttribute(int *value, int, void *, int)
{
	return answer(value, 48 << 10);
}

int cuKernelSetAttribute(int, int value, void *, int)
{
	return value > 227 << 10 ? invalid_value : 0;
}

int cuLaunchKernel(void *kernel, unsigned int, unsigned int, unsigned int, unsigned int,
		   unsigned int, unsigned int, unsigned int, void *stream, void **arguments,
		   void **)
{
	if (kernel_refusal || !stream)
		return kernel_refusal ?: invalid_value;
	static_cast<Defined *>(kernel)->body({ .arguments = arguments });
	return count(counts.kernel_launches);
}

int cuGraphCreate(void **graph, unsigned int)
{
	return count(counts.live_objects) + answer(graph, new Graph);
}

int cuGraphDestroy(void *graph)
{
	delete static_cast<Graph *>(graph);
	return count(counts.live_objects, -1);
}

int cuGraphAddKernelNode_v2(void **node, void *graph, void *const *after, size_t edges,
			    const KernelNode *params)
{
	Graph &launches = *static_cast<Graph *>(graph);
	Launch launch = { static_cast<Defined *>(params->kernel), params->context };

	launch.take(params->arguments);
	for (size_t i = 0; i < edges; i++) {
		if (std::count(after, after + i, after[i]))
			return invalid_value;
		launch.after.push_back(reinterpret_cast<size_t>(after[i]));
	}
	launches.push_back(launch);
	return answer(node, reinterpret_cast<void *>(launches.size() - 1));
}

int cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long)
{
	return count(counts.live_objects) +
	       answer(executable, new Graph(*static_cast<Graph *>(graph)));
}

int cuGraphExecDestroy(void *executable)
{
	return cuGraphDestroy(executable);
}

int cuGraphExecKernelNodeSetParams_v2(void *executable, void *node, const KernelNode *params)
{
	Launch &launch = static_cast<Graph *>(executable)->at(reinterpret_cast<size_t>(node));

	if (launch.kernel != params->kernel || launch.context != params->context)
		return invalid_value;
	launch.take(params->arguments);
	return count(counts.argument_updates);
}

int cuGraphUpload(void *, void *stream)
{
	return stream ? 0 : invalid_value;
}

int cuGraphLaunch(void *executable, void *)
{
	Graph &launches = *static_cast<Graph *>(executable);
	std::vector<bool> has_run(launches.size());

	if (graph_refusal || launches[0].context != current_context())
		return graph_refusal ?: invalid_value;
	for (size_t i = launches.size(); i--;) {
		if (has_run[i] ||
		    !std::ranges::all_of(launches[i].after, [&](size_t j) { return !!has_run[j]; }))
			continue;
		launches[i].run();
		has_run[i] = true;
		i = launches.size();
	}
	return count(counts.graph_launches);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // extern "C"
