// SPDX-License-Identifier: MIT
// Matrix addition and multiplication under each scheme: two matrices in, a kernel, and one out.
#include <cmath>
#include <numeric>

#include "lines.h"
#include "on_card.h"
#include "sweep.h"

namespace bench {
namespace {

using Matrix = std::vector<uint32_t>;

constexpr size_t bytes_of(size_t order)
{
	return order * order * sizeof(uint32_t);
}

void compute_on_cpu(const MatrixWork &work)
{
	const size_t n = work.order;

	if (work.operation == Operation::add) {
		std::transform(work.a, work.a + n * n, work.b, work.c, std::plus());
		return;
	}
	std::fill_n(work.c, n * n, 0);
	for (size_t row = 0; row < n; row++)
		for (size_t k = 0; k < n; k++)
			for (size_t column = 0; column < n; column++)
				work.c[row * n + column] +=
					work.a[row * n + k] * work.b[k * n + column];
}

int launch(const lgpu_launch *on, void *arg)
{
	const auto &work = *static_cast<const MatrixWork *>(arg);

	if (on->device == LGPU_DEVICE_CUDA)
		return launch_matrix(work, on->stream);
	compute_on_cpu(work);
	return 0;
}

Matrix times(const Matrix &matrix, const Matrix &vector)
{
	Matrix product(vector.size());

	for (size_t row = 0; row < product.size(); row++)
		product[row] = std::inner_product(vector.begin(), vector.end(),
						  &matrix[row * vector.size()], uint32_t{ 0 });
	return product;
}

class Problem {
public:
	Problem(Operation given, size_t bytes)
		: operation(given), order(std::lround(std::sqrt(bytes / sizeof(uint32_t)))),
		  a(order * order), b(a.size()), c(a.size())
	{
		fill(a.data(), bytes, 1);
		fill(b.data(), bytes, 2);
	}

	// Adds the times of the three phases and of the whole, and checks the result.
	void solve(const Task &task, const Scheme &scheme, std::array<Tally, 4> &tallies)
	{
		const auto address = [&](int i) {
			return static_cast<uint32_t *>(lgpu_buffer_address(scheme.buffers[i], 0));
		};
		MatrixWork work = { operation, address(0), address(1), address(2), order };
		const size_t bytes = bytes_of(order);

		// No element of an earlier result can pass for this one's.
		for (uint32_t &element : a)
			element++;
		const double in_ns = time_ns([&] {
			check(lgpu_copy_in(task, scheme.buffers[0], a.data(), bytes));
			check(lgpu_copy_in(task, scheme.buffers[1], b.data(), bytes));
		});
		const double kernel_ns = time_ns([&] { check(lgpu_execute(task, launch, &work)); });
		const double out_ns = time_ns(
			[&] { check(lgpu_copy_out(task, c.data(), scheme.buffers[2], bytes)); });

		if (!is_right())
			throw std::runtime_error(std::string("matrix ") + name() + " of order " +
						 std::to_string(order) +
						 " gave a wrong result under " + scheme.name);
		tallies[0].add(in_ns);
		tallies[1].add(kernel_ns);
		tallies[2].add(out_ns);
		tallies[3].add(in_ns + kernel_ns + out_ns);
	}

	const char *name() const { return operation == Operation::add ? "add" : "multiply"; }

private:
	// A product by Freivalds' test. The probe's elements are odd, so one wrong element always
	// shows.
	bool is_right()
	{
		if (operation == Operation::add) {
			uint32_t wrong_bits = 0;

			for (size_t i = 0; i < c.size(); i++)
				wrong_bits |= c[i] ^ (a[i] + b[i]);
			return !wrong_bits;
		}
		Matrix probe(order);

		fill(probe.data(), order * sizeof(uint32_t), a[0]);
		for (uint32_t &element : probe)
			element |= 1;
		return times(a, times(b, probe)) == times(c, probe);
	}

	const Operation operation;
	const unsigned int order;
	Matrix a, b, c;
};

void measure(const Task &task, const std::vector<Scheme> &schemes, Operation operation,
	     size_t bytes, uint64_t point_ns)
{
	constexpr int rounds = 3;
	constexpr const char *phases[] = { "in", "kernel", "out", "total" };
	std::vector<std::array<Tally, 4>> tallies(schemes.size() + 1); // the last is for warming up
	Problem problem(operation, bytes);

	for (int round = 0; round < rounds; round++) {
		for (size_t i = 0; i < schemes.size(); i++) {
			problem.solve(task, schemes[i], tallies.back());
			repeat(
				point_ns / rounds, 2,
				[&] { problem.solve(task, schemes[i], tallies[i]); },
				[](double) {});
		}
	}
	for (size_t i = 0; i < schemes.size(); i++)
		for (size_t phase = 0; phase < std::size(phases); phase++)
			tallies[i][phase].print(std::string(problem.name()) + "," + phases[phase] +
							"," + schemes[i].name,
						bytes);
}

} // namespace

void run_matrix(const Domain &domain, const Settings &settings)
{
	const bool is_card = domain.info().device == LGPU_DEVICE_CUDA;
	const std::vector<size_t> sizes =
		settings.sizes(bytes_of(4), bytes_of(is_card ? 2048 : 256), 4);

	if (is_card)
		require_nvcc();
	const Task task(domain.name(), one_long_job);
	const std::vector<Scheme> schemes = make_schemes(task, sizes.back(), 3);

	task.enter();
	serve([&] {
		size_t done = 0;

		for (const Operation operation : { Operation::add, Operation::multiply }) {
			for (const size_t bytes : sizes) {
				measure(task, schemes, operation, bytes, settings.point_ns);
				tell("progress", std::to_string(50 * ++done / sizes.size()));
			}
		}
	});
}

} // namespace bench
