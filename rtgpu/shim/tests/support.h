// SPDX-License-Identifier: MIT
// The shim is linked ahead of the card, as a preload would put it. Each program is a child process.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <thread>

#include "card.h"
#include "litmus_gpu_lease.h"

using card::Kernel;
using namespace std::chrono_literals;

constexpr uint64_t us = 1000, ms = 1000 * us, hour = 3'600'000 * ms;
constexpr size_t chunk = 64 << 10;

using Settings = std::vector<std::pair<std::string, std::string>>;
using Counts = std::map<std::string, int>;

extern lgpu_domain *domain; // the program's

void use_gpu(int device = 0);
int exit_status(pid_t child);
// Returns what the program and its children reported, added up.
Counts run(const std::function<void()> &program, const Settings &settings = {});
void launch(Kernel &kernel, cu_stream stream = nullptr, decltype(cuLaunchKernel) *by = nullptr);
cu_stream new_stream();
void await(const std::function<bool()> &condition);

// Another task of the domain. It exists until it is destroyed, and does what it is told meanwhile.
class Rival {
public:
	explicit Rival(uint64_t period_ns = hour)
	{
		thread = std::jthread([=, this](const std::stop_token &stop) {
			const lgpu_task_params params = {
				.period_ns = period_ns,
				.release = period_ns ? LGPU_PERIODIC : LGPU_BEST_EFFORT,
			};

			EXPECT_EQ(lgpu_lease_start(&task, &params), 0) << lgpu_last_error();
			EXPECT_EQ(lgpu_task_ready(task), 0);
			EXPECT_EQ(lgpu_lease_begin_job(task, 0), 0);
			is_ready = true;
			await([&] {
				if (const auto *asked = errand.load()) {
					EXPECT_EQ((*asked)(), 0) << lgpu_last_error();
					errand = nullptr;
				}
				return stop.stop_requested();
			});
			lgpu_task_stop(task);
		});
		await([&] { return is_ready.load(); });
	}

	void with(lgpu_engine engine, const std::function<void()> &meanwhile) const
	{
		on_its_thread([&] { return lgpu_lease_lock(task, engine); });
		meanwhile();
		on_its_thread([&] { return lgpu_lease_unlock(task); });
	}

	// While it has the execution engine, the program must have nothing on the card.
	void take_turn() const
	{
		with(LGPU_ENGINE_EXECUTE, [] {
			EXPECT_EQ(card::take_log().queued, 0);
			std::this_thread::sleep_for(1ms);
			EXPECT_EQ(card::take_log().calls.size(), 0U);
		});
	}

	lgpu_task *task = nullptr;

private:
	// As the litmus backend needs.
	void on_its_thread(const std::function<int()> &call) const
	{
		errand = &call;
		await([&] { return !errand; });
	}

	mutable std::atomic<const std::function<int()> *> errand = nullptr;
	std::atomic<bool> is_ready = false;
	std::jthread thread;
};
