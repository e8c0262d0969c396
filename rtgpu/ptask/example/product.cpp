// SPDX-License-Identifier: MIT
// (A x B) x C as a graph of two ptasks. A x B never leaves the GPU.
#include <cstdio>

#include <ptask.hpp>

constexpr uint32_t n = 64;

static const char source[] = R"(
__global__ void gemm(const float *a, const float *b, float *to, unsigned int n)
{
	const unsigned int x = blockIdx.x * blockDim.x + threadIdx.x;
	const unsigned int y = blockIdx.y * blockDim.y + threadIdx.y;
	float sum = 0;

	if (x >= n || y >= n)
		return;
	for (unsigned int k = 0; k < n; k++)
		sum += a[y * n + k] * b[k * n + x];
	to[y * n + x] = sum;
})";

// The same for a machine without a card.
static void gemm(const float *a, const float *b, float *to, uint32_t size)
{
	for (uint32_t i = 0; i < size * size; i++) {
		to[i] = 0;
		for (uint32_t k = 0; k < size; k++)
			to[i] += a[i / size * size + k] * b[k * size + i % size];
	}
}

struct Product {
	ptask::Port left, right, result;
};

static Product multiply(ptask::Graph &graph, const char *name)
{
	constexpr auto matrix = ptask::Template::array<float>(n, n);
	ptask::Ptask node = graph.gpu_task(
		name, { .source = source, .entry = "gemm", .emulated = ptask::on_host(gemm) });
	const Product ports = { node.input("a", matrix), node.input("b", matrix),
				node.output("to", matrix) };

	node.constant(n);
	return ports;
}

int main()
try {
	const ptask::Runtime runtime;
	ptask::Graph graph(runtime, { .name = "product" });
	const Product ab = multiply(graph, "AxB"), abc = multiply(graph, "AxBxC");
	ptask::Channel inputs[] = { graph.input(ab.left), graph.input(ab.right),
				    graph.input(abc.right) };
	ptask::Channel output = graph.output(abc.result);

	graph.connect(ab.result, abc.left);
	graph.run();
	for (ptask::Channel &input : inputs)
		input.push_copy(std::vector<float>(n * n, 1));
	std::printf("the corner is %g, on: %s\n", output.pull().read<float>()[0],
		    runtime.hardware().c_str());
} catch (const ptask::Error &error) {
	std::fprintf(stderr, "product: %s\n", error.what());
	return 1;
}
