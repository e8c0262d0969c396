// SPDX-License-Identifier: MIT
#include "common/stb.h"
#include "fuzz.h"
#include "gyro.h"
#include "tests/support.h"

namespace rtgpu::klt {
namespace {

TEST(Fuzz, AFrameIsWholeOrRefused)
{
	const fuzz::MemoryFile file;
	const uint8_t pixels[] = { 0, 50, 100, 150, 200, 250 };
	const std::vector<uint8_t> png = stb::encode_png({ 3, 2 }, 1, pixels);
	const fuzz::Texts samples = {
		"P5\n# a camera\n3 2\n255\nabcdef",
		"P5\r\n3 1\r\n1023\r\n# late\n\1a\2b\3c",
		"P6 2 1 255\nabcdef\n",
		"P2 2 2 15\n0 5 # middle\n10 15\n",
		"\xef\xbb\xbfP3 1 1 65535 1 2 3",
		fuzz::as_utf16("P2 1 1 9 4"),
		{ png.begin(), png.end() },
	};
	fuzz::run<BadInput>(samples, 3000, file.path, [&](const std::string &bytes) {
		const Image image = read_image(file.holding(bytes));
		EXPECT_GT(image.size.area(), 0U);
		EXPECT_EQ(image.pixels.size(), image.size.area());
	});
}

void fuzz_gyro(const fuzz::Texts &samples, std::optional<double> frames_per_s)
{
	const fuzz::MemoryFile file;
	const GyroOptions options{ file.path, Intrinsics{ 500, 500, 320, 240 }, frames_per_s };
	fuzz::run<BadInput>(samples, 1500, file.path, [&](const std::string &text) {
		file.holding(text);
		const Gyro gyro(options, 3);
		for (const Homography &motion : { gyro.predict(0, 1), gyro.predict(2, 1) })
			for (const auto &row : motion.h)
				EXPECT_TRUE(std::isfinite(row[0] + row[1] + row[2]));
	});
}

TEST(Fuzz, GyroRotationsGiveAFiniteMotionOrAreRefused)
{
	fuzz_gyro({ "frame,rx,ry,rz\n0,0,0,0\n1,0,0.1,0\n2,0.1,0,-1e-2\n",
		    "Flight 7\r\n\"Frame\";rx;ry;rz;note\r\n1;0;0,1;0;a\r\n;;;;\r\n2;0;0;0\r\n",
		    fuzz::as_utf16("frame\trx\try\trz\n1\t0\t1\t0\n2\t0\t1\t0") },
		  {});
}

TEST(Fuzz, GyroRatesGiveAFiniteMotionOrAreRefused)
{
	fuzz_gyro({ "time,wx,wy,wz\n0,0,0,0\n0.07,0,0.7,0\n0.07,1,0.7,0\n0.2,0,2,0\n",
		    "time (ms);wx [°/s];wy;wz\nms;°/s;rad/s;deg/s\n0;0;1,5;0\n0,2 s;1;1;1\n",
		    "# time wx wy wz\n1700000000 0 1 0\n1700000000.2 0 2 0\n" },
		  10);
}

} // namespace
} // namespace rtgpu::klt
