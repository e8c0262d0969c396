// SPDX-License-Identifier: MIT
// A task in a process of its own, which the test drives instruction by instruction through ptrace.
#pragma once

#include <cstdint>

#include <sys/types.h>

#include <litmus_gpu_domain.h>

class Puppet {
public:
	// The puppet is a fork, so it finds a plain function at the same address.
	using Call = int (*)(lgpu_task *);

	static bool is_possible();
	// For its own calls. It is no task until one of them is start().
	static int start(lgpu_task *none);
	static lgpu_task *task();
	static lgpu_domain *domain();

	Puppet(const char *domain_name, const lgpu_task_params &params);
	Puppet(const Puppet &) = delete;
	~Puppet() { kill(); }

	// Makes the whole call, and returns its result.
	int run(Call call);

	// Stops just before the call.
	void aim(Call call);
	// One instruction. False once the call has returned.
	bool step();
	// At full speed, until it is about to execute @address for that many times.
	void run_to(uintptr_t address, unsigned int times);
	uintptr_t next_address() const;
	bool is_at_system_call() const;
	int result() const;

	void kill();

private:
	void resume(int request);

	pid_t pid;
};
