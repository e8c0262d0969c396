// SPDX-License-Identifier: MIT
/* All eleven calls from C: scales numbers on the GPU, and keeps those above a limit on the CPU. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ptask.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == 0)
#define PORT(...) port(graph, (struct ptask_port_params){ __VA_ARGS__ })
#define PATIENCE_NS 60000000000

static void expect(bool holds, int line)
{
	if (holds)
		return;
	fprintf(stderr, "line %d has failed; the latest error: %s\n", line, ptask_last_error());
	exit(1);
}

static const char source[] = "__global__ void scale(const int *from, int by, int *to, unsigned n)"
			     "{ if (threadIdx.x < n) to[threadIdx.x] = from[threadIdx.x] * by; }";

static int scale(const struct ptask_call *call, void *arg)
{
	const int *from = *(const int **)call->arguments[0], factor = *(int *)call->arguments[1];
	int *to = *(int **)call->arguments[2];

	(void)arg;
	for (uint32_t i = 0; i < *(uint32_t *)call->arguments[3]; i++)
		to[i] = from[i] * factor;
	return 0;
}

static int keep_large(const struct ptask_call *call, void *limit)
{
	const int *from = call->ports[0].data;
	int *to = call->ports[1].data;
	size_t kept = 0;

	for (size_t i = 0; i < call->ports[0].count; i++)
		if (from[i] > *(int *)limit)
			to[kept++] = from[i];
	call->ports[1].count = kept;
	return kept ? 0 : 42;
}

static ptask_port *port(ptask_graph *graph, struct ptask_port_params params)
{
	ptask_port *opened = NULL;

	OK(ptask_open_port(graph, &opened, &params));
	return opened;
}

int main(void)
{
	int factor = 10, limit = 25, result[4], numbers[] = { 1, 2, 3, 4 };
	ptask_port *gpu[4], *cpu[2];
	const struct ptask_params scaling = {
		"scale", gpu, 4, .function = scale, .source = source, .entry = "scale"
	};
	const struct ptask_params keeping = { "keep", cpu, 2, true, keep_large, &limit };
	ptask_template *four, *some;
	ptask_channel *in, *out;
	size_t bytes = sizeof(int);
	ptask_ptask *kernel;
	ptask_graph *graph;
	ptask_block *block;
	const void *seen;
	void *data;
	char *dot;

	OK(ptask_open_graph(&graph, &(struct ptask_graph_params){ .name = "c" }));
	OK(ptask_open_template(graph, &four, PTASK_ARRAY, sizeof(int), (struct ptask_extent){ 4 }));
	OK(ptask_open_template(graph, &some, PTASK_STREAM, sizeof(int),
			       (struct ptask_extent){ 4 }));
	gpu[0] = PORT("from", PTASK_INPUT, .shape = four);
	gpu[1] = PORT(.kind = PTASK_CONSTANT, .value = &factor, .value_bytes = sizeof(factor));
	gpu[2] = PORT("to", PTASK_OUTPUT, .shape = four);
	gpu[3] = PORT(.kind = PTASK_COUNT, .partner = gpu[2]);
	cpu[0] = PORT("from", PTASK_INPUT, .shape = four);
	cpu[1] = PORT("to", PTASK_OUTPUT, .shape = some);
	OK(ptask_open_ptask(graph, &kernel, &scaling));
	EXPECT(ptask_open_channel(graph, NULL, gpu[2], cpu[0], NULL) == -EINVAL);
	OK(ptask_open_ptask(graph, NULL, &keeping));
	OK(ptask_open_channel(graph, &in, NULL, gpu[0], NULL));
	OK(ptask_open_channel(graph, NULL, gpu[2], cpu[0], NULL));
	EXPECT(ptask_run_graph(graph) == -EINVAL && strstr(ptask_last_error(), "keep.to"));
	OK(ptask_open_channel(graph, &out, cpu[1], NULL, NULL));
	OK(ptask_set_geometry(kernel, (struct ptask_extent){ 1 }, (struct ptask_extent){ 32 }, 0));
	OK(ptask_set_ptask_prio(kernel, 8, 0));
	OK(ptask_run_graph(graph));
	EXPECT(ptask_get_state(kernel) == PTASK_WAITING);

	OK(ptask_push(in, numbers, sizeof(numbers), PTASK_FOREVER));
	EXPECT(ptask_pull(out, result, &bytes, PATIENCE_NS) == -EINVAL);
	bytes = sizeof(result);
	OK(ptask_pull(out, result, &bytes, PATIENCE_NS));
	EXPECT(bytes == 2 * sizeof(int) && result[0] == 30 && result[1] == 40);
	EXPECT(ptask_pull_block(out, &block, 1000) == -ETIMEDOUT);

	OK(ptask_allocate_block(in, &block, PATIENCE_NS));
	OK(ptask_write_block(block, &data, sizeof(numbers)));
	memcpy(data, (int[]){ 0, 9, 0, 0 }, sizeof(numbers));
	OK(ptask_push_block(in, block, PATIENCE_NS));
	ptask_release_block(block);
	OK(ptask_pull_block(out, &block, PATIENCE_NS));
	OK(ptask_read_block(block, &seen, &bytes));
	EXPECT(bytes == sizeof(int) && *(const int *)seen == 90);
	ptask_release_block(block);

	OK(ptask_push(in, (int[4]){ 0 }, sizeof(numbers), PTASK_FOREVER));
	EXPECT(ptask_pull_block(out, &block, PATIENCE_NS) == -EIO);
	EXPECT(strstr(ptask_last_error(), "keep of graph c has failed: its function returned 42"));
	OK(ptask_close_channel(in));
	OK(ptask_draw_graph(graph, &dot));
	EXPECT(strstr(dot, "p0 -> p1"));
	free(dot);
	EXPECT(ptask_push(NULL, numbers, sizeof(numbers), 0) == -EINVAL);
	OK(ptask_terminate_graph(graph));
	EXPECT(ptask_push(in, numbers, sizeof(numbers), 0) == -ECANCELED);
	ptask_close_graph(graph);
	return 0;
}
