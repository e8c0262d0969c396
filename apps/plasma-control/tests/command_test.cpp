// SPDX-License-Identifier: MIT
// What the command takes, prints and writes.
#include "app_main.h"
#include "tests/support.h"

#include <fstream>

namespace rtgpu::plasma {

const lgpu_device device_under_test = LGPU_DEVICE_EMULATED;

namespace {

using testing::AllOf;
using testing::HasSubstr;

Words split(const std::string &text, char separator)
{
	std::istringstream in(text);
	Words parts;

	for (std::string part; std::getline(in, part, separator);)
		parts.push_back(part);
	return parts;
}

void expect_refusal(const Words &arguments, const std::string &part, const Words &environment = {})
{
	Command command(arguments, environment);

	EXPECT_EQ(command.finish(), exit_bad_input) << part;
	EXPECT_THAT(command.errors(), HasSubstr(part));
	EXPECT_EQ(std::ranges::count(command.errors(), '\n'), 1) << command.errors();
	EXPECT_EQ(command.output(), "");
	EXPECT_FALSE(command.left_an_orphan());
}

TEST(PlasmaCommand, ReportsEachSchemeAtEachPhaseAndNamesTheDevice)
{
	Command command({ "--cycles=20" });

	ASSERT_EQ(command.finish(), exit_done) << command.errors();
	EXPECT_THAT(command.output(), AllOf(HasSubstr("emulated"), HasSubstr("of 15 shots")));
	for (const char *scheme : { "H\\+D", "Hpin", "Dmap", "DmapH", "Dmap\\+Hpin" })
		for (const char *phase : { "off", "100", "280" })
			EXPECT_THAT(command.output(),
				    testing::ContainsRegex(std::string("\n") + scheme + " +" +
							   phase + "( +[0-9.]+){4}\n"));
	EXPECT_FALSE(command.left_an_orphan());
}

TEST(PlasmaCommand, TheCsvHasEachCycleOfEachShot)
{
	const Scratch scratch;
	Command command({ "--scheme", "dmaph", "--phase", "-80,off", "--gain", "1.5", "--cycles",
			  "30", "--csv", scratch / "shots.csv" });

	ASSERT_EQ(command.finish(), exit_done) << command.errors();
	const Words lines = split(scratch.read("shots.csv"), '\n');
	ASSERT_EQ(lines.size(), 1 + 2 * 30);
	EXPECT_EQ(
		lines[0],
		"hardware,scheme,gain,phase_degrees,cycle,cycle_ns,amplitude,mode_2_1,mode_3_1,mode_3_2,mode_5_2");
	EXPECT_THAT(lines[30], testing::StartsWith("emulated,DmapH,1.5,-80,29,"));
	EXPECT_THAT(lines[31], testing::StartsWith("emulated,DmapH,0,0,0,"));

	const Words fields = split(lines[30], ',');
	const Cycle expected = simulate({ 1.5, -80 }, 30).back();
	ASSERT_EQ(fields.size(), 7 + mode_count);
	EXPECT_NEAR(std::stod(fields[6]), expected.total_amplitude(), 0.1);
	for (int mode = 0; mode < mode_count; mode++)
		EXPECT_NEAR(std::stod(fields[7 + mode]), expected.amplitudes[mode], 0.1);
}

TEST(PlasmaCommand, ThePictureHasTheSuppressedCurveLowestAndTheExcitedHighest)
{
	const Scratch scratch;
	Command command(
		{ "--scheme", "Hpin,Dmap", "--cycles", "400", "--plot", scratch / "shots.svg" });
	std::map<std::string, double> last_y; // downwards

	ASSERT_EQ(command.finish(), exit_done) << command.errors();
	const Words lines = split(scratch.read("shots.svg"), '\n');
	for (size_t i = 0; i + 1 < lines.size(); i++) {
		if (!lines[i].starts_with("<polyline"))
			continue;
		const std::string label = split(split(lines[i + 1], '>').at(1), '<').at(0);
		EXPECT_TRUE(last_y.emplace(label, std::stod(split(lines[i], ',').back())).second);
	}
	ASSERT_EQ(last_y.size(), 3);
	EXPECT_GT(last_y.at("phase 100&#176;"), last_y.at("no feedback"));
	EXPECT_GT(last_y.at("no feedback"), last_y.at("phase 280&#176;"));
}

TEST(PlasmaCommand, HelpNeedsNothingElse)
{
	Command command({ "--help", "--unknown" });

	EXPECT_EQ(command.finish(), exit_done);
	EXPECT_THAT(command.output(), testing::StartsWith("Usage: plasma-control"));
}

TEST(PlasmaCommand, ABadOptionIsNamedWithTheCure)
{
	expect_refusal({ "--speed", "3" }, "no option '--speed'; --help");
	expect_refusal({ "--csv", "--gain", "1" }, "--csv has no value");
	expect_refusal({ "--gain", "nan" }, "--gain has 'nan'; give a number from 0 to 8");
	expect_refusal({ "--gain", "8.1" }, "from 0 to 8");
	expect_refusal({ "--cycles", "2.5" }, "a whole number from 2 to 1000000");
	expect_refusal({ "--cycles", "99999999999999999999" }, "a whole number");
	expect_refusal({ "--phase", "100," }, "--phase has ''; give off, or degrees");
	expect_refusal({ "--phase", "5,5" }, "only once");
	expect_refusal({ "--phase", "1,2,3,4,5,6,7,8,9,10,11,12,13" }, "at most 12");
	expect_refusal({ "--scheme", "Hpin,\n" }, "'?'; give H+D, Hpin");
	expect_refusal({ "--device", "tpu" }, "auto, cuda or emulated");
	expect_refusal({ "--plot", "shots.png" }, ".svg");
	expect_refusal({ "--scheme", "H+D" }, "only alone", { "LGPU_TASK=coils" });
}

TEST(PlasmaCommand, OutputsAreCheckedBeforeTheFirstShot)
{
	const Scratch scratch;

	std::ofstream(scratch / "old") << "kept";
	expect_refusal({ "--csv", scratch / "old", "--plot", scratch / "no/a.svg" },
		       "no/a.svg: cannot be written");
	expect_refusal({ "--csv", scratch / "." }, "Is a directory");
	expect_refusal({ "--csv", scratch / "old", "--plot", scratch / "./old" }, "name two files");
	EXPECT_EQ(scratch.read("old"), "kept");
}

TEST(PlasmaCommand, AFullDiskIsAFailure)
{
	Command command({ "--scheme", "Hpin", "--cycles", "2", "--csv", "/dev/full" });

	EXPECT_EQ(command.finish(), exit_failed);
	EXPECT_THAT(command.errors(), HasSubstr("/dev/full: could not be written"));
}

TEST(PlasmaCommand, AMissingCardIsNamedWithTheCure)
{
	Command command({ "--device", "cuda" }, { "LGPU_CUDA_DRIVER=/nonexistent/libcuda.so" });

	EXPECT_EQ(command.finish(), exit_failed);
	EXPECT_THAT(command.errors(), HasSubstr("--device emulated"));
}

} // namespace
} // namespace rtgpu::plasma
