// SPDX-License-Identifier: MIT
#include "references.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <stdexcept>

namespace micro {
namespace {

using Vector = std::vector<double>;

template <typename T, typename Byte>
std::span<T> as(std::span<Byte> bytes)
{
	return { reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T) };
}

// The finaliser of SplitMix64.
uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

struct Random {
	uint64_t state;

	uint32_t word() { return mix(state += 0x9e3779b97f4a7c15) >> 32; }
	// From -1 to 1.
	float real() { return static_cast<float>(static_cast<int32_t>(word())) * 0x1p-31F; }

	Vector vector(size_t n)
	{
		Vector result(n);

		for (double &x : result)
			x = real();
		return result;
	}
};

void require(bool holds, size_t output, const char *what, size_t index)
{
	if (!holds)
		throw std::runtime_error("output " + std::to_string(output) + " has a wrong " +
					 what + " (" + std::to_string(index) + ")");
}

double norm(const Vector &v)
{
	return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
}

// Within a thousandth of the expected elements' root mean square. A NaN is not.
template <typename Actual>
void require_near(const Actual &actual, const Vector &expected, size_t output, double sign = 1)
{
	const double tolerance = 1e-3 * norm(expected) / std::sqrt(expected.size());

	require(actual.size() == expected.size(), output, "size", actual.size());
	for (size_t i = 0; i < expected.size(); i++)
		require(std::abs(sign * actual[i] - expected[i]) <= tolerance, output, "element",
			i);
}

Check expect_near(std::vector<Vector> all)
{
	return [expected = std::move(all)](const Outputs &outputs) {
		for (size_t i = 0; i < expected.size(); i++)
			require_near(as<const float>(outputs.at(i)), expected[i], i);
	};
}

void require_same(std::span<const std::byte> actual, std::span<const std::byte> expected,
		  size_t output)
{
	require(actual.size() == expected.size(), output, "size", actual.size());
	if (std::memcmp(actual.data(), expected.data(), expected.size()) != 0)
		require(false, output, "byte",
			std::mismatch(actual.begin(), actual.end(), expected.begin()).first -
				actual.begin());
}

Vector widened(std::span<const std::byte> bytes)
{
	const auto floats = as<const float>(bytes);

	return { floats.begin(), floats.end() };
}

template <typename Matrix>
Vector times(const Matrix &matrix, const Vector &x)
{
	Vector y(x.size());

	for (size_t row = 0; row < x.size(); row++)
		y[row] = std::transform_reduce(x.begin(), x.end(), &matrix[row * x.size()], 0.0);
	return y;
}

Vector transposed_times(const Vector &matrix, const Vector &x)
{
	Vector y(x.size());

	for (size_t row = 0; row < x.size(); row++)
		for (size_t i = 0; i < x.size(); i++)
			y[i] += x[row] * matrix[row * x.size() + i];
	return y;
}

void subtract_outer_product(Vector &matrix, const Vector &left, const Vector &right)
{
	for (size_t row = 0; row < left.size(); row++)
		for (size_t i = 0; i < right.size(); i++)
			matrix[row * right.size() + i] -= left[row] * right[i];
}

// Calls @body with each cell's index and coordinates.
template <typename Body>
void each_cell(Box box, Body body)
{
	size_t i = 0;

	for (uint32_t z = 0; z < box[2]; z++)
		for (uint32_t y = 0; y < box[1]; y++)
			for (uint32_t x = 0; x < box[0]; x++)
				body(i++, x, y, z);
}

} // namespace

void random_floats(const Inputs &inputs, uint64_t seed, float amplitude)
{
	Random random{ seed };

	for (const auto input : inputs)
		for (float &x : as<float>(input))
			x = amplitude * random.real();
}

void random_keys(const Inputs &inputs, uint64_t seed)
{
	Random random{ seed };

	for (uint32_t &key : as<uint32_t>(inputs[0]))
		key = random.word();
}

void planted_components(const Inputs &inputs, uint64_t seed, uint32_t n)
{
	Random random{ ~seed };
	const auto matrix = as<float>(inputs[0]);

	random_floats(inputs, seed, 0.1F);
	for (const double weight : { 16, 4, 1 }) {
		const Vector left = random.vector(n), right = random.vector(n);

		for (size_t row = 0; row < n; row++)
			for (size_t i = 0; i < n; i++)
				matrix[row * n + i] +=
					static_cast<float>(weight * (left[row] + 1) * right[i]);
	}
}

void random_items(const Inputs &inputs, uint64_t seed, uint32_t groups)
{
	Random random{ seed };
	const uint32_t factor = random.word() | 1; // odd, so groups get distinct keys
	const auto items = as<uint32_t>(inputs[0]);

	for (uint32_t i = 0; i < items.size(); i++) {
		const uint64_t lesser = std::min(random.word(), random.word());
		const auto group = static_cast<uint32_t>(i < groups ? i : lesser * groups >> 32);

		items[i] = group * factor << key_shift | random.word() >> (32 - key_shift);
	}
}

// Freivalds's check: the product times a random vector, which costs n^2 for each factor. No element
// of the vector is small, so none of the product's is hidden.
Check expect_products(const Inputs &inputs, size_t results, uint32_t n)
{
	const size_t factors = inputs.size() / results;
	Vector probe = Random{ n }.vector(n);

	for (double &x : probe)
		x += std::copysign(1, x);
	std::vector<Vector> expected(results, probe);

	for (size_t i = inputs.size(); i--;)
		expected[i / factors] = times(as<const float>(inputs[i]), expected[i / factors]);
	return [=](const Outputs &outputs) {
		for (size_t i = 0; i < results; i++) {
			const auto product = as<const float>(outputs.at(i));

			require(product.size() == size_t{ n } * n, i, "size", product.size());
			require_near(times(product, probe), expected[i], i);
		}
	};
}

Check expect_sums(const Inputs &inputs, size_t results)
{
	std::vector<Vector> sums(results, Vector(inputs[0].size() / sizeof(float)));

	for (size_t i = 0; i < inputs.size(); i++) {
		Vector &sum = sums[i * results / inputs.size()];

		std::transform(sum.begin(), sum.end(), as<const float>(inputs[i]).begin(),
			       sum.begin(), std::plus());
	}
	return expect_near(std::move(sums));
}

Check expect_copies(const Inputs &inputs)
{
	return [inputs](const Outputs &outputs) {
		require(outputs.size() >= inputs.size(), 0, "number of siblings", outputs.size());
		for (size_t i = 0; i < outputs.size(); i++)
			require_same(outputs[i], inputs[i * inputs.size() / outputs.size()], i);
	};
}

Check expect_sorted(const Inputs &inputs)
{
	const auto given = as<const uint32_t>(inputs[0]);
	std::vector<uint32_t> keys(given.begin(), given.end());

	std::sort(keys.begin(), keys.end());
	return [keys](const Outputs &outputs) {
		require_same(outputs.at(0), std::as_bytes(std::span(keys)), 0);
	};
}

Check expect_fields(const Inputs &inputs, Box box, uint32_t time_steps)
{
	std::vector<Vector> fields(inputs.size());

	std::transform(inputs.begin(), inputs.end(), fields.begin(), widened);
	Vector &ex = fields[0], &ey = fields[1], &ez = fields[2];
	Vector &hx = fields[3], &hy = fields[4], &hz = fields[5];
	const size_t row = box[0], plane = row * box[1];

	for (uint32_t step = 0; step < time_steps; step++) {
		each_cell(box, [&](size_t i, uint32_t x, uint32_t y, uint32_t z) {
			const auto dx = [&](const Vector &e) {
				return (x + 1 < box[0] ? e[i + 1] : 0) - e[i];
			};
			const auto dy = [&](const Vector &e) {
				return (y + 1 < box[1] ? e[i + row] : 0) - e[i];
			};
			const auto dz = [&](const Vector &e) {
				return (z + 1 < box[2] ? e[i + plane] : 0) - e[i];
			};

			hx[i] += courant * (dz(ey) - dy(ez));
			hy[i] += courant * (dx(ez) - dz(ex));
			hz[i] += courant * (dy(ex) - dx(ey));
		});
		each_cell(box, [&](size_t i, uint32_t x, uint32_t y, uint32_t z) {
			const auto d = [&](const Vector &h, size_t back) {
				return h[i] - h[i - back];
			};

			ex[i] = y && z ? ex[i] + courant * (d(hz, row) - d(hy, plane)) : 0;
			ey[i] = z && x ? ey[i] + courant * (d(hx, plane) - d(hz, 1)) : 0;
			ez[i] = x && y ? ez[i] + courant * (d(hy, 1) - d(hx, row)) : 0;
		});
	}
	return expect_near(std::move(fields));
}

// The plain power method, until it stands still. A component's sign is arbitrary.
Check expect_components(const Inputs &inputs, uint32_t n)
{
	Vector matrix = widened(inputs[0]);
	std::vector<Vector> expected;

	subtract_outer_product(matrix, Vector(n, 1), transposed_times(matrix, Vector(n, 1.0 / n)));
	for (uint32_t k = 0; k < components; k++) {
		Vector loadings = Random{ k }.vector(n);

		for (double length = 1, last = 0; std::abs(length - last) > 1e-13 * length;) {
			loadings = transposed_times(matrix, times(matrix, loadings));
			last = length;
			length = norm(loadings);
			for (double &x : loadings)
				x /= length;
		}
		expected.push_back(loadings);
		expected.push_back(times(matrix, loadings));
		subtract_outer_product(matrix, expected.back(), loadings);
	}
	return [expected](const Outputs &outputs) {
		for (size_t i = 0; i < expected.size(); i += 2) {
			const Vector loadings = widened(outputs.at(i));
			const double sign = std::copysign(
				1, std::inner_product(loadings.begin(), loadings.end(),
						      expected[i].begin(), 0.0));

			require_near(loadings, expected[i], i, sign);
			require_near(widened(outputs.at(i + 1)), expected[i + 1], i + 1, sign);
		}
	};
}

// The order within a group is free, so its items are compared by the sum of their hashes.
Check expect_groups(const Inputs &inputs)
{
	std::vector<uint32_t> counts(key_words * 32);
	std::vector<uint64_t> digests(counts.size());
	std::vector<Group> list;

	for (const uint32_t item : as<const uint32_t>(inputs[0])) {
		counts[item >> key_shift]++;
		digests[item >> key_shift] += mix(item);
	}
	for (uint32_t key = 0, start = 0; key < counts.size(); start += counts[key++])
		if (counts[key])
			list.push_back({ key, start, counts[key] });
	return [list, digests, bytes = inputs[0].size()](const Outputs &outputs) {
		require_same(outputs.at(0), std::as_bytes(std::span(list)), 0);
		require(outputs.at(1).size() == bytes, 1, "size", outputs[1].size());
		for (const Group &group : list) {
			uint64_t digest = 0;

			for (const uint32_t item :
			     as<const uint32_t>(outputs[1]).subspan(group.start, group.count))
				digest += mix(item);
			require(digest == digests[group.key], 1, "group", group.key);
		}
	};
}

} // namespace micro
