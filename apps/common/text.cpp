// SPDX-License-Identifier: MIT
#include "common/text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace rtgpu {
namespace {

bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

unsigned char lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

// Takes a run of digits from the front of @text, and returns it without leading zeros.
std::string_view take_digits(std::string_view &text)
{
	std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
	text.remove_prefix(digits.size());
	digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
	return digits;
}

} // namespace

std::string_view trim(std::string_view text)
{
	constexpr std::string_view spaces = " \t\r\n";
	text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
	return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string to_lower(std::string_view text)
{
	std::string lowered(text);
	std::ranges::transform(text, lowered.begin(), lower);
	return lowered;
}

std::vector<std::string_view> split(std::string_view text, char separator)
{
	std::vector<std::string_view> parts;
	for (size_t end; (end = text.find(separator)) != text.npos; text.remove_prefix(end + 1))
		parts.push_back(text.substr(0, end));
	parts.push_back(text);
	return parts;
}

std::optional<double> parse_number(std::string_view text)
{
	if (text.starts_with('+') && !text.starts_with("+-"))
		text.remove_prefix(1);
	double value = 0;
	const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
	if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
		return {};
	return value;
}

std::string format_number(double value)
{
	char digits[32];
	return {
		digits,
		std::to_chars(digits, std::end(digits), value, std::chars_format::general, 14).ptr
	};
}

std::string quote(std::string_view text)
{
	constexpr size_t longest = 60;
	std::string quoted(1, '\'');
	quoted += printable(text.substr(0, longest));
	return quoted + (text.size() > longest ? "...'" : "'");
}

std::string printable(std::string_view text)
{
	std::string safe(text);
	for (size_t i = 0; i < safe.size(); i++) {
		const auto byte = static_cast<unsigned char>(safe[i]);
		const bool is_c1 = i > 0 && safe[i - 1] == '\xc2' && byte >= 0x80 && byte < 0xa0;
		if (is_c1)
			safe[i - 1] = '?';
		if (is_c1 || byte < ' ' || byte == 0x7f)
			safe[i] = '?';
	}
	return safe;
}

bool is_naturally_before(std::string_view a, std::string_view b)
{
	const bool breaks_tie = a < b;
	while (!a.empty() && !b.empty()) {
		if (is_digit(a[0]) && is_digit(b[0])) {
			const std::string_view m = take_digits(a);
			const std::string_view n = take_digits(b);
			if (m != n)
				return m.size() != n.size() ? m.size() < n.size() : m < n;
		} else if (lower(a[0]) != lower(b[0])) {
			return lower(a[0]) < lower(b[0]);
		} else {
			a.remove_prefix(1);
			b.remove_prefix(1);
		}
	}
	return a.empty() && b.empty() ? breaks_tie : a.empty();
}

} // namespace rtgpu
