// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Prints what the core's events cost, with and without the undo log. Best of several rounds. */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <random>

#include "cluster.h"

namespace {

constexpr u32 gpus = 2, cpus = 4;

class Load {
public:
	Load(u32 tasks, u32 tokens_per_gpu, u32 order, bool logged)
		: cluster_(configure(tasks, tokens_per_gpu, order)), gs_(cluster_.gs)
	{
		if (!logged)
			gs_.log = nullptr;
		for (u32 id = 0; id < tasks; id++) {
			finish(gpusync_task_add(&gs_, id, 0, none));
			request(id);
		}
	}

	// The task that was woken longest ago takes its next step. Every task always has a request.
	void step(bool with_engine)
	{
		u32 id = awake_.front();

		awake_.pop_front();
		is_awake_[id] = false;
		if (with_engine && gpusync_owned_lock(&gs_, id, 0) == none) {
			u32 lock = gpusync_gpu_engines(&gs_, gpusync_gpu_of(&gs_, id))->execution;

			finish(gpusync_engine_request(&gs_, id, lock), id);
			return;
		}
		is_awake_[id] = true; // a drop in its own priority must not wake it
		if (with_engine)
			finish(gpusync_engine_release_all(&gs_, id));
		finish(gpusync_token_release(&gs_, id, 1000 + random_() % 100));
		is_awake_[id] = false;
		request(id);
	}

	void lock_and_unlock()
	{
		finish(gpusync_engine_request(&gs_, 0, 0));
		finish(gpusync_engine_release(&gs_, 0, 0));
	}

private:
	static gpusync_config configure(u32 tasks, u32 tokens_per_gpu, u32 order)
	{
		gpusync_config config;

		gpusync_config_init(&config, tasks, cpus, gpus, tokens_per_gpu, 2);
		config.params.engine_order = order;
		return config;
	}

	void request(u32 id)
	{
		now_ += 16;
		finish(gpusync_task_set_deadline(
			&gs_, id, now_ + random_() % (32 * cluster_.params().max_tasks)));
		finish(gpusync_token_request(&gs_, id), id);
	}

	void wake(u32 id)
	{
		if (is_awake_[id] || !gpusync_holds_token(&gs_, id) || gpusync_waits(&gs_, id))
			return;
		is_awake_[id] = true;
		awake_.push_back(id);
	}

	void finish(int result, u32 requester = none)
	{
		if (result < 0)
			throw std::runtime_error(gpusync_strerror(result));
		if (gs_.log)
			gpusync_undo_commit(gs_.log);
		if (requester != none)
			wake(requester);
		if (!gpusync_any_changed(&gs_))
			return;
		for (u32 id = gpusync_changed_next(&gs_, 0); id != none;
		     id = gpusync_changed_next(&gs_, id + 1))
			wake(id);
		gpusync_changed_clear(&gs_);
	}

	Cluster cluster_;
	gpusync gs_;
	std::deque<u32> awake_;
	bool is_awake_[GPUSYNC_MAX_TASKS] = {};
	std::minstd_rand random_;
	u64 now_ = 0;
};

template <typename Work>
double time_ns(Work work)
{
	constexpr int rounds = 25, repeats = 20000;
	double best_ns = 1e18;

	for (int round = 0; round < rounds; round++) {
		auto start = std::chrono::steady_clock::now();

		for (int i = 0; i < repeats; i++)
			work();
		std::chrono::duration<double, std::nano> spent =
			std::chrono::steady_clock::now() - start;
		best_ns = std::min(best_ns, spent.count() / repeats);
	}
	return best_ns;
}

double job_ns(u32 tasks, bool unlimited, bool with_engine, u32 order, bool logged)
{
	Load load(tasks, unlimited ? tasks : 2, order, logged);

	return time_ns([&] { load.step(with_engine); }) * (with_engine ? 2 : 1);
}

void report(const char *name, bool unlimited, bool with_engine, u32 order, bool logged)
{
	double few_ns = job_ns(10, unlimited, with_engine, order, logged);
	double many_ns = job_ns(1000, unlimited, with_engine, order, logged);

	std::printf("  %-44s %4.0f ns at 10 tasks, %4.0f at 1,000: %.1fx\n", name, few_ns, many_ns,
		    many_ns / few_ns);
}

} // namespace

int main()
try {
	for (bool logged : { true, false }) {
		Load alone(1, 1, GPUSYNC_ORDER_FIFO, logged);

		std::printf("%s\n", logged ? "With the undo log" : "With plain stores");
		std::printf("  %-44s %4.0f ns\n", "uncontended engine lock and unlock",
			    time_ns([&] { alone.lock_and_unlock(); }));
		report("job, 4 tokens", false, false, GPUSYNC_ORDER_FIFO, logged);
		report("job, unlimited tokens", true, false, GPUSYNC_ORDER_FIFO, logged);
		report("job, unlimited tokens, FIFO engine", true, true, GPUSYNC_ORDER_FIFO,
		       logged);
		report("job, unlimited tokens, ordered engine", true, true, GPUSYNC_ORDER_PRIORITY,
		       logged);
	}
	return 0;
} catch (const std::exception &error) {
	std::fprintf(stderr, "gpusync-costs: %s\n", error.what());
	return 1;
}
