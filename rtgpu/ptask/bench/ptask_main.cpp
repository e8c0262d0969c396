// SPDX-License-Identifier: MIT
// The paper's micro-benchmarks beside their baselines, and PTask's scaling.
#include <cstdio>

#include "contest.hpp"
#include "figures.hpp"

using namespace bench;

int main(int argc, char **argv)
{
	const std::string part = argc == 2 ? argv[1] : "";
	const auto *family = std::ranges::find(micro::families, part);
	const bool is_family = family != std::end(micro::families), wants_help = part == "--help";

	if (argc > 1 && !is_family && part != "scaling") {
		std::fputs("usage: bench-ptask [gemm|madd|mcopy|sort|fdtd|pca|grpby|scaling]\n"
			   "Prints the figures of `rtgpu bench ptask` as JSON, or one part's.\n"
			   "example: bench-ptask sort\n",
			   wants_help ? stdout : stderr);
		return wants_help ? 0 : 2;
	}
	return report([&] {
		Result result{ "ptask" };

		if (is_family)
			measure_speedups({ family, 1 }, result);
		else if (part.empty())
			measure_speedups(micro::families, result);
		if (!is_family)
			measure_scaling(result);
		if (result.hardware.starts_with("emulated"))
			result.notes.emplace_back(emulated_note);
		return result;
	});
}
