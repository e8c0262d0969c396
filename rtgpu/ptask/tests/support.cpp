// SPDX-License-Identifier: MIT
#include "support.hpp"

#include <cstring>
#include <thread>

namespace {

Kernel kernel_of(const char *entry, Function emulated)
{
	static const char source[] = R"(
#define EACH(i) if (const unsigned int i = blockIdx.x * blockDim.x + threadIdx.x; i < count)
__global__ void add(const int *a, const int *b, int *to, unsigned int count)
{
	EACH(i) to[i] = a[i] + b[i];
}
__global__ void scale(const int *from, int factor, int *to, unsigned int count)
{
	EACH(i) to[i] = from[i] * factor + 1;
}
__global__ void increment(int *data, unsigned int count)
{
	EACH(i) data[i]++;
}
)";
	Kernel kernel = { .entry = entry, .emulated = std::move(emulated) };

	(tested == Tested::stand_in ? kernel.image : kernel.source) = source;
	return kernel;
}

void add(const int *a, const int *b, int *to, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		to[i] = a[i] + b[i];
}

void times(const int *from, int factor, int *to, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		to[i] = from[i] * factor + 1;
}

void increment(int *data, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		data[i]++;
}

} // namespace

// Two workers may both copy a block to a GPU, so one kernel can read it while the same bytes are
// written again. Only the graphs of sums share inputs so.
extern "C" const char *__tsan_default_suppressions()
{
	return "race:^add$";
}

Kernel add_kernel()
{
	return kernel_of("add", on_host(add));
}

Kernel scale_kernel()
{
	return kernel_of("scale", on_host(times));
}

Kernel increment_kernel()
{
	return kernel_of("increment", on_host(increment));
}

Numbers numbers_from(int first)
{
	Numbers numbers(width);

	std::iota(numbers.begin(), numbers.end(), first);
	return numbers;
}

Numbers contents(const Block &block)
{
	const std::span<const int> numbers = block.read<int>();

	return { numbers.begin(), numbers.end() };
}

bool eventually(const std::function<bool()> &condition)
{
	for (int i = 0; i < 30'000; i++) {
		if (condition())
			return true;
		std::this_thread::sleep_for(1ms);
	}
	return false;
}

testing::AssertionResult throws(const std::function<void()> &action, int code, const char *part)
{
	try {
		action();
	} catch (const Error &error) {
		return testing::AssertionResult(error.code() == code &&
						std::strstr(error.what(), part))
		       << "error " << error.code() << ": " << error.what();
	}
	return testing::AssertionFailure() << "nothing was thrown";
}

Stage scale(Graph &graph, const std::string &name, int factor)
{
	Ptask ptask = graph.gpu_task(name, scale_kernel());
	const Port in = ptask.input("from", row);
	const Port out = ptask.constant(factor).output("to", row);

	return { ptask.count_of(out), in, out };
}

Stage relay(Graph &graph, const std::string &name, bool on_gpu, Function action)
{
	const Function function = [action = std::move(action)](const Call &call) {
		if (action)
			action(call);
		std::memcpy(call.ports[1].data, call.ports[0].data, row.bytes());
	};
	Ptask ptask = on_gpu ? graph.gpu_task(name, { .emulated = function }) :
			       graph.cpu_task(name, function);

	return { ptask, ptask.input("from", row), ptask.output("to", row) };
}

Ends chain(Graph &graph, const std::vector<Stage> &stages, const ChannelParams &edges)
{
	for (size_t i = 1; i < stages.size(); i++)
		graph.connect(stages[i - 1].out, stages[i].in);
	return { graph.input(stages.front().in, edges), graph.output(stages.back().out, edges) };
}

void WithRuntime::SetUp()
{
	const auto host = std::make_unique<lgpu_host_info>();

	if (tested != Tested::card)
		return;
	lgpu_probe_host(host.get());
	if (!host->cards)
		GTEST_SKIP() << host->why_no_cuda;
}

Runtime WithRuntime::start(RuntimeParams params, lgpu_domain_params platform)
{
	platform.flags |= LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE;
	platform.device = tested == Tested::emulated ? LGPU_DEVICE_EMULATED : LGPU_DEVICE_CUDA;
	domain = std::make_unique<bench::Domain>(platform);
	params.domain = domain->name();
	return Runtime(params);
}
