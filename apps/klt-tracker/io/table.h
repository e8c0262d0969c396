// SPDX-License-Identifier: MIT
// Columns of numbers from a CSV file, as loggers and spreadsheets write them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rtgpu::klt {

using ColumnNames = std::array<std::string_view, 4>;

struct Table {
	struct Row {
		size_t line;
		std::array<double, 4> values; // in the order of the names
	};

	size_t kind; // which of the sets of names the header has
	std::vector<Row> rows; // at least one
};

// The header is the first line that has all of one of @kinds, in any order and case, among any
// other columns. Throws BadInput.
Table read_table(const std::string &path, std::span<const ColumnNames> kinds);

} // namespace rtgpu::klt
