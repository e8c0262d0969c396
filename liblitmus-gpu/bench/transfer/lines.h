// SPDX-License-Identifier: MIT
// Output as it arises, for the rtgpu command: each line is a word, a space and its value.
#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>

namespace bench {

inline void tell(const char *word, std::string value = "")
{
	std::replace(value.begin(), value.end(), '\n', ' ');
	std::printf("%s %s\n", word, value.c_str());
	std::fflush(stdout);
}

// A whole main(): a failure goes to standard error, with status 3.
template <typename Work>
int guarded(const Work &work)
{
	try {
		work();
		return 0;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s\n", error.what());
		return 3;
	}
}

} // namespace bench
