// SPDX-License-Identifier: MIT
// The time per empty node of a 1,000-node graph on the CPU, in PTask and in StarPU.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include <ptask.hpp>
#include <starpu.h>

#include "handles.h"
#include "result.h"

using namespace bench;

namespace {

constexpr uint32_t nodes = 1000, last = nodes - 1;
constexpr int rounds = 3, warm_ups = 2, runs = 9;

// Each node's predecessors. All follow from the first node, and lead to the last.
struct Shape {
	const char *name;
	std::vector<std::vector<uint32_t>> before;
};

// Between the two ends lie layers of @width, where a node needs two of the layer before.
Shape layers(const char *name, uint32_t width)
{
	Shape shape{ name, std::vector<std::vector<uint32_t>>(nodes) };
	std::vector<bool> is_read(nodes);

	for (uint32_t node = 1; node < last; node++) {
		const uint32_t place = (node - 1) % width;

		shape.before[node] = { node > width ? node - width : 0 };
		if (node > width && width > 1)
			shape.before[node].push_back(node - width - place + (place + 1) % width);
		for (const uint32_t earlier : shape.before[node])
			is_read[earlier] = true;
	}
	for (uint32_t node = 0; node < last; node++)
		if (!is_read[node])
			shape.before[last].push_back(node);
	return shape;
}

// All that a node does, so that a runtime which skipped it would be caught.
struct alignas(64) Counter {
	int calls = 0;
};

// Runs the graph from end to end, one instance at a time.
template <typename Run>
void time_runs(const std::vector<Counter> &counters, Samples &node_ns, Run run)
{
	for (int i = 0; i < warm_ups; i++)
		run();
	for (int i = 0; i < runs; i++)
		node_ns.push_back(time_ns(run) / nodes);
	for (const Counter &counter : counters)
		if (counter.calls != warm_ups + runs)
			throw std::runtime_error("a node did not run once for each instance");
}

void time_ptask(const Shape &shape, const ptask::Runtime &runtime, Samples &node_ns)
{
	constexpr auto token = ptask::Template::opaque(1);
	std::vector<Counter> counters(nodes);
	std::vector<ptask::Port> outputs;
	ptask::Graph graph(runtime);
	ptask::Channel in;

	for (uint32_t node = 0; node < nodes; node++) {
		ptask::Ptask task = graph.cpu_task(
			std::to_string(node),
			[&calls = counters[node].calls](const ptask::Call &) { calls++; });

		if (node == 0)
			in = graph.input(task.input("in", token));
		for (const uint32_t earlier : shape.before[node])
			graph.connect(outputs[earlier], task.input(std::to_string(earlier), token));
		outputs.push_back(task.output("out", token));
	}
	ptask::Channel out = graph.output(outputs[last]);

	graph.run();
	time_runs(counters, node_ns, [&] {
		in.push(in.allocate());
		out.pull();
	});
}

void check_starpu(int result, const char *call)
{
	if (result)
		throw std::runtime_error(std::string(call) + ": " + std::strerror(-result));
}

// StarPU's calibration files go here, and not into the user's home.
class StarpuHome {
public:
	StarpuHome()
	{
		if (!mkdtemp(path.data()))
			throw std::runtime_error(path + ": " + std::strerror(errno));
		setenv("STARPU_HOME", path.c_str(), 1);
		setenv("STARPU_SILENT", "1", 1);
	}

	~StarpuHome()
	{
		std::error_code ignored;

		std::filesystem::remove_all(path, ignored);
	}

private:
	std::string path = std::filesystem::temp_directory_path() / "rtgpu-starpu-XXXXXX";
};

// Its idle workers spin, so they exist only during its turn.
struct Starpu {
	Starpu(const char *scheduler, unsigned int workers)
	{
		starpu_conf conf;

		starpu_conf_init(&conf);
		conf.precedence_over_environment_variables = 1;
		conf.sched_policy_name = scheduler;
		conf.ncpus = static_cast<int>(workers);
		conf.ncuda = conf.nopencl = conf.catch_signals = 0;
		check_starpu(starpu_init(&conf), "starpu_init");
	}

	~Starpu() { starpu_shutdown(); }
};

// At its cheapest: no data handles, no performance model, and tasks and dependencies made once.
// A task that regenerates is not even submitted again: only the first one is.
void time_starpu(const Shape &shape, bool regenerates, Samples &node_ns)
{
	std::vector<Counter> counters(nodes);
	std::vector<starpu_task> tasks(nodes);
	starpu_codelet codelet;
	int instance = 0;

	starpu_codelet_init(&codelet);
	codelet.cpu_funcs[0] = [](void **, void *counter) {
		static_cast<Counter *>(counter)->calls++;
	};
	for (uint32_t node = 0; node < nodes; node++) {
		starpu_task &task = tasks[node];
		std::vector<starpu_task *> before;

		starpu_task_init(&task);
		task.cl = &codelet;
		task.cl_arg = &counters[node];
		task.sequential_consistency = 0;
		task.no_submitorder = 1;
		task.regenerate = regenerates && node && node != last;
		for (const uint32_t earlier : shape.before[node])
			before.push_back(&tasks[earlier]);
		starpu_task_declare_deps_array(&task, before.size(), before.data());
	}
	tasks[last].detach = 0;
	time_runs(counters, node_ns, [&] {
		if (++instance == warm_ups + runs)
			for (starpu_task &task : tasks)
				task.regenerate = 0;
		for (uint32_t node = 0; node < nodes; node++)
			if (!regenerates || instance == 1 || !node || node == last)
				check_starpu(starpu_task_submit(&tasks[node]),
					     "starpu_task_submit");
		check_starpu(starpu_task_wait(&tasks[last]), "starpu_task_wait");
		if (!regenerates)
			starpu_task_wait_for_all();
	});
	starpu_task_wait_for_all();
	for (starpu_task &task : tasks)
		starpu_task_clean(&task);
}

std::string key(const Shape &shape, unsigned int workers, const std::string &what)
{
	return std::string(shape.name) + "_" + std::to_string(workers) + "_" + what;
}

// A turn of PTask, and one of StarPU with that scheduler.
void take_turns(std::span<const Shape> shapes, const ptask::Runtime &runtime, unsigned int workers,
		const std::string &scheduler, Result &result)
{
	for (const Shape &shape : shapes)
		time_ptask(shape, runtime, result.raw[key(shape, workers, "ptask_ns")]);
	const Starpu starpu(scheduler.c_str(), workers);

	if (starpu_cpu_worker_get_count() != workers)
		throw std::runtime_error("StarPU has not started as many workers as PTask has");
	for (const Shape &shape : shapes) {
		const std::string name = key(shape, workers, "starpu_" + scheduler);

		time_starpu(shape, false, result.raw[name + "_ns"]);
		time_starpu(shape, true, result.raw[name + "_regenerated_ns"]);
	}
}

// Adds PTask's median and StarPU's best, and gives their ratio.
double compare(const Shape &shape, unsigned int workers, Result &result)
{
	const double ptask_ns = percentile(result.raw[key(shape, workers, "ptask_ns")], 50);
	double starpu_ns = HUGE_VAL;

	for (const auto &[name, node_ns] : result.raw)
		if (name.starts_with(key(shape, workers, "starpu_")))
			starpu_ns = std::min(starpu_ns, percentile(node_ns, 50));
	result.add(key(shape, workers, "ptask_ns"), ptask_ns);
	result.add(key(shape, workers, "starpu_ns"), starpu_ns);
	return ptask_ns / starpu_ns;
}

Result measure()
{
	const StarpuHome home;
	const Shape shapes[] = { layers("chain", 1), layers("wide", nodes - 2),
				 layers("layered", 20) };
	const Domain domain({ .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE,
			      .device = LGPU_DEVICE_EMULATED });
	const auto most = std::min<unsigned int>({ domain.info().cpu_count, STARPU_MAXCPUS, 4 });
	Result result{ "dispatch", cpu_model() };
	double worst = 0;

	for (unsigned int workers = 1; workers <= most; workers *= 2) {
		const ptask::Runtime runtime({ .domain = domain.name(), .cpu_workers = workers });

		for (int round = 0; round < rounds; round++)
			for (const char *scheduler : { "eager", "prio", "ws", "lws" })
				take_turns(shapes, runtime, workers, scheduler, result);
		for (const Shape &shape : shapes)
			worst = std::max(worst, compare(shape, workers, result));
	}
	result.add("vs_starpu", worst);
	result.notes.emplace_back(
		"A figure is named after a shape and a number of workers. StarPU's is the "
		"best of four schedulers, with tasks that are submitted again or that "
		"regenerate. vs_starpu is the worst ratio.");
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
