// SPDX-License-Identifier: MIT
#include "io/cameras.h"

#include "common/file.h"
#include "common/frames.h"
#include "common/stb.h"
#include "team.h"

#include <cstring>
#include <filesystem>

#include <endian.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rtgpu::gesture {
namespace {

using Files = std::vector<std::string>;

bool exists(const std::string &path)
{
	return access(path.c_str(), F_OK) == 0;
}

// A 16-bit PGM or PNG file, of which the header has been read.
class DepthFile {
public:
	explicit DepthFile(const std::string &file_path) : path(file_path), file(open_frame(path))
	{
		const int first = std::ungetc(std::getc(file.get()), file.get());
		if (first == 'P') {
			pgm = std::make_unique<NetpbmReader>(file.get(), path, most_frame_side);
			size = pgm->size;
		} else if (stb::read_size(file.get(), size)) {
			check_frame_size(size, most_frame_side, path);
		} else {
			throw damaged_frame(path,
					    "this is not a PGM or PNG file, or it is damaged");
		}
		if (pgm ? pgm->channels != 1 || pgm->white <= UINT8_MAX :
			  !stb::is_16_bit_grey(file.get()))
			throw BadInput(
				path +
				": has colour, or only 8 bits a pixel; give the camera's raw depth, as 16-bit grey PGM or PNG");
	}

	void read(Depth *to)
	{
		const size_t count = size.area();

		if (!pgm) {
			std::vector<Depth> pixels;

			if (const char *cause = stb::read_grey(file.get(), pixels))
				throw damaged_frame(
					path, std::string("the file is cut off or damaged (") +
						      cause + ")");
			std::memcpy(to, pixels.data(),
				    std::min(count, pixels.size()) * sizeof(Depth));
		} else if (pgm->is_text) {
			for (size_t i = 0; i < count; i++)
				to[i] = pgm->sample();
		} else {
			pgm->read_bytes(to, count * sizeof(Depth));
			for (size_t i = 0; i < count; i++)
				to[i] = be16toh(to[i]);
		}
		if (pgm)
			pgm->expect_end();
	}

	Size size{};

private:
	const std::string &path;
	File file;
	std::unique_ptr<NetpbmReader> pgm;
};

class Folders final : public Cameras {
public:
	Folders(const Calibration &given, uint64_t length, std::vector<Files> by_camera)
		: Cameras(given, length), files(std::move(by_camera))
	{
	}

	// A camera that is not there sees nothing.
	void read(int camera, uint64_t frame, Depth *to) const override
	{
		if (size_t(camera) >= files.size()) {
			std::memset(to, 0, calibration.frame.area() * sizeof(Depth));
			return;
		}
		const std::string &path = files[camera][frame];
		DepthFile file(path);

		if (file.size != calibration.frame)
			throw BadInput(path + ": is " + describe(file.size) + ", but " +
				       files[0][0] + " is " + describe(calibration.frame) +
				       "; give frames of one size");
		file.read(to);
	}

private:
	std::vector<Files> files;
};

class Recording final : public Cameras {
public:
	explicit Recording(const Cameras &from)
		: Cameras(from.calibration, from.frames), area(calibration.frame.area()),
		  pixels(new Depth[frames * camera_count * area])
	{
		Team().for_each(int(frames),
				[&](int frame) { from.capture_pair(frame, at(0, frame)); });
	}

	void read(int camera, uint64_t frame, Depth *to) const override
	{
		std::memcpy(to, at(camera, frame), area * sizeof(Depth));
	}

private:
	Depth *at(int camera, uint64_t frame) const
	{
		return &pixels[(frame * camera_count + camera) * area];
	}

	size_t area;
	std::unique_ptr<Depth[]> pixels;
};

std::vector<Files> list_cameras(std::vector<std::string> folders, uint64_t most_frames)
{
	if (const std::string root = folders[0]; folders.size() == 1 && exists(root + "/camera0")) {
		folders = { root + "/camera0" };
		if (exists(root + "/camera1"))
			folders.push_back(root + "/camera1");
	}
	std::vector<Files> files;
	for (const std::string &folder : folders) {
		struct stat status {};

		if (stat(folder.c_str(), &status) || !S_ISDIR(status.st_mode))
			throw BadInput(
				folder +
				": is not a folder; name a folder of depth frames, or make one with 'gesture generate'");
		files.push_back(list_frames(folder));
		if (files.back().empty())
			throw BadInput(
				folder +
				": holds no PGM or PNG file; name each camera's folder, or one that has them as camera0 and camera1");
	}
	const size_t first = files.front().size(), second = files.back().size();
	if (first != second && std::min(first, second) < most_frames)
		throw BadInput(folders[0] + " has " + std::to_string(first) + " frames, but " +
			       folders[1] + " has " + std::to_string(second) +
			       "; they pair up in order, so even them out, or give --frames " +
			       std::to_string(std::min(first, second)));
	return files;
}

std::string calibration_text(const std::string &path)
{
	std::string text =
		read_text(path, 1 << 16, "is not a calibration; name a text file of under 64 KiB");

	if (text.find_first_not_of(" \t\r\n") == text.npos)
		throw BadInput(path + ": is empty; write it again, or remove it for the defaults");
	return text;
}

} // namespace

std::string Input::calibration_path() const
{
	std::string within = folders[0] + "/calibration.toml";
	const std::string beside = folders[0] + "/../calibration.toml";
	std::error_code missing;

	if (!calibration.empty())
		return calibration;
	if (exists(within))
		return within;
	const bool is_camera0 =
		std::filesystem::equivalent(folders[0], folders[0] + "/../camera0", missing);

	return is_camera0 && exists(beside) ? beside : "";
}

std::unique_ptr<Cameras> open_folders(const Input &input)
{
	std::vector<Files> files = list_cameras(input.folders, input.most_frames);
	const uint64_t frames = std::min<uint64_t>(files[0].size(), input.most_frames);
	const std::string path = input.calibration_path();
	Calibration calibration(DepthFile(files[0][0]).size);

	if (std::min(calibration.frame.width, calibration.frame.height) < least_frame_side)
		throw BadInput(files[0][0] + ": is " + describe(calibration.frame) +
			       "; give frames of " + std::to_string(least_frame_side) +
			       " pixels a side or more");
	if (path.empty())
		calibration.read("", files[0][0]);
	else
		calibration.read(calibration_text(path), path);
	if (path.empty() && files.size() > 1)
		std::fputs(
			"There is no calibration, so the second camera is taken to be 10 cm beside the first: give --calibration.\n",
			stderr);
	if (input.depth_scale > 0)
		calibration.depth_scale = input.depth_scale;
	if (input.fps > 0)
		calibration.fps = input.fps;
	return std::make_unique<Folders>(calibration, frames, std::move(files));
}

std::unique_ptr<Cameras> preload(const Cameras &from)
{
	const size_t limit_bytes = size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2;
	const size_t most_frames = limit_bytes / from.calibration.pair_bytes();

	if (from.frames > most_frames)
		throw BadInput(std::to_string(from.frames) +
			       " frames would take more than half of the memory; give --frames " +
			       std::to_string(most_frames) + " or less");
	return std::make_unique<Recording>(from);
}

} // namespace rtgpu::gesture
