// SPDX-License-Identifier: MIT
#include "common/options.h"

#include "common/text.h"

namespace rtgpu {
namespace {

std::string range(const char *kind, double least, double most)
{
	return std::string(kind) + " from " + format_number(least) + " to " + format_number(most);
}

} // namespace

BadInput OptionValue::is_not(const std::string &wanted) const
{
	return BadInput(std::string(option) + " " + verb + " " + quote(text) + "; give " + wanted);
}

double OptionValue::number(double least, double most, const char *kind) const
{
	const std::optional<double> value = parse_number(text);
	if (!value || *value < least || *value > most)
		throw is_not(range(kind, least, most));
	return *value;
}

int OptionValue::integer(int least, int most) const
{
	constexpr const char *kind = "a whole number";
	const double value = number(least, most, kind);
	if (value != int(value))
		throw is_not(range(kind, least, most));
	return int(value);
}

lgpu_device OptionValue::device() const
{
	if (text == "auto")
		return LGPU_DEVICE_AUTO;
	if (text != "cuda" && text != "emulated")
		throw is_not("auto, cuda or emulated");
	return text == "cuda" ? LGPU_DEVICE_CUDA : LGPU_DEVICE_EMULATED;
}

BadInput no_such_option(std::string_view option)
{
	return BadInput("there is no option " + quote(option) + "; --help lists them");
}

OptionValue take_value(std::string_view word, std::span<char *const> &rest, bool is_flag)
{
	OptionValue value{ word.substr(0, word.find('=')), {} };
	if (value.option != word) {
		if (is_flag)
			throw BadInput(std::string(value.option) +
				       " takes no value; give it alone");
		value.text = word.substr(value.option.size() + 1);
	} else if (is_flag) {
		return value;
	} else if (!rest.empty() && !std::string_view(rest[0]).starts_with("--")) {
		value.text = rest[0];
		rest = rest.subspan(1);
	}
	if (value.text.empty())
		throw BadInput(std::string(value.option) +
			       " has no value; --help says what it takes");
	return value;
}

} // namespace rtgpu
