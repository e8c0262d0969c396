// SPDX-License-Identifier: MIT
// The scheduling policies, as the figures name them.
#pragma once

#include <ptask.hpp>

namespace bench {

struct NamedPolicy {
	ptask::Policy policy;
	const char *name;
	const char *prefix; // of its figures; the default policy's are those with targets
};

constexpr NamedPolicy policies[] = {
	{ ptask::Policy::data_aware, "data_aware", "" },
	{ ptask::Policy::priority, "priority", "priority_" },
	{ ptask::Policy::fifo, "fifo", "fifo_" },
	{ ptask::Policy::first_available, "first_available", "first_available_" },
};

} // namespace bench
