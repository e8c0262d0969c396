// SPDX-License-Identifier: MIT
// The variants against the references, on a card.
#include "support.hpp"

namespace micro {
namespace {

class MicroOnACard : public testing::Test {
protected:
	void SetUp() override
	{
		if (!compiled_kernel(Op::gemm))
			GTEST_SKIP() << "built without nvcc";
		lgpu_probe_host(&host);
		if (host.cards == 0)
			GTEST_SKIP() << host.why_no_cuda;
	}

	lgpu_host_info host{};
};

// Enough instances for PTask to fuse kernels. The benchmark checks all the other sizes.
TEST_F(MicroOnACard, EveryVariantOfEveryWorkloadGivesTheReferencesResults)
{
	const bench::Domain domain = domain_on(LGPU_DEVICE_CUDA);
	const ptask::Runtime runtime({ .domain = domain.name() });
	const auto device = cuda_device();

	for (const Workload &workload :
	     { tree(Op::gemm, 256, 3), rectangle(Op::madd, 64, 10, 6), tree(Op::mcopy, 128, 5),
	       sort(1024), fdtd(128, 5), pca(256, 10), grpby(1 << 19, 301) })
		expect_right_results(workload, *device, runtime, 24);
}

TEST_F(MicroOnACard, PartitionsGiveTheReferencesResults)
{
	if (host.card[0].max_partitions < 4)
		GTEST_SKIP() << "the card cannot be cut into four partitions";
	expect_right_results_on_partitions(LGPU_DEVICE_CUDA, 0);
	expect_right_results_on_partitions(LGPU_DEVICE_CUDA, LGPU_DOMAIN_PIPELINE);
}

} // namespace
} // namespace micro
