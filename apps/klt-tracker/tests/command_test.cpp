// SPDX-License-Identifier: MIT
#include "app_main.h"
#include "common/file.h"
#include "tests/support.h"

#include <thread>
#include <unistd.h>

namespace rtgpu::klt {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

int run_main(Words words)
{
	words.insert(words.begin(), "klt-tracker");
	std::vector<char *> argv(words.size() + 1);
	std::ranges::transform(words, argv.begin(), [](auto &word) { return word.data(); });
	return klt_tracker_main(int(words.size()), argv.data());
}

Tracks parse_csv(const std::string &text)
{
	std::istringstream in(text);
	std::string header;
	std::getline(in, header);
	EXPECT_EQ(header, "frame,id,x,y");
	Tracks tracks;
	size_t frame = 0;
	uint64_t id = 0;
	Point p{};
	for (char comma = 0; in >> frame >> comma >> id >> comma >> p.x >> comma >> p.y;) {
		EXPECT_GE(frame + 1, tracks.size());
		tracks.resize(frame + 1);
		EXPECT_TRUE(tracks[frame].empty() || tracks[frame].rbegin()->first < id);
		tracks[frame][id] = p;
	}
	EXPECT_TRUE(in.eof());
	return tracks;
}

class Command : public testing::Test {
protected:
	// Later words win.
	Words with(const Words &more) const
	{
		Words words{ input, "--tracks", scratch / "tracks.csv", "--device=emulated",
			     "--features=30" };
		words.insert(words.end(), more.begin(), more.end());
		return words;
	}

	int run(const Words &words)
	{
		testing::internal::CaptureStderr();
		const int status = run_main(words);
		errors = testing::internal::GetCapturedStderr();
		return status;
	}

	void expect_refusal(const Words &words, const std::string &part)
	{
		EXPECT_EQ(run(words), exit_bad_input) << part;
		EXPECT_THAT(errors, HasSubstr(part));
		EXPECT_EQ(std::ranges::count(errors, '\n'), 1) << errors;
	}

	Scratch scratch;
	const std::vector<Image> frames = drifting_clip(1, { 128, 96 }, 5);
	std::string input = scratch.write_frames("in", frames);
	std::string errors;
};

TEST_F(Command, WritesWhatTheTrackerFindsByFrameAndId)
{
	ASSERT_EQ(run(with({ "--model", "affine", "--refill", "1", "--loop" })), exit_done)
		<< errors;
	EXPECT_THAT(errors, testing::AllOf(HasSubstr("frames: 5"), HasSubstr("emulated")));
	const Tracks written = parse_csv(scratch.read("tracks.csv"));
	const Tracks expected =
		Session({ .model = Model::affine, .features = 30, .refill = 1 }, frames[0].size)
			.play(frames);
	ASSERT_EQ(written.size(), 5U);
	for (size_t i = 0; i < written.size(); i++) {
		ASSERT_EQ(written[i].size(), 30U);
		for (const auto &[id, point] : expected[i])
			EXPECT_LT(distance(written[i].at(id), point), 0.001F);
	}
}

TEST_F(Command, MarksEachLiveFeatureOnTheLastFrame)
{
	ASSERT_EQ(run(with({ "--overlay", scratch / "o.png", "--frames", "3" })), exit_done)
		<< errors;
	const Tracks tracks = parse_csv(scratch.read("tracks.csv"));
	ASSERT_EQ(tracks.size(), 3U);
	const Image overlay = read_image(scratch / "o.png");
	ASSERT_EQ(overlay.size, frames[0].size);
	for (const auto &[id, p] : tracks.back())
		EXPECT_GT(overlay.pixels[std::lround(p.y) * 128 + std::lround(p.x)], 195) << id;
	EXPECT_NEAR(overlay.pixels[0], frames[2].pixels[0] * 0.75, 1);
}

TEST_F(Command, FollowsAFastRollWithAGyroFile)
{
	const View rolled{ .degrees = -45 };
	input = scratch.write_frames("roll", { View{}.render(), rolled.render() });
	const auto followed = [&](const Words &more) {
		EXPECT_EQ(run(with(more)), exit_done) << errors;
		const Tracks tracks = parse_csv(scratch.read("tracks.csv"));
		return std::ranges::count_if(tracks.at(0), [&](const auto &start) {
			return tracks.at(1).contains(start.first) &&
			       distance(tracks[1].at(start.first), rolled.move(start.second)) <
				       0.2F;
		});
	};
	const std::string gyro =
		scratch.write("g.csv", "time,wx,wy,wz\n0,0,0,7.85\n0.1,0,0,7.85\n");
	EXPECT_GE(followed({ "--gyro", gyro, "--fps=10", "--intrinsics=200,200,95.5,71.5" }), 15);
	EXPECT_LE(followed({}), 2);
}

TEST_F(Command, HelpHasAnExample)
{
	testing::internal::CaptureStdout();
	EXPECT_EQ(run({ "--help" }), exit_done);
	EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("Example\n  klt-tracker "));
}

TEST_F(Command, RefusesBadOptionsInOneLine)
{
	expect_refusal({}, "INPUT is missing");
	expect_refusal({ input }, "--tracks is missing");
	expect_refusal({ input, "--tracks", "--loop" }, "--tracks has no value");
	expect_refusal(with({ "again" }), "second INPUT");
	expect_refusal(with({ "--fe\x1b[2J\natures" }), "no option '--fe?[2J?atures'");
	expect_refusal(with({ "--features", "0" }), "from 1 to 65536");
	expect_refusal(with({ "--features", "2.5" }), "whole number");
	expect_refusal(with({ "--window", "20" }), "odd");
	expect_refusal(with({ "--quality", "nan" }), "from 0 to 1");
	expect_refusal(with({ "--model", "rigid" }), "translation or affine");
	expect_refusal(with({ "--intrinsics", "1,2,3" }), "FX,FY,CX,CY");
	expect_refusal(with({ "--fps", "30" }), "add --gyro");
	input = scratch.write_frames("tiny", drifting_clip(1, { 40, 20 }, 1));
	expect_refusal(with({}), "no room for a window");
}

TEST_F(Command, ChecksItsOutputsBeforeItReadsTheFrames)
{
	scratch.write("in/9.pgm", "P5");
	expect_refusal(with({ "--tracks", scratch / "absent/t.csv" }),
		       "absent/t.csv: cannot be written");
	expect_refusal(with({ "--overlay", scratch / "." }), "Is a directory");
	expect_refusal(with({ "--overlay", scratch / "./tracks.csv" }), "names this file too");
	expect_refusal(with({ "--overlay", scratch / "in/o.png" }), "folder of frames");
	expect_refusal(with({ "--overlay", scratch / "o.jpg" }), "end its name in .png");
	expect_refusal(with({ "--gyro", scratch / "tracks.csv" }), "is an input too");
}

TEST_F(Command, LeavesEarlierTracksAloneWhenTheInputIsBad)
{
	scratch.write("tracks.csv", "earlier");
	scratch.write("in/9.pgm", "P5");
	expect_refusal(with({}), "9.pgm: the file is cut off");
	EXPECT_EQ(scratch.read("tracks.csv"), "earlier");
	EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch / "."), {}), 2);
}

TEST_F(Command, RefusesAFileThatAnotherTrackerIsGoingToWrite)
{
	{
		const Output other(scratch / "in/../tracks.csv");
		expect_refusal(with({}), "put {task} in the name");
		EXPECT_EQ(run(with({ "--tracks", scratch / "mine.csv" })), exit_done) << errors;
	}
	EXPECT_EQ(run(with({})), exit_done) << errors;
}

TEST_F(Command, KeepsWhatItsStandardOutputHoldsAlready)
{
	testing::internal::CaptureStdout();
	std::puts("earlier");
	std::fflush(stdout);
	EXPECT_EQ(run(with({ "--tracks", "/dev/stdout" })), exit_done);
	EXPECT_THAT(testing::internal::GetCapturedStdout(),
		    testing::StartsWith("earlier\nframe,id,x,y\n0,0,"));
}

TEST_F(Command, RefusesWhatWouldBeMisreadAsFrames)
{
	scratch.write("in/9.pgm", to_pgm(frames[0]));
	scratch.write("in/9.pnm", to_pgm(frames[0]));
	expect_refusal(with({}), "9.pnm: is the same frame as");
	input = scratch.write("frames.TXT", "in/0.pgm\nin/1.pgm\n");
	expect_refusal(with({}), "this is text");
}

TEST(PrivateDomain, HasNoFileForACtrlCToLeaveBehind)
{
	const Domain domain = make_private_domain({ .device = LGPU_DEVICE_EMULATED });
	const std::string name = lgpu_domain_get_info(domain.get())->name;
	EXPECT_FALSE(std::filesystem::exists("/dev/shm/rtgpu." + name));
}

TEST_F(Command, FailsWhenAWriteDoes)
{
	if (!std::filesystem::is_character_file("/dev/full"))
		GTEST_SKIP() << "there is no /dev/full";
	EXPECT_EQ(run(with({ "--tracks", "/dev/full" })), exit_failed);
	EXPECT_THAT(errors, HasSubstr("No space left"));
}

// What `rtgpu run --threads` does.
class InATaskSet : public Command {
protected:
	static constexpr uint64_t period_ns = 2'000'000;
	static constexpr const char *names[] = { "camera-0", "camera-1" };

	void start(const Words &more, uint64_t duration_ns)
	{
		const std::string name = "klt-test-" + std::to_string(getpid());
		const lgpu_domain_params params{ .name = name.c_str(),
						 .flags = LGPU_DOMAIN_NO_CPU_PRIORITIES,
						 .device = LGPU_DEVICE_EMULATED };
		lgpu_domain *made = nullptr;
		check(lgpu_domain_create(&made, &params), "make a domain");
		domain.reset(made);
		setenv("LGPU_DOMAIN", name.c_str(), 1);
		for (const char *task_name : names) {
			const lgpu_task_params task{ .name = task_name, .period_ns = period_ns };
			check(lgpu_domain_declare(made, &task), "declare a task");
		}
		for (const char *task_name : names)
			threads.emplace_back([task_name, words = with(more)] {
				lgpu_thread_assign(task_name);
				EXPECT_EQ(run_main(words), exit_done);
			});
		wait_for(
			[](const lgpu_task_status &task) { return task.state >= LGPU_TASK_READY; });
		check(lgpu_domain_release(made, lgpu_now_ns(), duration_ns), "release the tasks");
	}

	void TearDown() override { unsetenv("LGPU_DOMAIN"); }

	lgpu_task_status status(unsigned int id) const
	{
		lgpu_task_status result{};
		check(lgpu_domain_get_task(domain.get(), id, &result), "look at a task");
		return result;
	}

	void wait_for(bool (*holds)(const lgpu_task_status &)) const
	{
		while (!holds(status(0)) || !holds(status(1)))
			std::this_thread::sleep_for(std::chrono::milliseconds(1));
	}

	std::string tracks_alone()
	{
		unsetenv("LGPU_DOMAIN");
		EXPECT_EQ(run(with({})), exit_done) << errors;
		return scratch.read("tracks.csv");
	}

	Domain domain;
	std::vector<std::jthread> threads;
};

TEST_F(InATaskSet, EachCopyTracksAFrameAJobAndWritesItsOwnFile)
{
	start({ "--tracks", scratch / "{task}.csv" }, LGPU_FOREVER);
	threads.clear();
	EXPECT_EQ(status(0).jobs, 5U);
	EXPECT_EQ(scratch.read("camera-0.csv"), tracks_alone());
	EXPECT_EQ(scratch.read("camera-1.csv"), tracks_alone());
}

TEST_F(InATaskSet, ARunThatEndsEarlyKeepsTheFramesSoFar)
{
	start({ "--tracks", scratch / "{task}.csv", "--overlay", scratch / "{task}.png" },
	      3 * period_ns);
	threads.clear();
	EXPECT_LE(status(1).jobs, 3U);
	EXPECT_EQ(parse_csv(scratch.read("camera-1.csv")).size(), status(1).jobs);
	EXPECT_THAT(tracks_alone(), testing::StartsWith(scratch.read("camera-1.csv")));
	EXPECT_EQ(read_image(scratch / "camera-1.png").size, frames[0].size);
}

TEST_F(InATaskSet, ALoopRunsUntilItIsStoppedAndKeepsItsFirstPass)
{
	start({ "--tracks", scratch / "{task}.csv", "--loop" }, LGPU_FOREVER);
	wait_for([](const lgpu_task_status &task) {
		return task.jobs >= 20 || task.state != LGPU_TASK_READY;
	});
	lgpu_domain_stop(domain.get());
	threads.clear();
	EXPECT_GE(status(0).jobs, 20U);
	EXPECT_EQ(scratch.read("camera-0.csv"), tracks_alone());
}

} // namespace
} // namespace rtgpu::klt
