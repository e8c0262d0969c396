// SPDX-License-Identifier: MIT
// Calibrations, depth frames and streams: as people write them, and damaged.
#include "fuzz.h"
#include "io/cameras.h"
#include "io/stream.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace rtgpu::gesture {
namespace {

namespace fs = std::filesystem;

constexpr Size odd = { 49, 51 };
const std::string clean =
	"format = 1\ndepth_scale = 5000\nreach_mm = [300, 900]\n[camera1]\n"
	"intrinsics = [60, 80, 24, 25]\nrotation = [0, -1, 0, 1, 0, 0, 0, 0, 1]\n";
const std::string lens = "camera0.intrinsics = [60, 60, 24, 25]\n";

std::string depth_pgm(const std::string &header)
{
	std::string bytes = header;

	for (size_t i = 0; i < odd.area(); i++)
		bytes += { char(i >> 8), char(i) };
	return bytes;
}

// A recording of one frame, whose files are in memory.
class OneFrame : public testing::Test {
protected:
	void SetUp() override
	{
		ASSERT_TRUE(mkdtemp(folder.data()));
		fs::create_symlink(frame.holding(depth_pgm("P5 49 51 65535\n")), folder + "/1.pgm");
		calibration.holding(lens + clean);
	}

	void TearDown() override { fs::remove_all(folder); }

	std::unique_ptr<Cameras> open() const
	{
		return open_folders({ { folder }, calibration.path });
	}

	Calibration read(const std::string &text) const
	{
		calibration.holding(text);
		return open()->calibration;
	}

	std::vector<Depth> pixels_of(const std::string &bytes) const
	{
		frame.holding(bytes);
		const std::unique_ptr<Cameras> cameras = open();
		std::vector<Depth> pixels(cameras->calibration.frame.area());

		cameras->read(0, 0, pixels.data());
		return pixels;
	}

	std::string folder = fs::temp_directory_path() / "gesture-XXXXXX";
	const fuzz::MemoryFile frame, calibration;
	const fuzz::Texts as_people_write_it = {
		lens + clean,
		"\xef\xbb\xbf" + lens + clean,
		fuzz::as_utf16(lens + clean),
		"\"depth_scale\" = 5_000\r'reach_mm' = [\"300\", 9e2,]\rcamera0 . intrinsics = [60,60,24,25]\r"
		"[ \"camera1\" ]\rintrinsics = [60, 80, 24, 25] # fx, fy, cx, cy\r\n"
		"rotation = [\r\n  0, -1, 0, # x\r\n  1, 0, 0,\r\n\r\n  0, 0, 1,\r\n]\r\n",
	};
};

TEST_F(OneFrame, ACalibrationIsReadAsPeopleWriteIt)
{
	const Calibration expected = read(lens + clean);

	EXPECT_EQ(expected.depth_scale, 5000);
	EXPECT_EQ(expected.cameras[1].rotation[1], -1);
	for (const std::string &text : as_people_write_it)
		EXPECT_EQ(read(text).text(), expected.text()) << text;
}

TEST_F(OneFrame, AnAmbiguousOrLaterCalibrationIsRefusedWithItsLine)
{
	const std::pair<const char *, const char *> cases[] = {
		{ "fps = 30\n\nfps = 60\n", "line 3: fps is on line 1 too; remove one" },
		{ "format = 2\nnew = 1\n", "line 1: format 2 is of a later release" },
		{ "format = 0\n", "line 1: format is '0'; give 1" },
		{ "\nreach_mm = [300,\n900\nfps = 3", "line 2: reach_mm is" },
		{ "depth_scale = 5,000\n", "line 1: depth_scale is '5,000'" },
		{ "fps = 0\n", "from 1 to 240" },
		{ "fps = 1e999\n", "from 1 to 240" },
	};

	for (const auto &each : cases)
		EXPECT_THAT([&] { read(each.first); },
			    testing::ThrowsMessage<BadInput>(testing::HasSubstr(each.second)));
}

TEST_F(OneFrame, DepthsOfAnOddSizeAreReadWhateverTheHeadersLineEndsAndComments)
{
	for (const char *header : { "P5 49 51 65535\n", "P5\r\n# Kinect\r\n49 51\r\n4095\r\n",
				    "P5 49 51 65535\n# mm\n" }) {
		const std::vector<Depth> pixels = pixels_of(depth_pgm(header));

		for (size_t i = 0; i < odd.area(); i++)
			ASSERT_EQ(pixels[i], i) << header;
	}
	EXPECT_THROW(pixels_of(depth_pgm("P5 48 51 65535\n")), BadInput);
}

void expect_usable(const Calibration &calibration)
{
	Calibration again(calibration.frame);

	again.read(calibration.text(), "its own text");
	EXPECT_EQ(again.text(), calibration.text());
	for (int camera = 0; camera < camera_count; camera++) {
		const Projection projection = calibration.projection(camera);

		for (const Depth depth : { 1, 2500, 65534 })
			EXPECT_LT(project(projection, calibration.frame.width - 1, 0, depth).cell,
				  int(calibration.grid().area()));
	}
}

using FuzzGesture = OneFrame;

TEST_F(FuzzGesture, ACalibrationIsUsableOrRefused)
{
	fuzz::run<BadInput>(as_people_write_it, 2000, calibration.path,
			    [&](const std::string &text) { expect_usable(read(text)); });
}

TEST_F(FuzzGesture, ADepthFrameIsReadOrRefused)
{
	const std::string raster = depth_pgm("");

	// The headers alone, or little of the damage would hit one.
	fuzz::run<BadInput>({ "P5 49 51 65535\n", "P5\r\n# Kinect\r\n51 49\r\n4095\r\n# mm\n" },
			    1000, "/", [&](const std::string &header) {
				    EXPECT_LE(pixels_of(header + raster).size(),
					      odd.area() + header.size());
			    });
}

TEST_F(FuzzGesture, AStreamsHeaderIsUsableOrRefused)
{
	const fuzz::MemoryFile stream;

	fuzz::run<BadInput>(
		{ "# gesture 1 49x51 xform\n" + read(lens + clean).text(),
		  "# gesture 1 640x480 catusb\n" },
		2000, "the input", [&](std::string text) {
			text.resize(4096);
			stream.holding(text);
			expect_usable(
				read_header(stream.fd, Stream::catusb, Stream::xform).calibration);
		});
}

} // namespace
} // namespace rtgpu::gesture
