// SPDX-License-Identifier: MIT
// The experiments that only copy: by method, by pair of methods, and by scheme.
#include <cstring>

#include "lines.h"
#include "partner.h"
#include "sweep.h"

namespace bench {
namespace {

// @copy takes @host in or out. A way of copying that loses bytes must not get a figure.
void check_round_trip(const std::string &name, unsigned char *host, size_t bytes,
		      const std::function<void(lgpu_direction)> &copy)
{
	static uint32_t seed;
	std::vector<unsigned char> sent(bytes);

	fill(sent.data(), bytes, ++seed);
	std::memcpy(host, sent.data(), bytes);
	copy(LGPU_IN);
	std::memset(host, 0, bytes);
	copy(LGPU_OUT);
	if (std::memcmp(host, sent.data(), bytes) != 0)
		throw std::runtime_error(name + " did not bring back the bytes that it took in");
}

std::vector<lgpu_method> checked_methods(const Copier &copier, size_t bytes)
{
	if (!copier.mapped)
		tell("note", "iorw and memwnd are left out: " + copier.why_unmapped);
	for (const lgpu_method method : copier.methods())
		check_round_trip(lgpu_method_name(method), copier.host, bytes,
				 [&](lgpu_direction way) { copier.copy(method, way, bytes); });
	return copier.methods();
}

void sweep_methods(const Domain &domain, const Settings &settings, const std::vector<size_t> &sizes,
		   bool with_auto)
{
	const Copier copier(domain, sizes.back());
	std::vector<lgpu_method> methods = checked_methods(copier, sizes.back());
	std::vector<Point> points;

	if (with_auto)
		methods.push_back(LGPU_METHOD_AUTO);
	for (const lgpu_direction way : directions)
		for (const size_t size : sizes)
			for (const lgpu_method method : methods)
				points.push_back(
					{ name_of(way) + "," + lgpu_method_name(method), size,
					  [=, &copier] { copier.copy(method, way, size); } });
	serve([&] { sweep(settings, points); });
}

// Both copies start together, and the step ends with the later one.
Point pair_point(const Copier &copier, Partner &partner, lgpu_method own, lgpu_method other,
		 lgpu_direction way, size_t size)
{
	const Partner::Order order = [=](const Copier &theirs) { theirs.copy(other, way, size); };

	return { name_of(way) + "," + lgpu_method_name(own) + "+" + lgpu_method_name(other), size,
		 [=, &copier, &partner] {
			 partner.beside(order, [&] { copier.copy(own, way, size); });
		 } };
}

} // namespace

void run_methods(const Domain &domain, const Settings &settings)
{
	sweep_methods(domain, settings, settings.sizes(16, most_mapped_bytes, 4), true);
}

void run_load(const Domain &domain, const Settings &settings)
{
	sweep_methods(domain, settings, settings.sizes(64, 4 * MiB, 16), false);
}

void run_streams(const Domain &domain, const Settings &settings)
{
	const std::vector<size_t> sizes = settings.sizes(64, 16 * MiB, 8);
	const Copier copier(domain, sizes.back());
	const std::vector<lgpu_method> methods = checked_methods(copier, sizes.back());

	serve([&] {
		Partner partner(domain, sizes.back());
		std::vector<Point> points;

		for (const lgpu_direction way : directions)
			for (const size_t size : sizes)
				for (auto own = methods.begin(); own != methods.end(); own++)
					for (auto other = own; other != methods.end(); other++)
						points.push_back(pair_point(copier, partner, *own,
									    *other, way, size));
		sweep(settings, points);
	});
}

// From and to the program's ordinary memory, so that under each scheme the CPU touches every byte.
void run_throughput(const Domain &domain, const Settings &settings)
{
	const std::vector<size_t> sizes = settings.sizes(16, most_mapped_bytes, 4);
	const Task task(domain.name(), one_long_job);
	const std::vector<Scheme> schemes = make_schemes(task, sizes.back(), 1);
	std::vector<unsigned char> data(sizes.back());
	const auto copy = [&](const Scheme &scheme, lgpu_direction way, size_t size) {
		check(way == LGPU_IN ? lgpu_copy_in(task, scheme.buffers[0], data.data(), size) :
				       lgpu_copy_out(task, data.data(), scheme.buffers[0], size));
	};
	std::vector<Point> points;

	task.enter();
	for (const Scheme &scheme : schemes)
		check_round_trip(scheme.name, data.data(), data.size(),
				 [&](lgpu_direction way) { copy(scheme, way, data.size()); });
	for (const lgpu_direction way : directions)
		for (const size_t size : sizes)
			for (const Scheme &scheme : schemes)
				points.push_back({ name_of(way) + "," + scheme.name, size,
						   [=, &scheme] { copy(scheme, way, size); } });
	serve([&] { sweep(settings, points); });
}

} // namespace bench
