// SPDX-License-Identifier: MIT
// How a lock request's cost grows with the number of tasks that are queued beside it.
#pragma once

#include "result.h"

namespace bench {

// Adds `growth`, the worse of the token lock's and an engine lock's, and all that is behind it.
void add_growth(Result &result);

} // namespace bench
