// SPDX-License-Identifier: MIT
#include "common/stb.h"
#include "fuzz.h"
#include "io/clip.h"
#include "tests/support.h"

#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace rtgpu::klt {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

class Frames : public testing::Test {
protected:
	std::vector<uint8_t> pixels_of(const std::string &bytes) const
	{
		return read_image(scratch.write("frame.pgm", bytes)).pixels;
	}

	static std::string to_png(Size size, int channels, const std::vector<uint8_t> &pixels)
	{
		const std::vector<uint8_t> png = stb::encode_png(size, channels, pixels.data());
		return { png.begin(), png.end() };
	}

	static std::vector<std::vector<uint8_t>>
	load(const std::string &path, size_t most_frames = SIZE_MAX, size_t limit_bytes = SIZE_MAX)
	{
		const Task task(LGPU_DEVICE_EMULATED);
		const Clip clip = preload(*open_source(path, most_frames), task, limit_bytes);
		std::vector<std::vector<uint8_t>> frames(clip.frames.size());
		for (size_t i = 0; i < frames.size(); i++)
			frames[i].assign(clip.frames[i], clip.frames[i] + clip.size.area());
		return frames;
	}

	Scratch scratch;
};

TEST_F(Frames, PgmIsReadAsTextOrBinaryWithCommentsAtAnyDepth)
{
	EXPECT_THAT(pixels_of("P5 3 1 255\n\n#\xff"), ElementsAre(10, 35, 255));
	EXPECT_THAT(pixels_of("P5\n# a camera\n2 # wide\n1\n#\n255\n\0\x80"s), ElementsAre(0, 128));
	EXPECT_THAT(pixels_of("P2\r\n3 1\r\n15\r\n0 5 # middle\r\n15"), ElementsAre(0, 85, 255));
	EXPECT_THAT(pixels_of("P5 2 1 65535\n\x80\0\xff\xff"s), ElementsAre(128, 255));
	EXPECT_THAT(pixels_of("P5 2 1 1023\n\x01\0\x03\xff"s), ElementsAre(64, 255));
}

TEST_F(Frames, NoLineEndOrCommentAfterTheHeaderIsTakenForPixels)
{
	for (const std::string &bytes :
	     { "P5\r\n2 1\r\n255\r\n#\n"s, "P5 2 1 255\r\n#\n\n"s, "P5 2 1 255\n# a\n# b\n#\n"s,
	       "P5 2 1 255 # 8 bits\n#\n"s, "P5 2 1 255\n#\n"s, "P5 2 1 255\n#\n\n"s,
	       "P5 2 1 255\n#\nP5 1 1 255\nx"s })
		EXPECT_THAT(pixels_of(bytes), ElementsAre('#', '\n')) << bytes;
}

TEST_F(Frames, ATextPgmIsReadAsAnEditorSavesIt)
{
	const std::string text = "P2\r\n2 1\r\n255\r\n7 200\r\n# the end\r\n";
	EXPECT_THAT(pixels_of("\xef\xbb\xbf" + text), ElementsAre(7, 200));
	EXPECT_THAT(pixels_of(fuzz::as_utf16(text)), ElementsAre(7, 200));
}

TEST_F(Frames, NoFlippedBitOfAPngGivesOtherPixels)
{
	const std::vector<uint8_t> pixels{ 1, 20, 30, 90, 200, 255 };
	const std::string png = to_png({ 3, 2 }, 1, pixels);
	const fuzz::MemoryFile file;
	ASSERT_EQ(pixels_of(png), pixels);
	for (size_t bit = 0; bit < 8 * png.size(); bit++) {
		std::string flipped = png;
		flipped[bit / 8] ^= 1 << bit % 8;
		EXPECT_THROW(read_image(file.holding(flipped)), BadInput) << bit;
	}
}

TEST_F(Frames, ColourBecomesTheSameGreyInPpmAndPng)
{
	const std::vector<uint8_t> rgb{ 255, 0, 0, 0, 255, 0, 0, 0, 255 };
	const auto greys = ElementsAre(76, 149, 28);
	EXPECT_THAT(pixels_of("P6 3 1 255\n" + std::string(rgb.begin(), rgb.end())), greys);
	EXPECT_THAT(pixels_of("P3 3 1 1  1 0 0  0 1 0  0 0 1"), greys);
	EXPECT_THAT(pixels_of(to_png({ 3, 1 }, 3, rgb)), greys);
}

TEST_F(Frames, ADamagedPictureIsRefusedByName)
{
	const std::string png = to_png({ 31, 17 }, 1, View{ .size = { 31, 17 } }.render().pixels);
	const std::pair<std::string, const char *> cases[] = {
		{ "", "empty" },
		{ "P5 4", "cut off" },
		{ "P5 4 4 255\nshort", "cut off" },
		{ "P5 2 1 300\nabc", "brighter" },
		{ "P2 2 1 255 7", "cut off" },
		{ "P2 2 1 255 7 -1", "damaged" },
		{ "P5 0 4 255\n", "empty" },
		{ "P5 1 1 0\nx", "greatest grey level" },
		{ "P5 99999999999999 4 255\n", "damaged" },
		{ "P5 9000 4 255\n", "9000x4 is too large" },
		{ "P5 2 1 255\nabcd", "more pixels than the 2x1" },
		{ "P2 2 1 255 1 2 3", "more pixels than the 2x1" },
		{ "P5\r\n3 1\r\n255\r\na\r\nb", "copied as text" },
		{ "\xef\xbb\xbfP5 1 1 255\nx", "saved as text" },
		{ "\xff\xd8\xff\xc4\x10\x03\0"s + std::string(4096, '\xff'),
		  "damaged" }, // 4,080 codes
		{ "<html>", "not a PGM" },
		{ png.substr(0, png.size() / 2), "cut off" },
	};
	for (const auto &each : cases)
		EXPECT_THAT([&] { pixels_of(each.first); },
			    is_refused_with("frame.pgm: ", each.second));
}

TEST_F(Frames, AFolderIsReadInNumericOrderWithoutItsOtherFiles)
{
	scratch.write("in/f10.pgm", "P2 1 1 255 3");
	scratch.write("in/f9.PNG", to_png({ 1, 1 }, 1, { 2 }));
	scratch.write("in/f002.pgm", "P2 1 1 255 1");
	scratch.write("in/f100000000000000000000.pgm", "P2 1 1 255 4");
	scratch.write("in/._f1.pgm", "what macOS leaves behind");
	scratch.write("in/notes.txt", "");
	scratch.write("in/more.pgm/f0.pgm", "P2 1 1 255 0");
	EXPECT_EQ(load(scratch / "in"),
		  (std::vector<std::vector<uint8_t>>{ { 1 }, { 2 }, { 3 }, { 4 } }));
	EXPECT_EQ(load(scratch / "in", 2).size(), 2U);
}

TEST_F(Frames, LetterCaseDoesNotChangeTheOrder)
{
	scratch.write("in/Frame10.pgm", "P2 1 1 255 2");
	scratch.write("in/frame9.pgm", "P2 1 1 255 1");
	EXPECT_EQ(load(scratch / "in"), (std::vector<std::vector<uint8_t>>{ { 1 }, { 2 } }));
}

TEST_F(Frames, OneFrameUnderTwoNumberingsIsRefused)
{
	for (const char *name : { "f10", "f100", "f1.05", "f1.5", "f0" })
		scratch.write("in/"s + name + ".pgm", "P2 1 1 255 1");
	EXPECT_EQ(load(scratch / "in").size(), 5U);
	scratch.write("in/f0010.pgm", "P2 1 1 255 1");
	EXPECT_THAT([&] { load(scratch / "in"); },
		    is_refused_with("f10.pgm: is the same frame as", "f0010.pgm"));
}

TEST_F(Frames, APipeAmongThemIsRefusedAndNotWaitedFor)
{
	scratch.write("in/1.pgm", "P2 1 1 255 1");
	ASSERT_EQ(mkfifo((scratch / "in/2.pgm").c_str(), 0600), 0);
	EXPECT_THAT([&] { load(scratch / "in"); },
		    is_refused_with("2.pgm: this is not a plain file"));
}

TEST_F(Frames, MixedSizesAreRefused)
{
	scratch.write("in/1.pgm", "P2 2 1 255 1 2");
	scratch.write("in/2.pgm", "P2 1 2 255 1 2");
	EXPECT_THAT([&] { load(scratch / "in"); }, is_refused_with("2.pgm: is 1x2", "are 2x1"));
}

TEST_F(Frames, WhatIsNeitherAFolderOfFramesNorAVideoIsRefused)
{
	const std::string picture = scratch.write("in/deeper/1.pgm", "P2 1 1 255 1");
	EXPECT_THAT([&] { load(scratch / "in"); }, is_refused_with("holds no PGM"));
	EXPECT_THAT([&] { load(scratch / "absent"); }, is_refused_with("absent: No such file"));
	EXPECT_THAT([&] { load(picture); }, is_refused_with("one picture"));
}

TEST_F(Frames, AClipThatIsTooLargeIsRefusedWithTheNumberOfFramesThatFit)
{
	const std::string folder = scratch.write_frames("in", drifting_clip(1, { 10, 10 }, 5));
	EXPECT_THAT([&] { load(folder, SIZE_MAX, 350); }, is_refused_with("--frames 3 "));
	EXPECT_EQ(load(folder, 3, 350).size(), 3U);
}

TEST_F(Frames, AVideoWithoutFfmpegSaysHowToGetIt)
{
	EXPECT_THAT([&] { open_video(scratch.write("a.mp4", ""), 1, scratch / "no-ffmpeg"); },
		    is_refused_with("a.mp4", "install"));
}

TEST(ALoop, PlaysForwardsAndBackwardsWithoutAJump)
{
	std::vector<size_t> frames(8);
	for (size_t job = 0; job < frames.size(); job++)
		frames[job] = frame_of_job(job, 3);
	EXPECT_THAT(frames, ElementsAre(0, 1, 2, 1, 0, 1, 2, 1));
	EXPECT_EQ(frame_of_job(5, 1), 0U);
}

class MadeByFfmpeg : public Frames {
protected:
	void SetUp() override
	{
		scratch.write_frames("in", frames);
		if (!ffmpeg({ "-frames:v", "1", scratch / "frame.jpg" }))
			GTEST_SKIP() << "install ffmpeg";
	}

	bool ffmpeg(std::vector<std::string> words) const
	{
		words.insert(words.begin(),
			     { "ffmpeg", "-nostdin", "-v", "error", "-i", scratch / "in/%d.pgm" });
		std::vector<char *> argv(words.size() + 1);
		std::ranges::transform(words, argv.begin(), [](auto &word) { return word.data(); });
		pid_t child = 0;
		if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0)
			return false;
		int status = -1;
		waitpid(child, &status, 0);
		EXPECT_EQ(status, 0);
		return true;
	}

	const std::vector<Image> frames = drifting_clip(1, { 63, 47 }, 20);
};

TEST_F(MadeByFfmpeg, AJpegIsReadUnlessItIsCutOff)
{
	const std::string jpeg = scratch.read("frame.jpg");
	const std::vector<uint8_t> pixels = pixels_of(jpeg);
	ASSERT_EQ(pixels.size(), frames[0].pixels.size());
	size_t error = 0;
	for (size_t i = 0; i < pixels.size(); i++)
		error += std::abs(pixels[i] - frames[0].pixels[i]);
	EXPECT_LT(error, 4 * pixels.size());
	EXPECT_THAT([&] { pixels_of(jpeg.substr(0, jpeg.size() - 60)); },
		    is_refused_with("cut off"));
}

using FuzzJpeg = MadeByFfmpeg;

TEST_F(FuzzJpeg, AFrameIsWholeOrRefused)
{
	const fuzz::MemoryFile file;
	ffmpeg({ "-frames:v", "1", "-s", "16x8", scratch / "small.jpg" });
	fuzz::run<BadInput>(
		{ scratch.read("small.jpg") }, 2000, file.path, [&](const std::string &bytes) {
			Size size{};
			if (stb::read_size(open_input(file.holding(bytes)).get(), size) &&
			    size.area() > 100'000)
				return; // it would take seconds
			EXPECT_EQ(read_image(file.path).pixels.size(), size.area());
		});
}

TEST_F(MadeByFfmpeg, AVideoGivesEachFrameOnceWhateverItsNameAndTimes)
{
	ffmpeg({ "-vf", "setpts=N*N+N", "-c:v", "ffv1", scratch / "uneven.mkv" });
	const std::string path = scratch.write("-a b: $c 'd'.mkv", scratch.read("uneven.mkv"));
	const auto loaded = load(path);
	ASSERT_EQ(loaded.size(), frames.size());
	for (size_t i = 0; i < frames.size(); i++)
		EXPECT_EQ(loaded[i], frames[i].pixels) << i;
	EXPECT_EQ(load(path, 3).size(), 3U);
	EXPECT_THAT([&] { load(path, SIZE_MAX, 5 * 63 * 47); }, is_refused_with("--frames 5 "));
}

TEST_F(MadeByFfmpeg, AVideoThatIsCutOffOrIsNoneIsRefused)
{
	ffmpeg({ "-c:v", "ffv1", scratch / "whole.mkv" });
	const std::string whole = scratch.read("whole.mkv");
	EXPECT_THAT([&] { load(scratch.write("half.mkv", whole.substr(0, whole.size() / 2))); },
		    is_refused_with("half.mkv", "cut off"));
	EXPECT_THAT([&] { load(scratch.write("text.mp4", "no video")); },
		    is_refused_with("text.mp4", "finds no video"));
}

} // namespace
} // namespace rtgpu::klt
