// SPDX-License-Identifier: MIT
#include "core.hpp"

#include <algorithm>

#include "errors.hpp"

namespace ptask {
namespace detail {
namespace {

constexpr unsigned int most_default_cpu_workers = 4;
constexpr uint64_t longest_spin_ns = 200'000;

lgpu_domain *join(const std::string &name)
{
	lgpu_domain *domain = nullptr;

	check(lgpu_domain_join(&domain, name.empty() ? nullptr : name.c_str()),
	      "the runtime cannot join its domain");
	return domain;
}

unsigned int cpus_per_cluster(const lgpu_domain *domain)
{
	const lgpu_domain_info &info = *lgpu_domain_get_info(domain);

	return info.cpu_count / info.clusters;
}

unsigned int cluster_of(const lgpu_domain *domain, int gpu)
{
	const lgpu_gpu_info *info = lgpu_domain_get_gpu(domain, gpu);

	if (!info)
		refuse("the runtime cannot use GPU " + std::to_string(gpu) + ": its domain has " +
		       std::to_string(lgpu_domain_get_info(domain)->gpus));
	return info->cluster;
}

RuntimeParams resolve(RuntimeParams params, const lgpu_domain *domain)
{
	const bool takes_all = params.gpus.empty();

	check_name(params.name, "a runtime");
	if (params.nice < -20 || params.nice > 19)
		refuse("a runtime's nice value is -20 to 19");
	if (params.policy < Policy::data_aware || params.policy > Policy::first_available)
		refuse("there is no such scheduling policy");
	for (int gpu = 0; takes_all && lgpu_domain_get_gpu(domain, gpu); gpu++)
		if (cluster_of(domain, gpu) == cluster_of(domain, 0))
			params.gpus.push_back(gpu);
	for (const int gpu : params.gpus)
		if (cluster_of(domain, gpu) != cluster_of(domain, params.gpus[0]) ||
		    std::ranges::count(params.gpus, gpu) > 1)
			refuse("a runtime's GPUs must differ, and be in one cluster");
	if (!params.cpu_workers)
		params.cpu_workers = std::min(cpus_per_cluster(domain), most_default_cpu_workers);
	return params;
}

// Only where the GPUs' workers, a thread that pushes and one that pulls each have a CPU.
uint64_t choose_spin_ns(const lgpu_domain *domain, size_t gpus)
{
	if (cpus_per_cluster(domain) < 3 * gpus + 2)
		return 0;
	return std::min(lgpu_domain_get_info(domain)->spin_ns, longest_spin_ns);
}

} // namespace

void check_name(std::string_view name, const char *of_what)
{
	const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };

	if (name.empty() || name.size() >= LGPU_NAME_SIZE / 2 ||
	    std::ranges::any_of(name, is_control))
		refuse(std::string(of_what) + " needs a name of 1 to 63 bytes, " +
		       "without control characters");
}

Core::Core(const RuntimeParams &given)
	: domain(join(given.domain), lgpu_domain_close), params(resolve(given, domain.get())),
	  spin_ns(choose_spin_ns(domain.get(), params.gpus.size())), scheduler(params)
{
}

Core::~Core()
{
	for (const auto &worker : cpu_workers)
		worker->stop();
	for (const Lanes &own : lanes)
		for (Worker *worker : std::initializer_list<Worker *>{
			     own.execute.get(), own.in.get(), own.out.get() })
			if (worker)
				worker->stop();
}

template <typename Kind>
void Core::start_lane(std::unique_ptr<Kind> &lane, std::unique_ptr<Kind> worker, const char *job,
		      int gpu)
{
	if (lane)
		return;
	worker->start(params.name + job + std::to_string(gpu),
		      { .release = LGPU_BEST_EFFORT,
			.gpu = LGPU_PIN(gpu),
			.flags = LGPU_TASK_REACHES_CLUSTER });
	const Lock lock(mutex);
	lane = std::move(worker);
}

void Core::start_readers(uint64_t on_gpus)
{
	for (; on_gpus; on_gpus &= on_gpus - 1) {
		const int gpu = std::countr_zero(on_gpus);

		start_lane(lanes[gpu].out, std::make_unique<Mover>(*this, gpu, LGPU_OUT), "/out-",
			   gpu);
	}
}

void Core::start_gpu_workers()
{
	for (const int gpu : params.gpus) {
		start_lane(lanes[gpu].in, std::make_unique<Mover>(*this, gpu, LGPU_IN), "/in-",
			   gpu);
		start_lane(lanes[gpu].execute, make_executor(*this, gpu), "/execute-", gpu);
		start_readers(bit(gpu));
	}
}

void Core::start_cpu_workers()
{
	const unsigned int cluster =
		params.gpus.empty() ? 0 : cluster_of(domain.get(), params.gpus[0]);

	while (cpu_workers.size() < params.cpu_workers) {
		std::unique_ptr<Worker> worker = make_cpu_worker(*this);

		worker->start(params.name + "/cpu-" + std::to_string(cpu_workers.size()),
			      { .release = LGPU_BEST_EFFORT,
				.cluster = LGPU_PIN(cluster),
				.flags = LGPU_TASK_NO_GPU });
		const Lock lock(mutex);
		cpu_workers.push_back(std::move(worker));
	}
}

// A shared queue wakes one worker, which wakes the next if it leaves work behind.
void Core::dispatch(bool also_for_cpus)
{
	bool has_shared = scheduler.has_shared_work(), has_backlog = false;

	for (const auto &worker : cpu_workers) {
		if (!also_for_cpus || !scheduler.first_for_cpu())
			break;
		if (worker->wake.is_awaited()) {
			worker->wake.notify();
			break;
		}
	}
	for (const int gpu : params.gpus)
		has_backlog |= scheduler.has_own_work(gpu);
	if (!has_shared && !has_backlog)
		return;
	for (const int gpu : params.gpus) {
		Lanes &own = lanes[gpu];

		if (own.execute->wake.is_awaited() &&
		    (scheduler.has_own_work(gpu) || std::exchange(has_shared, false) ||
		     (scheduler.lets_ptasks_stray() && !own.is_watching)))
			own.execute->wake.notify();
	}
}

void Core::reap(Lock &lock)
{
	if (!has_unused_store || Worker::is_current_thread())
		return;
	std::list<Store> unused;

	has_unused_store = false;
	for (auto next = stores.begin(); next != stores.end();)
		if (const auto store = next++; store->is_retired && !store->blocks_in_use)
			unused.splice(unused.end(), stores, store);
	const Unlocked unlocked(lock);
	unused.clear();
}

} // namespace detail

Runtime::Runtime(const RuntimeParams &params) : core(std::make_shared<detail::Core>(params)) {}

bool Runtime::is_emulated() const
{
	return core->is_emulated();
}

std::string Runtime::hardware() const
{
	return core->info().hardware;
}

const std::vector<int> &Runtime::gpus() const
{
	return core->params.gpus;
}

} // namespace ptask
