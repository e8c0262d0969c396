// SPDX-License-Identifier: MIT
// A second copier, on a thread of its own. It polls for orders, so it starts on one at once.
#pragma once

#include <future>
#include <thread>

#include "copier.h"

namespace bench {

// Yields only after a while, which a host with a CPU for each thread seldom reaches.
template <typename Condition>
void poll_until(const Condition &is_met)
{
	for (const uint64_t yield_ns = lgpu_now_ns() + 20 * us; !is_met();)
		if (lgpu_now_ns() > yield_ns)
			std::this_thread::yield();
}

class Partner {
public:
	using Order = std::function<void(const Copier &)>;

	Partner(const Domain &domain, size_t bytes);
	Partner(const Partner &) = delete;
	Partner &operator=(const Partner &) = delete;
	~Partner();

	// Has the partner follow @given while this thread does @own, and waits for both.
	template <typename Own>
	void beside(const Order &given, const Own &own)
	{
		order = &given;
		try {
			own();
		} catch (...) {
			await_order(); // it refers to the caller's variables
			throw;
		}
		await_order();
	}

private:
	void serve(const Domain &domain, size_t bytes);
	void await_order();

	std::atomic<const Order *> order = nullptr; // the partner clears it when done
	std::atomic<bool> is_wanted = true, has_failed = false;
	std::future<void> thread;
};

} // namespace bench
