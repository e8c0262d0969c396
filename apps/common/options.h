// SPDX-License-Identifier: MIT
// Command-line options, from a table of rules. Everything here throws BadInput.
#pragma once

#include "common/error.h"

#include <litmus_gpu.h>

#include <span>
#include <string_view>

namespace rtgpu {

// What the user gave for one option. An app derives from it to read values of its own kinds.
struct OptionValue {
	std::string_view option;
	std::string_view text;
	const char *verb = "is"; // in a message, between the two

	BadInput is_not(const std::string &wanted) const;
	double number(double least, double most, const char *kind = "a number") const;
	int integer(int least, int most) const;
	lgpu_device device() const;
};

template <typename Options, typename Value = OptionValue>
struct OptionRule {
	std::string_view option;
	void (*apply)(Options &, Value);
	bool is_flag = false; // it takes no value
};

BadInput no_such_option(std::string_view option);
// From "--name=value", or from "--name" and the first of @rest.
OptionValue take_value(std::string_view word, std::span<char *const> &rest, bool is_flag);

// Applies the rule for @word, whose value may be the first of @rest.
template <typename Options, typename Value, size_t count>
void take_option(Options &options, const OptionRule<Options, Value> (&rules)[count],
		 std::string_view word, std::span<char *const> &rest)
{
	const std::string_view option = word.substr(0, word.find('='));

	for (const auto &rule : rules)
		if (rule.option == option)
			return rule.apply(options, Value{ take_value(word, rest, rule.is_flag) });
	throw no_such_option(option);
}

} // namespace rtgpu
