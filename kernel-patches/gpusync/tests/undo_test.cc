// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <csignal>
#include <cstring>
#include <functional>

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "cluster.h"

namespace {

struct Segment {
	u64 wide = 1;
	gpusync_undo log = { 0, 4 };
	gpusync_undo_entry entries[4] = {};
	u32 word = 2;
	u16 half = 3;
	u16 unlogged = 4;
};

TEST(UndoLog, RestoresAHostsWordsAtAnotherAddressAndSparesTheirNeighbours)
{
	Segment segment;

	gpusync_store64(&segment.log, &segment.wide, ~0ULL);
	gpusync_store32(&segment.log, &segment.word, ~0U);
	gpusync_store16(&segment.log, &segment.half, 30);
	gpusync_store16(&segment.log, &segment.half, 300);
	segment.unlogged = 40;

	Segment copy = segment;
	gpusync_undo_rollback(&copy.log);
	EXPECT_EQ(std::tuple(copy.wide, copy.word, copy.half, copy.unlogged),
		  std::tuple(1, 2, 3, 40));
	EXPECT_EQ(segment.half, 300);
}

TEST(UndoLog, KeepsWhatWasCommittedAndLogsNoStoreThatChangesNothing)
{
	Segment segment;

	gpusync_store32(&segment.log, &segment.word, 2);
	EXPECT_EQ(segment.log.count, 0U);
	gpusync_store32(&segment.log, &segment.word, 20);
	gpusync_undo_commit(&segment.log);
	gpusync_undo_rollback(&segment.log);
	EXPECT_EQ(segment.word, 20U);
}

// A child works on a shared segment one instruction at a time. After each, a survivor recovers a
// copy of the segment, which is just what it would find had the child been killed there.
class Death : public testing::Test {
protected:
	static constexpr u32 victim = 50, tasks = 100;

	// A segment holds the state, what the host has published of each task, and the log.
	struct View {
		gpusync gs;
		u32 *published;
	};

	Death()
	{
		Cluster cluster(config_);

		for (u32 id : { 50, 60, 10, 70 }) {
			cluster.add(id, id);
			cluster.request(id);
		}
		cluster.lock(victim, 0);
		cluster.lock(60, 0);
		std::memcpy(shared_, cluster.image().data(), state_bytes_);
		gpusync_undo_init(log_in(shared_), gpusync_undo_capacity(&config_));
		View view = attach(shared_);
		for (u32 id = 0; id < tasks; id++)
			publish(view, id);
		gpusync_changed_clear(&view.gs);
	}

	~Death() override { munmap(shared_, bytes_); }

	gpusync_undo *log_in(char *segment) const
	{
		return reinterpret_cast<gpusync_undo *>(segment + state_bytes_ +
							tasks * sizeof(u32));
	}

	View attach(char *segment) const
	{
		View view = { {}, reinterpret_cast<u32 *>(segment + state_bytes_) };

		EXPECT_EQ(gpusync_attach(&view.gs, segment, state_bytes_, log_in(segment)), 0);
		return view;
	}

	static void publish(const View &view, u32 id)
	{
		view.published[id] =
			gpusync_effective(&view.gs, id) * 2 + gpusync_waits(&view.gs, id);
	}

	static void recover(const View &view)
	{
		gpusync_undo_rollback(view.gs.log);
		for (u32 id = gpusync_changed_next(&view.gs, 0); id != none;
		     id = gpusync_changed_next(&view.gs, id + 1))
			publish(view, id);
		gpusync_changed_clear(&view.gs);
	}

	// The state and what has been published, once a survivor has been at a copy.
	Image recovered() const
	{
		Image copy(bytes_ / sizeof(u64));

		std::memcpy(copy.data(), shared_, bytes_);
		recover(attach(reinterpret_cast<char *>(copy.data())));
		copy.resize((state_bytes_ + tasks * sizeof(u32)) / sizeof(u64));
		return copy;
	}

	// The different results of recovery, in the order that they came. None without ptrace.
	std::vector<Image> outcomes(const std::function<void(const View &)> &work)
	{
		View view = attach(shared_);
		std::vector<Image> seen;
		pid_t child = fork();
		int status = 0;

		if (child == 0) {
			if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 && raise(SIGSTOP) == 0)
				work(view);
			raise(SIGKILL);
		}
		while (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
			Image image = recovered();

			if (seen.empty() || image != seen.back())
				seen.push_back(image);
			steps++;
			if (ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr) != 0) {
				kill(child, SIGKILL);
				seen.clear();
			}
		}
		return seen;
	}

	u32 steps = 0;

private:
	gpusync_config config_ = plain_config(tasks, 2, 1, 2);
	size_t state_bytes_ = gpusync_state_bytes(&config_);
	size_t bytes_ = state_bytes_ + tasks * sizeof(u32) +
			gpusync_undo_bytes(gpusync_undo_capacity(&config_));
	char *shared_ = static_cast<char *>(
		mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

TEST_F(Death, AtAnyInstructionOfAnEventLeavesAllOfItAndItsEffectsOrNone)
{
	std::vector<Image> seen = outcomes([](const View &view) {
		gpusync_task_remove(&view.gs, victim);
		gpusync_undo_commit(view.gs.log);
		recover(view);
	});

	if (seen.empty())
		GTEST_SKIP() << "this host does not let a process single-step its child";
	EXPECT_EQ(seen.size(), 2U);
	EXPECT_GT(steps, 500U);
}

TEST_F(Death, AtAnyInstructionOfARollbackLeavesOneThatCanBeRepeated)
{
	std::vector<Image> seen = outcomes([](const View &view) {
		gpusync_task_remove(&view.gs, victim);
		recover(view);
	});

	if (seen.empty())
		GTEST_SKIP() << "this host does not let a process single-step its child";
	EXPECT_EQ(seen.size(), 1U);
	EXPECT_GT(steps, 500U);
}

} // namespace
