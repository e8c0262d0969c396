// SPDX-License-Identifier: MIT
#include "state.h"

namespace standin {

Driver driver;
thread_local cu_context current;

int complain(const std::string &text)
{
	driver.log.complaints.push_back(text);
	return invalid_value;
}

bool lies_on(int card, const void *memory, size_t bytes)
{
	const auto *start = static_cast<const char *>(memory);
	auto found = driver.allocations.upper_bound(start);

	if (found-- == driver.allocations.begin())
		return false;
	return found->second.card == card && start + bytes <= found->first + found->second.size;
}

int count_object(int change)
{
	const auto held = guard();

	driver.log.live_objects += change;
	return 0;
}

Log take_log()
{
	const auto held = guard();

	return std::exchange(driver.log, { .live_objects = driver.log.live_objects });
}

void observe_copies(std::function<void(const Copy &)> observer)
{
	const auto held = guard();

	driver.observer = std::move(observer);
}

void set_faulty(bool faulty)
{
	const auto held = guard();

	driver.faulty = faulty;
}

int event_thread()
{
	return driver.event_thread;
}

} // namespace standin
