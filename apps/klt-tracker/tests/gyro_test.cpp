// SPDX-License-Identifier: MIT
#include "gyro.h"
#include "tests/support.h"

namespace rtgpu::klt {
namespace {

using namespace std::string_literals;

class GyroFile : public testing::Test {
protected:
	Gyro read(const std::string &text, size_t frames = 2)
	{
		options.path = scratch.write("gyro.csv", text);
		return { options, frames };
	}

	static Point move(const Gyro &gyro, Point p, size_t from = 0, size_t to = 1)
	{
		Warp warp{};
		EXPECT_TRUE(linearise(gyro.predict(from, to), p, warp));
		return warp.centre;
	}

	void expect_refusal(const std::string &text, const char *part, size_t frames = 2)
	{
		EXPECT_THAT([&] { read(text, frames); }, is_refused_with("gyro.csv", part));
	}

	static constexpr Point centre{ 320, 240 };
	const Point panned{ 320 - 500 * std::tan(0.1F), 240 }; // by 0.1 to the right
	Scratch scratch;
	GyroOptions options{ .intrinsics = Intrinsics{ 500, 500, centre.x, centre.y } };
};

TEST_F(GyroFile, TheSceneMovesAgainstTheCamera)
{
	const Gyro gyro = read("frame,rx,ry,rz\n0,0,0,0\n1,0,0.1,0\n2,0.1,0,0\n3,0,0,0.5\n", 4);
	EXPECT_LT(distance(move(gyro, centre), panned), 1e-3);
	EXPECT_LT(distance(move(gyro, centre, 1, 2), { 320, 240 + 500 * std::tan(0.1F) }), 1e-3);
	EXPECT_LT(distance(move(gyro, { 420, 240 }, 2, 3),
			   centre + Point{ std::cos(0.5F), -std::sin(0.5F) } * 100),
		  1e-3);
}

TEST_F(GyroFile, PlayingBackwardsUndoesTheRotation)
{
	const Gyro gyro = read("frame,rx,ry,rz\n1,0.1,-0.2,0.3\n");
	EXPECT_LT(distance(move(gyro, move(gyro, { 50, 60 }), 1, 0), { 50, 60 }), 1e-3);
}

TEST_F(GyroFile, RatesAreIntegratedBetweenTheFramesTimes)
{
	options.frames_per_s = 10;
	options.start_s = 1700000000.05;
	// The rate rises by 10 a second from 0, and so averages 1 over the frame.
	const Gyro gyro = read(
		"time,wx,wy,wz\n1700000000,0,0,0\n1700000000.07,0,0.7,0\n1700000000.2,0,2,0\n");
	EXPECT_LT(distance(move(gyro, centre), panned), 1e-2);
}

TEST_F(GyroFile, RatesAreAboutTheAxesThatTheCameraHasAtTheTime)
{
	const Gyro steps = read("frame,rx,ry,rz\n1,0,0,1\n2,0,0.2,0\n", 3);
	options.frames_per_s = 5;
	const Gyro rates = read("time,wx,wy,wz\n0,0,0,10\n0.1,0,0,10\n0.1,0,2,0\n0.2,0,2,0\n");
	const Point p{ 400, 100 };
	EXPECT_LT(distance(move(rates, p), move(steps, move(steps, p), 1, 2)), 1e-2);
}

TEST_F(GyroFile, IsReadAsLoggersAndSpreadsheetsWriteIt)
{
	std::string utf16 = "\xff\xfe";
	for (const char c : "frame\trx\try\trz\r\n1\t0\t0.1\t0\r\n"s)
		utf16 += { c, '\0' };
	for (const std::string &text :
	     { "\xef\xbb\xbf\"Frame\",\"RX\",\"RY\",\"RZ\"\r\n\"1\",0,+1E-01,0\r\n,,,\r\n"s,
	       "Flight 7\n\nframe;rx;ry;rz\n1;0;0,1;0"s,
	       "# frame rx  ry rz\n# still\n 1  0 .1 0\n"s,
	       "note,rz,ry,rx,frame\r\"left, then up\", 0, 0.1, 0, 1.0\r"s, utf16 })
		EXPECT_LT(distance(move(read(text), centre), panned), 1e-3) << text;
}

TEST_F(GyroFile, UnitsMayBeInTheHeadingsBelowThemOrInTheCells)
{
	options.frames_per_s = 10;
	for (const char *text :
	     { "time_ms,wx,wy [deg/s],wz (rad/s)\n0,0,0,0\n100,0,114.59156,0\n",
	       "Time;wx;wy;wz\n(µs);rad/s;°/s;rad/s\n0;0;0;0\n100000;0;114,59156;0\n",
	       "time (ns),wx,wy,wz\n0,0,0,0\n50 ms,0,1,0\n\"0,075s\",0,\"1,5\",0\n1e8,0,2rad/s,0\n",
	       "time_ms,time,wx,wy,wz\n7,0,0,0,0\n9,0.1,0,2,0\n" })
		EXPECT_LT(distance(move(read(text), centre), panned), 1e-3) << text;
	expect_refusal("time (ticks),wx,wy,wz\n0,0,0,0\n",
		       ":1: 'time (ticks)' has an unknown unit; give s,");
	expect_refusal("time_ms,wx,wy,wz\ns,rad/s,rad/s,rad/s\n0,0,0,0\n", ":2: time is 's'");
	expect_refusal("time,wx,wy,wz\n0,5ms,0,0\n", ":2: wx is '5ms'");
	expect_refusal("time_ms,wx,wy,wz\n\"1,500\",0,0,0\n", ":2: time is '1,500'");
}

TEST_F(GyroFile, BadRotationsAreRefusedWithTheirLine)
{
	expect_refusal("1,0,0,0\n", "time,wx,wy,wz or frame,rx,ry,rz");
	expect_refusal("frame,rx,ry,rz\n", "no rows");
	expect_refusal("frame,rx,ry,rz,rx\n1,0,0,0,0\n", ":1: two columns");
	expect_refusal("frame,rx,ry,rz\n\n1,0,nan,0\n", ":3: ry is 'nan'");
	expect_refusal("frame,rx,ry,rz\n1,0,0\n", ":2: rz is missing");
	expect_refusal("frame,rx,ry,rz\n1,0,0,1,0\n", ":2: there are more values");
	expect_refusal("frame,rx,ry,rz\n0,0,0.1,0\n1,0,0,0\n", ":2: frame 0 has a rotation");
	expect_refusal("frame,rx,ry,rz\n1,0,0,0\n3,0,0,0\n", ":3: frame 3 comes where 2");
	expect_refusal("frame,rx,ry,rz\n1,0,30,0\n", "radians");
	expect_refusal("frame,rx,ry,rz\n1,0,0,0\n", "--frames 2", 3);
	options.intrinsics.reset();
	expect_refusal("frame,rx,ry,rz\n1,0,0,0\n", "--intrinsics");
}

TEST_F(GyroFile, BadRatesAreRefusedWithTheirLine)
{
	expect_refusal("time,wx,wy,wz\n0,0,0,0\n", "--fps");
	options.frames_per_s = 30;
	expect_refusal("time,wx,wy,wz\n#DIV/0!,0,0,0\n0,0,0,0\n", ":2: time is '#DIV/0!'");
	expect_refusal("time,wx,wy,wz\n0,0,90,0\n", ":2: the rate");
	expect_refusal("time,wx,wy,wz\n0,0,0,0\n5,0,0,0\n", "in seconds");
	expect_refusal("time,wx,wy,wz\n0.1,0,0,0\n0,0,0,0\n", ":3: time goes backwards");
	expect_refusal("time,wx,wy,wz\n0,0,0,0\n0.1,0,0,0\n", "covers 0 to 0.1 s", 31);
	expect_refusal("frame,rx,ry,rz\n1,0,0,0\n", "leave out --fps");
}

} // namespace
} // namespace rtgpu::klt
