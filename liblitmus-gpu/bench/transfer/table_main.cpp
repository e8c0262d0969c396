// SPDX-License-Identifier: MIT
// transfer-table examine|measure DEVICE: looks at the stored transfer table, or replaces it.
#include <climits>

#include "lines.h"
#include "table.h"

using namespace bench;

namespace {

// Unlike others, this one is made whatever state the stored table is in.
Domain domain_without_table(const std::string &device)
{
	const TableElsewhere none;

	return Domain(private_domain(device_named(device)));
}

void tell_damage(const Domain &domain)
{
	try {
		const Domain reader(private_domain(static_cast<lgpu_device>(domain.info().device)));
	} catch (const std::runtime_error &error) {
		tell("damaged", error.what());
	}
}

void run(int argc, char **argv)
{
	const std::string action = argc == 3 ? argv[1] : "";

	if (action != "examine" && action != "measure")
		throw std::runtime_error("usage: transfer-table examine|measure DEVICE");
	const Domain domain = domain_without_table(argv[2]);
	const Copier copier(domain, largest_row_bytes);
	const char *hardware = domain.info().hardware;
	char path[PATH_MAX];

	tell("hardware", hardware);
	if (!copier.mapped)
		tell("unmapped", copier.why_unmapped);
	if (lgpu_transfer_table_path(hardware, path, sizeof(path)))
		tell("homeless", lgpu_last_error());
	else
		tell("path", path);
	if (action == "measure" && copier.mapped) {
		const auto rows = measure_table(copier);

		check(lgpu_transfer_table_store(hardware, rows.data(), rows.size()));
	}
	tell_damage(domain);
}

} // namespace

int main(int argc, char **argv)
{
	return guarded([&] { run(argc, argv); });
}
