// SPDX-License-Identifier: MIT
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rtgpu {

// Without spaces at either end.
std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
// The whole of @text as a finite number, in any locale.
std::optional<double> parse_number(std::string_view text);
// With as many digits as it needs.
std::string format_number(double value);
// In quotes for a message, and cut short if it is long.
std::string quote(std::string_view text);
// With nothing that a terminal would act on.
std::string printable(std::string_view text);
// Runs of digits compare as numbers, and letters in either case, so frame2 is before Frame10.
bool is_naturally_before(std::string_view a, std::string_view b);

} // namespace rtgpu
