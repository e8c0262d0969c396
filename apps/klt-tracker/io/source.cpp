// SPDX-License-Identifier: MIT
#include "io/source.h"

#include "error.h"
#include "io/file.h"
#include "io/text.h"

#include <filesystem>
#include <unordered_map>

namespace rtgpu::klt {
namespace {

namespace fs = std::filesystem;

// What converting frames in place leaves. Tracking both would give every frame twice.
void refuse_twins(const std::vector<std::string> &files)
{
	std::unordered_map<std::string, std::string_view> by_stem;
	for (const std::string &file : files) {
		const auto [twin, is_new] = by_stem.emplace(fs::path(file).stem(), file);
		if (!is_new)
			throw BadInput(
				file + ": is the same frame as " + std::string(twin->second) +
				", going by its name; keep the frames in one format, or give each format a folder");
	}
}

// ffmpeg would draw the text on an imagined terminal, and play that.
bool has_text_suffix(const fs::path &path)
{
	constexpr std::string_view suffixes[] = { ".ans", ".art", ".asc", ".diz",
						  ".ice", ".nfo", ".txt", ".vt" };
	return std::ranges::count(suffixes, to_lower(path.extension().string())) != 0;
}

class Folder : public Source {
public:
	Folder(const std::string &path, size_t most_frames)
	{
		std::error_code error;
		for (fs::directory_iterator entry(path, error), end; !error && entry != end;
		     entry.increment(error)) {
			const std::string file = entry->path().filename();
			std::error_code ignored; // reading the frame reports it
			if (!file.starts_with('.') && has_image_suffix(file) &&
			    !entry->is_directory(ignored))
				files.push_back(entry->path());
		}
		if (error)
			throw BadInput(path + ": cannot be listed (" + error.message() +
				       "); check its permissions");
		if (files.empty())
			throw BadInput(
				path +
				": holds no PGM, PNG or JPEG file; name the folder that has the frames directly in it, or a video file");
		std::sort(files.begin(), files.end(), is_naturally_before);
		refuse_twins(files);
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
