// SPDX-License-Identifier: MIT
// The workloads, their references and their variants, on the emulated device.
#include <algorithm>

#include "support.hpp"

namespace micro {
namespace {

// Runs @workload as the hand-coded variant does, and then calls @body with its check and results.
template <typename Body>
void with_results(const Workload &workload, Body body)
{
	const auto device = emulated_device();
	const Stage stage(workload, *device);
	const auto variant = baselines()[2].make(stage);

	SCOPED_TRACE(workload.name);
	workload.generate(stage.inputs, 1);
	variant->run(1);
	body(workload.reference(stage.inputs), variant->outputs());
}

TEST(Micro, EveryVariantOfEveryWorkloadGivesTheReferencesResults)
{
	const bench::Domain domain = domain_on(LGPU_DEVICE_EMULATED);
	const ptask::Runtime runtime({ .domain = domain.name() });
	const auto device = emulated_device();

	for (const char *family : families)
		for (const Workload &workload : cases(family, Sizes::small))
			expect_right_results(workload, *device, runtime, window + 1);
}

TEST(Micro, PartitionsGiveTheReferencesResults)
{
	expect_right_results_on_partitions(LGPU_DEVICE_EMULATED, 0);
	expect_right_results_on_partitions(LGPU_DEVICE_EMULATED, LGPU_DOMAIN_PIPELINE);
}

TEST(Micro, KernelsAreRightAtLargeSizes)
{
	for (const Workload &workload :
	     { tree(Op::gemm, 256, 2), sort(256), fdtd(128, 2), pca(512, 10), grpby(1 << 19, 301) })
		with_results(workload, [](const Check &check, const Outputs &outputs) {
			EXPECT_NO_THROW(check(outputs));
		});
}

TEST(Micro, AReferenceRefusesOneWrongElementInAnyOutput)
{
	for (const char *family : families)
		with_results(cases(family, Sizes::small)[0], [](const Check &check,
								const Outputs &right) {
			for (size_t i = 0; i < right.size(); i++) {
				std::vector<std::byte> bytes(right[i].begin(), right[i].end());
				Outputs outputs = right;

				outputs[i] = bytes;
				EXPECT_NO_THROW(check(outputs));
				bytes.back() ^= std::byte{ 0x40 };
				EXPECT_THROW(check(outputs), std::runtime_error) << "output " << i;
			}
		});
}

// Its trees have 2^n - 1 ptasks, which is up to three more than the table's largest graphs.
TEST(Micro, GraphsHaveThePtasksOfThePapersTable)
{
	const std::pair<size_t, size_t> expected[] = { { 4, 63 },  { 4, 63 },  { 2, 31 },
						       { 13, 41 }, { 30, 60 }, { 229, 1197 },
						       { 7, 7 } };

	for (size_t i = 0; i < std::size(families); i++) {
		std::vector<size_t> counts;

		for (const Workload &workload : cases(families[i], Sizes::paper))
			counts.push_back(workload.steps.size());
		EXPECT_EQ(std::pair(std::ranges::min(counts), std::ranges::max(counts)),
			  expected[i])
			<< families[i];
	}
}

} // namespace
} // namespace micro
