// SPDX-License-Identifier: MIT
// A micro-benchmark, described once for all variants: a DAG of kernel calls over values.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ops.hpp"

namespace micro {

using Ids = std::vector<uint32_t>;

// It is written once.
struct Value {
	uint32_t count, stride;
	int writer = -1; // a step, or none for an input
	Ids readers;
	uint32_t most = 0; // if not 0, PTask learns @count at run time, and this is its limit
	bool is_sticky = false; // an input that PTask is given once

	size_t bytes() const { return size_t{ count } * stride; }
};

struct Step {
	Op op;
	uint32_t blocks;
	Ids inputs, outputs;
	std::vector<uint32_t> constants;
};

// The bytes of a workload's inputs, or of its outputs, in their order.
using Inputs = std::vector<std::span<std::byte>>;
using Outputs = std::vector<std::span<const std::byte>>;
// Throws std::runtime_error if they are wrong.
using Check = std::function<void(const Outputs &)>;

struct Workload {
	std::string name; // such as "gemm/tree-3/64"
	std::vector<Value> values;
	std::vector<Step> steps; // each after those whose outputs it reads
	Ids inputs, outputs;
	std::function<void(const Inputs &, uint64_t seed)> generate;
	std::function<Check(const Inputs &)> reference;
};

enum class Operands { pushed, sticky };

// @op is gemm, madd or mcopy, on matrices of @n by @n. Each column is a chain, and @operands says
// how all but its first matrix arrive.
Workload rectangle(Op op, uint32_t n, uint32_t columns, uint32_t rows,
		   Operands operands = Operands::pushed);
// Of 2^@depth - 1 steps. gemm and madd join towards the root; mcopy fans out from it.
Workload tree(Op op, uint32_t n, uint32_t depth);
Workload sort(uint32_t n); // of n * n keys
Workload fdtd(uint32_t n, uint32_t time_steps); // of n * n cells
Workload pca(uint32_t n, uint32_t iterations);
Workload grpby(uint32_t count, uint32_t groups);

constexpr const char *families[] = { "gemm", "madd", "mcopy", "sort", "fdtd", "pca", "grpby" };

enum class Sizes { paper, small };

// One of the families, in all of the paper's shapes.
std::vector<Workload> cases(const std::string &family, Sizes sizes);

} // namespace micro
