// SPDX-License-Identifier: MIT
// The pipes variant. This process is catusb, and reads the reports that come out of the other
// three.
#include "device/platform.h"
#include "io/stream.h"
#include "variants/pipeline.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

namespace rtgpu::gesture {
namespace {

Failure cannot_start(int error)
{
	return Failure("cannot start a stage (" + describe_errno(error) + ")");
}

// Processes that each read what the one before writes. They end when `head` is closed, so they
// cannot outlast this process.
class Chain {
public:
	Chain()
	{
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			throw cannot_start(errno);
		tail = ends[0];
		head = ends[1];
	}

	Chain(const Chain &) = delete;

	~Chain()
	{
		close(head);
		close(tail);
		for (const pid_t pid : stages)
			waitpid(pid, nullptr, 0);
	}

	// In a process group of its own: Ctrl-C is for this process, which then drains the chain.
	void append(const char *program, const char *stage, const char *option)
	{
		const char *const words[] = { "gesture", stage, option, nullptr };
		posix_spawn_file_actions_t actions;
		posix_spawnattr_t attributes;
		int ends[2];
		pid_t pid;

		if (pipe2(ends, O_CLOEXEC))
			throw cannot_start(errno);
		posix_spawn_file_actions_init(&actions);
		posix_spawn_file_actions_adddup2(&actions, tail, STDIN_FILENO);
		posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
		posix_spawnattr_init(&attributes);
		posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
		const int error = posix_spawn(&pid, program, &actions, &attributes,
					      const_cast<char *const *>(words), environ);
		posix_spawnattr_destroy(&attributes);
		posix_spawn_file_actions_destroy(&actions);
		close(ends[1]);
		close(tail);
		tail = ends[0];
		if (error)
			throw cannot_start(error);
		stages.push_back(pid);
	}

	int head, tail;
	std::vector<pid_t> stages;
};

class Pipes final : public Pipeline {
public:
	// Returns once the header has been through every stage, and so all are ready.
	Pipes(const Cameras &from, const Platform &platform, const char *program)
		: cameras(from), pair(from.calibration.pair_bytes() / sizeof(Depth))
	{
		const char *device = platform.is_emulated() ? "--device=emulated" : "--device=cuda";

		write_header(chain.head, { Stream::catusb, cameras.calibration });
		chain.append(program, "xform", device);
		chain.append(program, "filter", device);
		chain.append(program, "hidinput", "--raw");
		try {
			read_header(chain.tail, Stream::hidinput, Stream::hidinput);
		} catch (const BadInput &) {
			throw broken();
		}
	}

	// The reports of so few frames fit in the last pipe, so the chain cannot jam.
	unsigned int depth() const override { return 8; }

	void submit(uint64_t frame) override
	{
		cameras.capture_pair(frame, pair.data());
		try {
			write_record(chain.head, pair.data(), pair.size() * sizeof(Depth));
		} catch (const ReaderHasGone &) {
			throw broken();
		}
	}

	Report collect() override
	{
		Report report;

		if (!read_record(chain.tail, &report, sizeof(report)))
			throw broken();
		return report;
	}

	uint64_t child_cpu_ns() const override
	{
		uint64_t sum_ns = 0;

		for (const pid_t pid : chain.stages) {
			clockid_t clock;
			timespec used;

			if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
				throw broken();
			sum_ns += used.tv_sec * bench::second + used.tv_nsec;
		}
		return sum_ns;
	}

private:
	static Failure broken() { return Failure("one of the stages has ended before its time"); }

	const Cameras &cameras;
	std::vector<Depth> pair;
	Chain chain;
};

} // namespace

std::unique_ptr<Pipeline> make_pipes(const Cameras &cameras, const Platform &platform,
				     const char *program)
{
	return std::make_unique<Pipes>(cameras, platform, program);
}

} // namespace rtgpu::gesture
