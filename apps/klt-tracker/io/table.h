// SPDX-License-Identifier: MIT
// Columns of numbers from a CSV file, as loggers and spreadsheets write them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rtgpu::klt {

struct Unit {
	std::string_view name; // in lower case
	double per_base_unit;
};

struct Column {
	std::string_view name;
	std::span<const Unit> units; // a number without one is in the base unit
};

using Columns = std::array<Column, 4>;

struct Table {
	struct Row {
		size_t line;
		std::array<double, 4>
			values; // in the order of the columns, and in their base units
	};

	size_t kind; // which of the sets of columns the header has
	std::vector<Row> rows; // at least one
};

// The header is the first line that has all of one of @kinds, in any order and case, among any
// other columns. A unit may be in a heading, in a row below the header, or in a cell.
// Throws BadInput.
Table read_table(const std::string &path, std::span<const Columns> kinds);

} // namespace rtgpu::klt
