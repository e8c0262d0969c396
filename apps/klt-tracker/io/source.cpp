// SPDX-License-Identifier: MIT
#include "io/source.h"

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"

#include <filesystem>

namespace rtgpu::klt {
namespace {

namespace fs = std::filesystem;

// ffmpeg would draw the text on an imagined terminal, and play that.
bool has_text_suffix(const fs::path &path)
{
	constexpr std::string_view suffixes[] = { ".ans", ".art", ".asc", ".diz",
						  ".ice", ".nfo", ".txt", ".vt" };
	return std::ranges::count(suffixes, to_lower(path.extension().string())) != 0;
}

class Folder : public Source {
public:
	Folder(const std::string &path, size_t most_frames) : files(list_frames(path))
	{
		if (files.empty())
			throw BadInput(
				path +
				": holds no PGM, PNG or JPEG file; name the folder that has the frames directly in it, or a video file");
		files.resize(std::min(files.size(), most_frames));
	}

	std::optional<Image> next() override
	{
		if (taken == files.size())
			return {};
		return read_image(files[taken++]);
	}

	std::string name() const override { return files[taken - 1]; }
	std::optional<size_t> count() const override { return files.size(); }

private:
	std::vector<std::string> files;
	size_t taken = 0;
};

} // namespace

std::unique_ptr<Source> open_source(const std::string &path, size_t most_frames)
{
	std::error_code error;
	const fs::file_status status = fs::status(path, error);
	if (fs::is_directory(status))
		return std::make_unique<Folder>(path, most_frames);
	if (!fs::is_regular_file(status))
		throw BadInput(path + ": " + (error ? error.message() : "not a plain file") +
			       "; name a folder of frames or a video file on this machine");
	if (has_image_suffix(path))
		throw BadInput(path +
			       ": this is one picture; name the folder that holds the frames");
	if (has_text_suffix(path))
		throw BadInput(path + ": this is text; name a folder of frames or a video file");
	open_input(path);
	return open_video(path, most_frames);
}

} // namespace rtgpu::klt
