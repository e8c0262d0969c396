// SPDX-License-Identifier: MIT
// The runtime's threads. Each is a task of the domain, so its copies and kernels are arbitrated.
#pragma once

#include <array>
#include <thread>

#include "model.hpp"

namespace ptask::detail {

// Gathers copies between the host and the token's GPU, so that they share lock requests.
class Batch {
public:
	static constexpr size_t capacity = 256;

	// Both give 0 or the library's error. Adding to a full batch flushes it.
	int add(lgpu_task *task, lgpu_direction direction, const lgpu_piece &piece);
	int flush(lgpu_task *task, lgpu_direction direction);

private:
	std::array<lgpu_piece, capacity> pieces;
	size_t size = 0;
};

class Worker {
public:
	explicit Worker(Core &runtime) : core(runtime) {}
	Worker(const Worker &) = delete;
	virtual ~Worker() = default;

	// Returns once the thread is a task, or throws. The mutex is not held.
	void start(const std::string &name, lgpu_task_params params);
	// Before it is destroyed. The mutex is not held.
	void stop();
	static bool is_current_thread();

	Signal wake;
	uint64_t gpus = 0; // that its task may be given

protected:
	// Whether there is anything yet that it could work for.
	virtual bool has_graph() const;
	// Does some of its work, or else sleeps.
	virtual void step(Lock &lock) = 0;

	// Until it is woken, or @until_ns. It also notices the end of the domain's run.
	void sleep(Lock &lock, uint64_t until_ns = LGPU_FOREVER, bool may_spin = true);

	// These run without the mutex, and give 0, LGPU_STOP or the library's error.
	int begin_job(uint64_t arrival_ns = 0);
	// For a worker of that GPU's lanes: the same, and takes a token.
	int begin_job_on(int gpu);
	// Brings the invocations' blocks to the token's GPU.
	int copy_inputs(std::span<Node *const> nodes, int gpu);
	// Runs them under one hold of the execution engine, and notes its times.
	int execute(std::span<Node *const> nodes);
	void run_on_cpu(Node &node);
	void trace(const Node &node, int gpu) const;
	// A result other than 0 fails or skips them all.
	static void blame(std::span<Node *const> nodes, int result);
	void end_job();

	Core &core;
	lgpu_task *task = nullptr;
	Batch batch;
	uint64_t started_ns = 0, finished_ns = 0; // of the latest hold or function

private:
	void join_domain(lgpu_task_params params);
	void serve();

	std::thread thread;
	int proxy_nice = 0;
	bool is_best_effort = false;
	bool is_stopping = false;
	bool has_left_run = false;
};

std::unique_ptr<Worker> make_executor(Core &core, int gpu);
std::unique_ptr<Worker> make_cpu_worker(Core &core);
// Runs one ptask of a periodic graph.
std::unique_ptr<Worker> make_periodic_worker(Core &core, Node &node);

// Copies blocks ahead of their readers, in one direction.
class Mover : public Worker {
public:
	Mover(Core &runtime, int own_gpu, lgpu_direction way);

	// The mutex is held.
	void request(Want &want);

private:
	struct Move {
		Want *want;
		int source; // nowhere: it is no longer needed
	};

	void step(Lock &lock) override;
	int copy(std::span<const Move> batched);
	void close(const Move &move, const std::optional<Error> &error);

	const int gpu;
	const lgpu_direction direction;
	const int destination;
	Want *first = nullptr, *last = nullptr;
	std::array<Move, Batch::capacity> moves;
};

} // namespace ptask::detail
