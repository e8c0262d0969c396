// SPDX-License-Identifier: MIT
// Measuring the table by which LGPU_METHOD_AUTO picks.
#pragma once

#include <optional>

#include "copier.h"

namespace bench {

constexpr size_t largest_row_bytes = 4 * MiB; // far past both crossovers

// While it lives, this process's transfer table is the file @path. By default there is none.
class TableElsewhere {
public:
	explicit TableElsewhere(const std::string &path = "/dev/null/none");
	TableElsewhere(const TableElsewhere &) = delete;
	TableElsewhere &operator=(const TableElsewhere &) = delete;
	~TableElsewhere();

private:
	std::optional<std::string> before;
};

// The copier must have a mapped buffer of largest_row_bytes or more.
std::vector<lgpu_transfer_row> measure_table(const Copier &copier);

} // namespace bench
