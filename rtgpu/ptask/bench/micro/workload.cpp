// SPDX-License-Identifier: MIT
// The graphs of the paper's table 5.
#include "workload.hpp"

#include <bit>
#include <cmath>
#include <stdexcept>

#include "references.hpp"

namespace micro {
namespace {

using std::to_string;

uint32_t blocks_for(uint32_t elements, uint32_t each = threads)
{
	return (elements + each - 1) / each;
}

struct Builder : Workload {
	uint32_t value(uint32_t count, uint32_t stride = 4)
	{
		values.push_back({ count, stride });
		return values.size() - 1;
	}

	uint32_t input(uint32_t count) { return inputs.emplace_back(value(count)); }

	// Returns the step's first output.
	uint32_t call(Op op, uint32_t blocks, const Ids &from, const Ids &to,
		      const std::vector<uint32_t> &constants = {})
	{
		for (const uint32_t id : from)
			values[id].readers.push_back(steps.size());
		for (const uint32_t id : to)
			values[id].writer = static_cast<int>(steps.size());
		steps.push_back({ op, blocks, from, to, constants });
		return to[0];
	}

	uint32_t matrix_call(Op op, uint32_t n, const Ids &from)
	{
		if (op == Op::gemm)
			return call(op, n * n / (gemm_tile * gemm_tile), from, { value(n * n) },
				    { n });
		return call(op, blocks_for(n * n / 4), from, { value(n * n) });
	}

	Workload finish_matrices(Op op, uint32_t n, const std::string &shape)
	{
		name = (op == Op::gemm ? "gemm/" :
			op == Op::madd ? "madd/" :
					 "mcopy/") +
		       shape + "/" + to_string(n);
		// With a variance of 1 / n, long products neither overflow nor vanish.
		generate = [n](const Inputs &to, uint64_t seed) {
			random_floats(to, seed, std::sqrt(3 / static_cast<float>(n)));
		};
		reference = [op, n, results = outputs.size()](const Inputs &given) {
			if (op == Op::gemm)
				return expect_products(given, results, n);
			return op == Op::madd ? expect_sums(given, results) : expect_copies(given);
		};
		return *this;
	}
};

} // namespace

Workload rectangle(Op op, uint32_t n, uint32_t columns, uint32_t rows, Operands operands)
{
	Builder graph;

	for (uint32_t column = 0; column < columns; column++) {
		uint32_t last = graph.input(n * n);

		for (uint32_t row = 0; row < rows; row++) {
			Ids from = { last };

			if (op != Op::mcopy) {
				from.push_back(graph.input(n * n));
				graph.values.back().is_sticky = operands == Operands::sticky;
			}
			last = graph.matrix_call(op, n, from);
		}
		graph.outputs.push_back(last);
	}
	return graph.finish_matrices(op, n,
				     "rectangle-" + to_string(columns) + "x" + to_string(rows));
}

Workload tree(Op op, uint32_t n, uint32_t depth)
{
	Builder graph;
	// Depth first, so that an operand is read while it is still in the cache.
	const auto join = [&](const auto &self, uint32_t levels) -> uint32_t {
		if (!levels)
			return graph.input(n * n);
		return graph.matrix_call(op, n, { self(self, levels - 1), self(self, levels - 1) });
	};
	const auto spread = [&](const auto &self, uint32_t from, uint32_t levels) -> void {
		const uint32_t copy = graph.matrix_call(op, n, { from });

		if (levels == 1) {
			graph.outputs.push_back(copy);
			return;
		}
		self(self, copy, levels - 1);
		self(self, copy, levels - 1);
	};

	if (op == Op::mcopy)
		spread(spread, graph.input(n * n), depth);
	else
		graph.outputs = { join(join, depth) };
	return graph.finish_matrices(op, n, "tree-" + to_string(depth));
}

// The keys are a matrix whose rows fit in shared memory. Keys that are rows apart are compared in
// its transpose, so each doubling of the sorted runs takes four steps.
Workload sort(uint32_t n)
{
	const uint32_t count = n * n, width = std::min(sort_tile, count / 8),
		       height = count / width;
	const uint32_t tiles =
		blocks_for(width, transpose_tile) * blocks_for(height, transpose_tile);
	Builder graph;
	uint32_t keys = graph.input(count);
	const auto apply = [&](Op op, const std::vector<uint32_t> &constants) {
		keys = graph.call(op, op == Op::transpose ? tiles : count / sort_tile, { keys },
				  { graph.value(count) }, constants);
	};

	apply(Op::bitonic, { 2, width, 1, count - 1 });
	for (uint32_t rows = 2; rows <= height; rows *= 2) {
		apply(Op::transpose, { height, width });
		apply(Op::bitonic, { rows, rows, 1, height - 1 });
		apply(Op::transpose, { width, height });
		apply(Op::bitonic, { width, width, rows, count - 1 });
	}
	graph.outputs = { keys };
	graph.name = "sort/" + to_string(n);
	graph.generate = random_keys;
	graph.reference = expect_sorted;
	return graph;
}

Workload fdtd(uint32_t n, uint32_t time_steps)
{
	const uint32_t cells = n * n, bits = std::countr_zero(cells);
	const Box box = { 1U << (bits + 2) / 3, 1U << (bits + 1) / 3, 1U << bits / 3 };
	const Box masks = { box[0] - 1, (box[1] - 1) * box[0], (box[2] - 1) * box[0] * box[1] };
	Builder graph;
	Ids &fields = graph.outputs;
	const auto update = [&](Op op, uint32_t own, uint32_t other) {
		for (uint32_t axis = 0; axis < 3; axis++) {
			const uint32_t u = (axis + 1) % 3, v = (axis + 2) % 3;

			fields[own + axis] = graph.call(
				op, blocks_for(cells),
				{ fields[own + axis], fields[other + u], fields[other + v] },
				{ graph.value(cells) }, { masks[u], masks[v] });
		}
	};

	while (fields.size() < 6)
		fields.push_back(graph.input(cells));
	for (uint32_t step = 0; step < time_steps; step++) {
		update(Op::magnetic, 3, 0);
		update(Op::electric, 0, 3);
	}
	graph.name = "fdtd/steps-" + to_string(time_steps) + "/" + to_string(n);
	graph.generate = [](const Inputs &to, uint64_t seed) { random_floats(to, seed, 1); };
	graph.reference = [=](const Inputs &given) {
		return expect_fields(given, box, time_steps);
	};
	return graph;
}

// Andrecut's GS-PCA, with a fixed number of iterations.
Workload pca(uint32_t n, uint32_t iterations)
{
	Builder graph;
	Ids all_loadings, all_directions; // of the components so far: unit vectors
	uint32_t length = 0;
	const auto vector = [&](Op op, uint32_t blocks, const Ids &from) {
		return graph.call(op, blocks, from, { graph.value(n) }, { n });
	};
	const auto orthonormal = [&](uint32_t v, const Ids &earlier) {
		if (earlier.size() == 1)
			v = vector(Op::reject_one, 1, { v, earlier[0] });
		else if (earlier.size() == 2)
			v = vector(Op::reject_two, 1, { v, earlier[0], earlier[1] });
		length = graph.call(Op::length, 1, { v }, { graph.value(1) }, { n });
		return vector(Op::divide, blocks_for(n), { v, length });
	};
	uint32_t rest = graph.call(Op::centre, n / strip, { graph.input(n * n) },
				   { graph.value(n * n) }, { n });

	for (uint32_t k = 0; k < components; k++) {
		uint32_t direction = graph.call(Op::column, blocks_for(n), { rest },
						{ graph.value(n) }, { n, k });
		uint32_t loadings = 0;

		for (uint32_t i = 0; i < iterations; i++) {
			loadings = orthonormal(
				vector(Op::times_transposed, n / strip, { rest, direction }),
				all_loadings);
			direction =
				orthonormal(vector(Op::times_vector, n / strip, { rest, loadings }),
					    all_directions);
		}
		const uint32_t scores = vector(Op::multiply, blocks_for(n), { direction, length });

		if (k + 1 < components)
			rest = graph.call(Op::deflate, blocks_for(n * n / 4),
					  { rest, scores, loadings }, { graph.value(n * n) },
					  { n });
		all_loadings.push_back(loadings);
		all_directions.push_back(direction);
		graph.outputs.push_back(loadings);
		graph.outputs.push_back(scores);
	}
	graph.name = "pca/iterations-" + to_string(iterations) + "/" + to_string(n);
	graph.generate = [n](const Inputs &to, uint64_t seed) { planted_components(to, seed, n); };
	graph.reference = [n](const Inputs &given) { return expect_components(given, n); };
	return graph;
}

Workload grpby(uint32_t count, uint32_t groups)
{
	Builder graph;
	const uint32_t items = graph.input(count), grouped = graph.value(count);
	const uint32_t bitmaps = graph.value(chunks * key_words), bitmap = graph.value(key_words);
	const uint32_t dictionary = graph.value(key_words, sizeof(KeyWord));
	const uint32_t counts = graph.value(groups * chunks),
		       offsets = graph.value(groups * chunks);
	const uint32_t sizes = graph.value(groups), list = graph.value(groups, sizeof(Group));

	graph.values[list].most = most_groups;
	graph.call(Op::mark_keys, chunks, { items }, { bitmaps }, { count });
	graph.call(Op::merge_keys, key_words / merged_words, { bitmaps }, { bitmap });
	graph.call(Op::rank_keys, 1, { bitmap }, { dictionary });
	graph.call(Op::count_groups, chunks, { items, dictionary }, { counts }, { count, groups });
	graph.call(Op::scan_groups, groups, { counts }, { offsets, sizes });
	graph.call(Op::list_groups, 1, { dictionary, sizes }, { list }, { groups });
	graph.call(Op::scatter, chunks, { items, dictionary, list, offsets }, { grouped },
		   { count, groups });
	graph.outputs = { list, grouped };
	graph.name = "grpby/keys-" + to_string(groups) + "/" + to_string(count);
	graph.generate = [groups](const Inputs &to, uint64_t seed) {
		random_items(to, seed, groups);
	};
	graph.reference = expect_groups;
	return graph;
}

std::vector<Workload> cases(const std::string &family, Sizes sizes)
{
	const bool is_small = sizes == Sizes::small;
	std::vector<Workload> all;
	const auto add = [&](std::initializer_list<Workload> more) { all.insert(all.end(), more); };

	if (family == "grpby") {
		for (const uint32_t count :
		     is_small ? Ids{ 1 << 14 } : Ids{ 1 << 19, 1 << 20, 1 << 21 })
			add({ grpby(count, 128), grpby(count, 256), grpby(count, 512) });
		return all;
	}
	for (uint32_t n = 64; n <= (is_small ? 64 : 1024); n *= 2) {
		if (family == "gemm" || family == "madd") {
			const Op op = family == "gemm" ? Op::gemm : Op::madd;

			add({ rectangle(op, n, 2, 2), rectangle(op, n, 10, 6), tree(op, n, 3),
			      tree(op, n, 6) });
		} else if (family == "mcopy") {
			add({ rectangle(Op::mcopy, n, 1, 2), rectangle(Op::mcopy, n, 5, 6),
			      tree(Op::mcopy, n, 2), tree(Op::mcopy, n, 5) });
		} else if (family == "sort") {
			add({ sort(n) });
		} else if (family == "fdtd") {
			add({ fdtd(n, 5), fdtd(n, 10) });
		} else if (family == "pca") {
			add({ pca(n, 10), pca(n, 54) });
		} else {
			throw std::invalid_argument("there is no workload '" + family + "'");
		}
	}
	return all;
}

} // namespace micro
