// SPDX-License-Identifier: MIT
// What stands behind a Runtime.
#pragma once

#include "driver.hpp"
#include "scheduler.hpp"
#include "worker.hpp"

namespace ptask::detail {

// A GPU's workers, one for each engine, so that copies in, kernels and copies out overlap.
struct Lanes {
	std::unique_ptr<Worker> execute;
	std::unique_ptr<Mover> in, out;
	// Of the latest hold. All three take it on, or their shares would hold each other back.
	std::atomic<int> proxy_nice = 0;
	bool is_watching = false; // it is idle, and will wake to look for a ptask that may stray
};

struct Core {
	explicit Core(const RuntimeParams &given);
	Core(const Core &) = delete;
	~Core();

	const lgpu_domain_info &info() const { return *lgpu_domain_get_info(domain.get()); }
	bool is_emulated() const { return info().device == LGPU_DEVICE_EMULATED; }

	// These start what is not there yet. They need @set_up, and the mutex is not held.
	void start_gpu_workers();
	void start_cpu_workers();
	void start_readers(uint64_t on_gpus); // for Block::read()

	// Wakes the workers for which ptasks are queued. The mutex is held.
	void dispatch(bool also_for_cpus = true);
	// Frees the stores that are retired and unused. Not for workers: a free stalls the card.
	void reap(Lock &lock);

	const std::unique_ptr<lgpu_domain, decltype(&lgpu_domain_close)> domain;
	const RuntimeParams params; // with its defaults filled in
	const uint64_t spin_ns; // how long an idle thread waits busily

	std::mutex set_up; // held to start workers, and for what follows
	std::array<void *, LGPU_MAX_GPUS>
		contexts{}; // of each GPU's kernels; a partition's is green
	size_t next_home = 0;

	Mutex mutex; // for what follows, and for all graphs' state
	Scheduler scheduler;
	std::array<Lanes, LGPU_MAX_GPUS> lanes;
	std::vector<std::unique_ptr<Worker>> cpu_workers;
	std::vector<Flow *> flows; // that run
	std::list<Store> stores;
	Node *first_touched = nullptr, *last_touched = nullptr;
	Signal delivered; // a Want of the program's has been closed
	uint64_t holds = 0;
	bool has_unused_store = false;
	bool is_over = false; // the domain's run has ended

private:
	template <typename Kind>
	void start_lane(std::unique_ptr<Kind> &lane, std::unique_ptr<Kind> worker, const char *job,
			int gpu);
};

// These wait for a copy worker, and throw if it fails. The mutex is held.
void fulfil(Core &core, Mover &mover, Want &want, Lock &lock);
void bring_to_host(Core &core, Datablock &block, Lock &lock);

// A name of a graph, ptask, port or runtime. Two of them and a slash make a task's name.
void check_name(std::string_view name, const char *of_what);

} // namespace ptask::detail
