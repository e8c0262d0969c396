// SPDX-License-Identifier: MIT
// A benchmark's child processes, and the memory through which they tell it their results.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace bench {

inline void *map_memory(size_t bytes, int sharing)
{
	void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		throw std::runtime_error(std::string("cannot map memory: ") + std::strerror(errno));
	return memory;
}

// One that later children share with this process.
template <typename Object>
Object &new_shared()
{
	return *new (map_memory(sizeof(Object), MAP_SHARED)) Object{};
}

// Gives the id of a process that runs @body, and that gets @parting_signal when this thread ends.
template <typename Body>
pid_t fork_child(int parting_signal, Body body)
{
	const pid_t parent = getpid(), child = fork();

	if (child < 0)
		throw std::runtime_error(std::string("cannot fork: ") + std::strerror(errno));
	if (child)
		return child;
	try {
		if (!prctl(PR_SET_PDEATHSIG, parting_signal) && getppid() == parent)
			body();
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s\n", error.what());
		_exit(1);
	}
	_exit(0);
}

// Of a turn that several processes play. The first failure ends it, and is kept.
struct Outcome {
	std::atomic<bool> over, failed;
	char failure[256];

	void fail(const char *cause)
	{
		if (!failed.exchange(true))
			std::snprintf(failure, sizeof(failure), "%s", cause);
		over = true;
	}

	template <typename Body>
	void guard(Body body) noexcept
	{
		try {
			body();
		} catch (const std::exception &error) {
			fail(error.what());
		}
	}
};

} // namespace bench
