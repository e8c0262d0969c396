// SPDX-License-Identifier: MIT
// Video files, which the ffmpeg program turns into a stream of PGM pictures.
#include "common/error.h"
#include "common/file.h"
#include "common/text.h"
#include "io/source.h"

#include <csignal>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace rtgpu::klt {
namespace {

File adopt(int fd, const char *mode)
{
	File file(fd < 0 ? nullptr : fdopen(fd, mode));
	if (!file)
		throw Failure("cannot open a pipe to ffmpeg: " + describe_errno(errno));
	return file;
}

// The "file:" prefix and the whitelist keep odd names and playlists from reaching anything but
// local files. Frames are stamped a second apart and taken at that rate, so none is dropped or
// repeated, whatever their own times.
std::vector<std::string> decoding_command(const std::string &program, const std::string &path)
{
	std::vector<std::string> words{ program };
	const auto add = [&](std::string_view options) {
		for (const std::string_view word : split(options, ' '))
			words.emplace_back(word);
	};
	add("-nostdin -v error -protocol_whitelist file -r 1 -i");
	words.push_back("file:" + path);
	add("-map 0:V:0 -r 1 -pix_fmt gray -c:v pgm -f image2pipe");
	return words;
}

class Video : public Source {
public:
	Video(std::string file, size_t most_frames, const std::string &program)
		: path(std::move(file)), complaints(adopt(memfd_create("ffmpeg", MFD_CLOEXEC), "r"))
	{
		std::vector<std::string> words = decoding_command(program, path);
		if (most_frames != SIZE_MAX)
			words.insert(words.end(), { "-frames:v", std::to_string(most_frames) });
		words.emplace_back("pipe:1");
		spawn(words);
	}

	~Video() override
	{
		if (child > 0) {
			kill(child, SIGKILL);
			reap();
		}
	}

	std::optional<Image> next() override
	{
		const int first = std::getc(pictures.get());
		if (first == EOF) {
			finish();
			return {};
		}
		std::ungetc(first, pictures.get());
		taken++;
		return read_netpbm(pictures.get(), name());
	}

	std::string name() const override { return path + ", frame " + std::to_string(taken - 1); }
	std::optional<size_t> count() const override { return {}; }

private:
	void spawn(std::vector<std::string> &words)
	{
		int ends[2] = { -1, -1 };
		pictures = adopt(pipe2(ends, O_CLOEXEC) == 0 ? ends[0] : -1, "r");
		const File far_end = adopt(ends[1], "w");
		std::vector<char *> argv(words.size() + 1);
		std::ranges::transform(words, argv.begin(), [](auto &word) { return word.data(); });

		posix_spawn_file_actions_t actions;
		posix_spawn_file_actions_init(&actions);
		posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
		posix_spawn_file_actions_adddup2(&actions, fileno(complaints.get()), STDERR_FILENO);
		const int error =
			posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
		posix_spawn_file_actions_destroy(&actions);
		if (error != 0)
			throw BadInput(
				path +
				": reading video needs the ffmpeg program, which did not start (" +
				describe_errno(error) +
				"); install it (apt install ffmpeg), or name a folder of frames");
	}

	bool reap()
	{
		const pid_t pid = std::exchange(child, 0);
		int status = 0;
		while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
			continue;
		return status == 0;
	}

	std::string first_complaint() const
	{
		char line[256] = "";
		const bool has_line = std::fseek(complaints.get(), 0, SEEK_SET) == 0 &&
				      std::fgets(line, sizeof(line), complaints.get());
		std::string_view text = has_line ? line : "";
		if (text.starts_with('[')) // the name and address of a part of ffmpeg
			text.remove_prefix(text.find(']') + 1);
		return std::string(trim(text));
	}

	// ffmpeg succeeds on a file that is cut off, so a complaint alone is a failure too.
	void finish()
	{
		if (child == 0)
			return;
		const bool has_succeeded = reap();
		const std::string complaint = first_complaint();
		const std::string cause = complaint.empty() ? "" : " (" + complaint + ")";
		if (taken == 0)
			throw BadInput(path + ": ffmpeg finds no video in it" + cause +
				       "; name a whole video file, or a folder of frames");
		if (!has_succeeded || !complaint.empty())
			throw BadInput(
				path + ": the video is cut off or damaged" + cause +
				"; copy it again, or keep the " + std::to_string(taken) +
				" frames that can be read with 'ffmpeg -i FILE repaired.mkv'");
	}

	std::string path;
	File complaints;
	File pictures;
	pid_t child = 0;
	size_t taken = 0;
};

} // namespace

std::unique_ptr<Source> open_video(const std::string &path, size_t most_frames,
				   const std::string &program)
{
	return std::make_unique<Video>(path, most_frames, program);
}

} // namespace rtgpu::klt
