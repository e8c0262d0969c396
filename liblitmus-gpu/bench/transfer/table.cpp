// SPDX-License-Identifier: MIT
#include "table.h"

#include <algorithm>
#include <cstdlib>

namespace bench {

constexpr const char *variable = "LGPU_TRANSFER_TABLE";

TableElsewhere::TableElsewhere(const std::string &path)
{
	if (const char *value = std::getenv(variable))
		before = value;
	setenv(variable, path.c_str(), 1);
}

TableElsewhere::~TableElsewhere()
{
	if (before)
		setenv(variable, before->c_str(), 1);
	else
		unsetenv(variable);
}

static std::vector<lgpu_transfer_row> measure_pass(const Copier &copier)
{
	std::vector<lgpu_transfer_row> rows;

	for (size_t size = 16; size <= largest_row_bytes; size *= 2) {
		lgpu_transfer_row row = { size };

		for (const lgpu_direction direction : directions) {
			const Samples medians_ns = median_copy_ns(
				copier, { LGPU_METHOD_DMA, LGPU_METHOD_IORW }, direction, size);

			// A coarse clock may give 0, which no table holds.
			row.dma_ns[direction] = static_cast<uint64_t>(std::max(medians_ns[0], 1.0));
			row.iorw_ns[direction] =
				static_cast<uint64_t>(std::max(medians_ns[1], 1.0));
		}
		rows.push_back(row);
	}
	return rows;
}

// A row takes milliseconds, and so does a neighbour's burst on the bus. The best of three counts.
std::vector<lgpu_transfer_row> measure_table(const Copier &copier)
{
	std::vector<lgpu_transfer_row> rows = measure_pass(copier);

	for (int pass = 1; pass < 3; pass++) {
		const std::vector<lgpu_transfer_row> again = measure_pass(copier);

		for (size_t i = 0; i < rows.size(); i++) {
			for (const lgpu_direction way : directions) {
				rows[i].dma_ns[way] =
					std::min(rows[i].dma_ns[way], again[i].dma_ns[way]);
				rows[i].iorw_ns[way] =
					std::min(rows[i].iorw_ns[way], again[i].iorw_ns[way]);
			}
		}
	}
	return rows;
}

} // namespace bench
