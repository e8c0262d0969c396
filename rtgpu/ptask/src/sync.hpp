// SPDX-License-Identifier: MIT
// The runtime's mutex, and waiting under it.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include <pthread.h>

namespace ptask::detail {

// It inherits priorities, since periodic ptasks take it too. The kernel's side of that takes
// microseconds and a critical section far less, so it spins first.
class Mutex {
public:
	Mutex();
	Mutex(const Mutex &) = delete;
	~Mutex() { pthread_mutex_destroy(&mutex); }

	void lock()
	{
		if (pthread_mutex_trylock(&mutex))
			contend();
	}

	void unlock() { pthread_mutex_unlock(&mutex); }

private:
	void contend();

	pthread_mutex_t mutex;
};

using Lock = std::unique_lock<Mutex>;

// Gives a lock up for its own lifetime.
class Unlocked {
public:
	explicit Unlocked(Lock &held) : lock(held) { lock.unlock(); }
	Unlocked(const Unlocked &) = delete;
	~Unlocked() { lock.lock(); }

private:
	Lock &lock;
};

// A condition variable that costs a branch while nobody waits, and no system call while they spin.
// The mutex is held for every call.
class Signal {
public:
	bool is_awaited() const { return awaited; }

	void notify()
	{
		if (awaited)
			wake();
	}

	// False once @until_ns has passed. It may return early.
	bool wait(Lock &lock, uint64_t until_ns, uint64_t spin_ns = 0);

private:
	void wake();

	bool awaited = false;
	uint32_t waiters = 0;
	std::atomic<uint32_t> notices = 0; // the futex
	std::atomic<uint32_t> sleepers = 0;
};

} // namespace ptask::detail
