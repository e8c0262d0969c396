// SPDX-License-Identifier: MIT
// What the library's tests share. They assert order and state, never how long something took.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "handles.h"
#include "inspect.h"
#include "trace_file.h"

using namespace bench;

#define ASSERT_OK(call) ASSERT_EQ(call, 0) << lgpu_last_error()
#define EXPECT_OK(call) EXPECT_EQ(call, 0) << lgpu_last_error()

// An emulated domain whose tasks start at their first wait, with @params otherwise.
lgpu_domain_params free_running(lgpu_domain_params params = {});
// The first job's deadline is that many hours away, so a smaller number is more urgent.
lgpu_task_params due_in(uint64_t hours);
constexpr lgpu_task_params best_effort = { .release = LGPU_BEST_EFFORT };

// Whether the tests' domains get the litmus backend; $LGPU_BACKEND can choose.
bool on_litmus();
// Whether the condition comes true within half a minute.
bool eventually(const std::function<bool()> &condition);
std::vector<unsigned char> random_bytes(size_t size, unsigned int seed);
unsigned int usable_cpus();
lgpu_task_status status_of(lgpu_domain *domain, int id);

// A task on a thread of its own, which does what the test tells it, one step after another.
class Actor {
public:
	using Step = std::function<int(lgpu_task *)>;

	// @set_up runs before the first job, which then begins.
	Actor(const Domain &joined, const lgpu_task_params &params, const Step &set_up = {});
	~Actor();

	std::future<int> begin(Step step);
	int run(Step step) { return begin(std::move(step)).get(); }
	// Returns once the step has made the task wait for a lock.
	std::future<int> block_in(Step step);

	inspected_task inspect() const { return inspect_task(domain, id); }
	int64_t rank() const;
	int gpu();

	int id = -1;

private:
	void serve(const lgpu_task_params &params);

	lgpu_domain *domain;
	std::mutex mutex;
	std::condition_variable changed;
	std::deque<std::packaged_task<int(lgpu_task *)>> steps; // an empty one ends the task
	std::thread thread;
};

int lock_execute(lgpu_task *task);
int unlock_execute(lgpu_task *task);
// A thread's priority as the kernel has it, higher if more urgent; 0 if it is not real-time.
int64_t rank_of_thread(int tid);

// A task in a process of its own. Make it before the test starts any thread.
class Child {
public:
	explicit Child(const std::function<void()> &body);
	~Child() { kill(); }

	void kill();
	// Its exit status, or 128 plus the signal that ended it.
	int wait();

private:
	pid_t pid;
};

// Runs tasks whose state is a counter that each job reads back, checks and raises by a copy.
// Returns the trace, so that the caller can see how they migrated.
Trace count_in_migrating_state(lgpu_domain_params params, unsigned int tasks, unsigned int jobs);
size_t count_migrations(const Trace &trace);
std::vector<uint64_t> submitted_sizes(const Trace &trace, lgpu_work work);
std::list<lgpu_trace_event> in_order(const Trace &trace);
