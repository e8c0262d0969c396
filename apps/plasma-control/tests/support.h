// SPDX-License-Identifier: MIT
#pragma once

#include "controller.h"
#include "plant/plasma.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace rtgpu::plasma {

using Words = std::vector<std::string>;

constexpr uint64_t patient_ns = 60 * bench::second;

// Each test program defines it: the same tests run on the emulated device and on a card.
extern const lgpu_device device_under_test;

// Skips the test if there is no such device.
class OnTheDevice : public testing::Test {
protected:
	void SetUp() override;

	lgpu_host_info host{};
};

// Ends a test's name, as CTest needs the two programs' names to differ.
inline std::string device_name()
{
	return device_under_test == LGPU_DEVICE_CUDA ? "card" : "emulated";
}

class OnEitherDevice : public OnTheDevice, public testing::WithParamInterface<lgpu_device> {};

#define PLASMA_INSTANTIATE(suite)                                             \
	INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(device_under_test), \
				 [](const auto &) { return device_name(); })

// The closed loop on the CPU alone, without a device or a second process.
Cycles simulate(Setting setting, uint32_t count);
std::vector<Amplitudes> amplitudes_of(const Cycles &cycles);

// False if @condition has not come true in a long time.
bool eventually(const std::function<bool()> &condition);
// What @action throws, or empty.
std::string failure_of(const std::function<void()> &action);
// Returns once @pid has used more CPU time, as the plant does only in a shot.
void await_work_of(pid_t pid);

// The calling thread as a task that wants the execution engine of one GPU.
class Rival {
public:
	Rival(const bench::Domain &domain, int gpu);

	// Whether it gets the engine within @timeout_ns, and has a kernel run to its end.
	bool runs_kernel(uint64_t timeout_ns = patient_ns) const;
	bool is_soon_kept_out() const;

private:
	bench::Task task;
};

// A folder that removes itself.
class Scratch {
public:
	Scratch();
	Scratch(const Scratch &) = delete;
	~Scratch();

	std::string operator/(const std::string &name) const { return folder / name; }
	std::string read(const std::string &name) const;

private:
	std::filesystem::path folder;
};

// A run of plasma-control in a process group of its own, as a shell starts it.
class Command {
public:
	explicit Command(Words arguments, Words environment = {});
	Command(const Command &) = delete;
	~Command();

	pid_t id() const { return pid; }
	// Once it has been started.
	pid_t plant_id() const;
	// Its exit status, or minus the signal that ended it.
	int finish();
	// After finish(): whether its plant has outlived it. Waits for that to end too.
	bool left_an_orphan() const;
	std::string output() const { return streams.read("output"); }
	std::string errors() const { return streams.read("errors"); }

private:
	Scratch streams;
	pid_t pid = 0;
	bool is_running = true;
};

} // namespace rtgpu::plasma
