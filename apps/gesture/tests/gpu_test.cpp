// SPDX-License-Identifier: MIT
// What only a card can show.
#include "device/kernels.h"
#include "tests/support.h"
#include "variants/modules.h"

#include <cstring>

namespace rtgpu::gesture {
namespace {

class GestureOnACard : public testing::Test {
protected:
	void SetUp() override
	{
		const auto host = std::make_unique<lgpu_host_info>();

		lgpu_probe_host(host.get());
		if (!host->cards || !cuda::is_built())
			GTEST_SKIP() << "there is no card, or no CUDA code: " << host->why_no_cuda;
	}
};

TEST_F(GestureOnACard, TheKernelsGiveTheBitsThatTheCpuDoes)
{
	Platform platform(LGPU_DEVICE_CUDA);

	for (const Size size : { Size{ 800, 560 }, Size{ 203, 151 } }) {
		const Scene scene(size, 10, 30, 1);
		const Calibration &c = scene.calibration;
		Module xform(Module::Kind::xform, c, platform.gpu());
		Module smoothing(Module::Kind::filter, c, platform.gpu());
		auto *pair = static_cast<Depth *>(platform.gpu().pin(c.pair_bytes()));
		std::vector<RawCell> raw(c.grid().area());
		std::vector<Cell> smooth(raw.size());

		for (const uint64_t frame : { 9, 0 }) {
			scene.capture_pair(frame, pair);
			transform_pair(nullptr, { c.projection(0), c.projection(1) }, pair,
				       raw.data());
			filter(nullptr, c.grid(), raw.data(), raw.data(), smooth.data());
			const void *cloud = xform(pair);

			EXPECT_EQ(std::memcmp(cloud, raw.data(), c.raw_cloud_bytes()), 0);
			EXPECT_EQ(std::memcmp(smoothing(cloud), smooth.data(), c.cloud_bytes()), 0);
		}
	}
}

TEST_F(GestureOnACard, AllVariantsGiveTheSameReports)
{
	expect_variants_to_agree(Scene({ 640, 480 }, 10, 150, 2), LGPU_DEVICE_CUDA);
}

} // namespace
} // namespace rtgpu::gesture
