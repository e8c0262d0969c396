// SPDX-License-Identifier: MIT
// What only a card can show. The controller's and the processes' tests run on it too.
#include "app_main.h"
#include "tests/support.h"

namespace rtgpu::plasma {

const lgpu_device device_under_test = LGPU_DEVICE_CUDA;

namespace {

using testing::HasSubstr;

class PlasmaWithoutMapping : public OnTheDevice {
protected:
	const Words without_vulkan = { "LGPU_VULKAN_LOADER=/nonexistent/libvulkan.so" };
};

TEST_F(PlasmaWithoutMapping, SaysWhichSchemesAreLeftOutAndRunsTheRest)
{
	Command command({ "--cycles", "20" }, without_vulkan);

	EXPECT_EQ(command.finish(), exit_done) << command.errors();
	EXPECT_THAT(command.errors(), HasSubstr("DmapH is left out"));
	EXPECT_THAT(command.output(), HasSubstr("of 6 shots"));
	EXPECT_THAT(command.output(), testing::Not(HasSubstr("Dmap")));
}

TEST_F(PlasmaWithoutMapping, RefusesASchemeThatWasAskedFor)
{
	Command command({ "--scheme", "Hpin,Dmap" }, without_vulkan);

	EXPECT_EQ(command.finish(), exit_failed);
	EXPECT_THAT(command.errors(), HasSubstr("H+D and Hpin need no mapping"));
	EXPECT_EQ(command.output(), "");
}

} // namespace
} // namespace rtgpu::plasma
