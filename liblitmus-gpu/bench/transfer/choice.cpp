// SPDX-License-Identifier: MIT
// How well the default method does, with a table that was measured just before.
#include <algorithm>
#include <filesystem>

#include "figures.h"
#include "table.h"

namespace bench {
namespace {

constexpr size_t small_bytes = 4 * KiB;

std::vector<lgpu_transfer_row> fresh_table(const Domain &domain, std::string &why_not)
{
	const Copier copier(domain, largest_row_bytes);

	why_not = copier.why_unmapped;
	return copier.mapped ? measure_table(copier) : std::vector<lgpu_transfer_row>();
}

// The file lasts only until the domain has read it.
Domain domain_with(const std::vector<lgpu_transfer_row> &rows, lgpu_device device)
{
	struct Scratch {
		std::string path =
			std::filesystem::temp_directory_path() / (unique_name() + ".csv");

		~Scratch() { unlink(path.c_str()); }
	} const file;
	const TableElsewhere table(file.path);

	check(lgpu_transfer_table_store("", rows.data(), rows.size()));
	return Domain(private_domain(device));
}

void measure_small_write(const Copier &copier, int rounds, Result &result)
{
	constexpr int per_round = 100;
	const auto write = [&] {
		check(lgpu_copy_in(copier.task, copier.mapped, copier.host, small_bytes));
	};
	Samples plain, ours;

	ours.reserve(rounds * per_round);
	for (int round = 0; round < rounds; round++) {
		append(plain, baseline_ns(copier, LGPU_IN, small_bytes, small_bytes, per_round));
		write();
		repeat(0, per_round, write, [&](double one_ns) { ours.push_back(one_ns); });
	}
	result.add("small_write_gain", percentile(plain, 50) / percentile(ours, 50));
	result.add_distribution("small_write_plain", "ns", plain);
	result.add_distribution("small_write", "ns", ours);
}

// Where the methods cross, every other size lies between two rows of the table.
std::vector<size_t> sizes_up_to(size_t largest)
{
	std::vector<size_t> sizes;

	for (size_t size = 1; size <= largest;) {
		const bool is_dense = size >= KiB && size < MiB;

		sizes.push_back(size);
		if (is_dense)
			sizes.push_back(size + size / 2);
		size *= is_dense ? 2 : 4;
	}
	return sizes;
}

void measure_auto(const Copier &copier, const std::vector<size_t> &sizes, Result &result)
{
	std::vector<lgpu_method> methods = copier.methods();
	std::string worst_case;
	double worst = 0;

	methods.push_back(LGPU_METHOD_AUTO);
	result.raw["sizes_bytes"] = Samples(sizes.begin(), sizes.end());
	for (const lgpu_direction direction : directions) {
		const std::string suffix = direction == LGPU_IN ? "_in_ns" : "_out_ns";

		for (const size_t size : sizes) {
			const Samples medians_ns = median_copy_ns(copier, methods, direction, size);
			const auto best =
				std::min_element(medians_ns.begin(), medians_ns.end() - 1);

			for (size_t i = 0; i < methods.size(); i++)
				result.raw[lgpu_method_name(methods[i]) + suffix].push_back(
					medians_ns[i]);
			if (medians_ns.back() / *best <= worst)
				continue;
			worst = medians_ns.back() / *best;
			worst_case = std::to_string(size) + " bytes " + name_of(direction) +
				     ", beside " +
				     lgpu_method_name(methods[best - medians_ns.begin()]);
		}
	}
	result.add("auto_vs_best", worst);
	result.notes.push_back(
		"auto_vs_best is the worst ratio of medians over " + std::to_string(sizes.size()) +
		" sizes each way, with all methods on one mapped buffer: at " + worst_case + ".");
}

} // namespace

void measure_choice(lgpu_device device, Result &result)
{
	const bool is_card = device == LGPU_DEVICE_CUDA;
	const size_t largest = is_card ? most_mapped_bytes : 1 * MiB;
	std::string why_not;
	const auto rows = fresh_table(Domain(private_domain(device)), why_not);

	if (rows.empty()) {
		result.notes.push_back("small_write_gain and auto_vs_best were not measured: " +
				       why_not);
		return;
	}
	const Domain domain = domain_with(rows, device);
	const Copier copier(domain, largest);

	measure_small_write(copier, is_card ? 30 : 2, result);
	measure_auto(copier, sizes_up_to(largest), result);
}

} // namespace bench
