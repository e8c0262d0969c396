// SPDX-License-Identifier: MIT
// A running graph allocates nothing, on any thread.
#include "support.hpp"

const Tested tested = Tested::emulated;

static std::atomic<long> allocations;

extern "C" void *__libc_malloc(size_t size);

extern "C" void *malloc(size_t size)
{
	allocations++;
	return __libc_malloc(size);
}

using Footprint = WithRuntime;

TEST_F(Footprint, ARunningGraphAllocatesNothing)
{
	const Numbers numbers = numbers_from(0);

	for (const uint64_t period_ns : { 0, 100'000 }) {
		Graph graph(start({ .policy = Policy::fifo }, { .cards = 2 }),
			    { .period_ns = period_ns });
		Ends ends = chain(graph,
				  { scale(graph, "a", 1), scale(graph, "b", 1),
				    relay(graph, "c", false), scale(graph, "d", 1) },
				  { .delivery = Delivery::in_place });
		const long unbuilt = allocations;
		int right = 0;

		graph.run();
		const long before = allocations;

		for (int i = 0; i < 50; i++) {
			ends.in.push_copy(numbers);
			right += ends.out.pull(patience).read<int>()[0] == 3;
		}
		EXPECT_EQ(allocations - before, 0);
		EXPECT_GT(before, unbuilt) << "allocations are not being counted";
		EXPECT_EQ(right, 50);
	}
}
