// SPDX-License-Identifier: MIT
#include "partner.h"

namespace bench {

Partner::Partner(const Domain &domain, size_t bytes)
	: thread(std::async(std::launch::async, [this, &domain, bytes] { serve(domain, bytes); }))
{
	beside([](const Copier &) {}, [] {}); // waits until it is set up
}

Partner::~Partner()
{
	is_wanted = false;
}

void Partner::serve(const Domain &domain, size_t bytes)
{
	try {
		const Copier copier(domain, bytes);

		for (;; order = nullptr) {
			poll_until([&] { return order || !is_wanted; });
			if (!order)
				return;
			(*order.load())(copier);
		}
	} catch (...) {
		has_failed = true;
		throw;
	}
}

void Partner::await_order()
{
	poll_until([&] { return !order || has_failed; });
	if (has_failed)
		thread.get(); // throws the partner's failure
}

} // namespace bench
