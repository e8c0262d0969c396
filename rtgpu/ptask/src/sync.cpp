// SPDX-License-Identifier: MIT
#include "sync.hpp"

#include <algorithm>
#include <climits>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <litmus_gpu.h>

namespace ptask::detail {
namespace {

constexpr uint64_t lock_spin_ns = 20'000, ns_per_s = 1'000'000'000;

void relax()
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	asm volatile("yield");
#endif
}

} // namespace

Mutex::Mutex()
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
}

// Backing off lets the owner keep the state's cache lines for several steps in a row.
void Mutex::contend()
{
	const uint64_t until_ns = lgpu_now_ns() + lock_spin_ns;

	for (int pauses = 2; lgpu_now_ns() < until_ns; pauses = std::min(2 * pauses, 64)) {
		for (int i = 0; i < pauses; i++)
			relax();
		if (!pthread_mutex_trylock(&mutex))
			return;
	}
	pthread_mutex_lock(&mutex);
}

void Signal::wake()
{
	awaited = false;
	notices++; // pairs with wait(), which counts itself a sleeper before the kernel reads this
	if (sleepers)
		syscall(SYS_futex, &notices, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool Signal::wait(Lock &lock, uint64_t until_ns, uint64_t spin_ns)
{
	const timespec until = { static_cast<time_t>(until_ns / ns_per_s),
				 static_cast<long>(until_ns % ns_per_s) };
	const uint64_t since_ns = lgpu_now_ns();
	const uint32_t seen = notices;

	if (since_ns >= until_ns)
		return false;
	awaited = true;
	waiters++;
	lock.unlock();
	while (notices == seen && lgpu_now_ns() < std::min(until_ns, since_ns + spin_ns))
		relax();
	if (notices == seen) {
		sleepers++;
		syscall(SYS_futex, &notices, FUTEX_WAIT_BITSET_PRIVATE, seen,
			until_ns == LGPU_FOREVER ? nullptr : &until, nullptr,
			FUTEX_BITSET_MATCH_ANY);
		sleepers--;
	}
	lock.lock();
	if (!--waiters)
		awaited = false;
	return true;
}

} // namespace ptask::detail
