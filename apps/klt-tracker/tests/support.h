// SPDX-License-Identifier: MIT
// Scenes whose motion is known exactly, files, and trackers to run on them.
#pragma once

#include "common/error.h"
#include "io/image.h"
#include "tracker.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <map>

namespace rtgpu::klt {

// To the bit, as no coordinate is zero or a NaN.
inline bool operator==(Point p, Point q)
{
	return p.x == q.x && p.y == q.y;
}

std::ostream &operator<<(std::ostream &out, Point p);

float distance(Point p, Point q);

// An endless texture, seen through a camera that turns and zooms about the frame's centre.
struct View {
	Size size{ 192, 144 };
	unsigned int seed = 1;
	Point shift{};
	float degrees = 0;
	float zoom = 1;
	float shear = 0;
	float gain = 1;
	float bias = 0;

	Shape shape() const;
	Point centre() const { return { float(size.width - 1) / 2, float(size.height - 1) / 2 }; }
	// Where this view shows the point that the default view shows at @p.
	Point move(Point p) const { return centre() + shape() * (p - centre()) + shift; }
	// From the default view to this one.
	Homography homography() const;
	Image render() const;
};

// The scene of @seed drifting, turning and fading, so that features leave and others come.
std::vector<Image> drifting_clip(unsigned int seed, Size size, int frames);
// A sequence of the real footage, such as "mbt/cube". Empty if it is not installed.
std::vector<Image> footage(const std::string &sequence, size_t frames);

using Features = std::map<uint64_t, Point>; // by id
using Tracks = std::vector<Features>; // by frame

// A tracker on the calling thread.
class Session {
public:
	Session(const Settings &settings, Size size, lgpu_device device = LGPU_DEVICE_EMULATED);
	Session(const Settings &settings, Size size, const lgpu_domain *shared,
		const std::string &name);

	Features step(const Image &frame, const std::optional<Homography> &prediction = {},
		      Select select = Select::as_needed);
	Tracks play(const std::vector<Image> &frames,
		    const std::optional<Homography> &prediction = {});
	int gpu() const { return tracker.gpu(); }

private:
	Task task;
	Tracker tracker;
};

// Runs twenty different trackers at once on @platform, and then each alone on a plain device of its
// kind. Expects the same tracks, and that every GPU was used and most trackers migrated.
void expect_twenty_trackers_to_agree(const lgpu_domain_params &platform, Size size, int features,
				     int frames);

// A folder that lasts for one test.
class Scratch {
public:
	Scratch();
	~Scratch();
	Scratch(const Scratch &) = delete;
	Scratch &operator=(const Scratch &) = delete;

	std::string operator/(const std::string &name) const { return root / name; }
	// Makes the folders above it. Returns its path.
	std::string write(const std::string &name, const std::string &bytes) const;
	std::string write_frames(const std::string &folder, const std::vector<Image> &frames) const;
	std::string read(const std::string &name) const;

private:
	std::filesystem::path root;
};

std::string to_pgm(const Image &image);

// For a function that should throw BadInput with all of @parts in its message.
template <class... Parts>
auto is_refused_with(const Parts &...parts)
{
	return testing::ThrowsMessage<BadInput>(testing::AllOf(testing::HasSubstr(parts)...));
}

} // namespace rtgpu::klt
