// SPDX-License-Identifier: MIT
#include "io/overlay.h"

#include "common/error.h"
#include "common/stb.h"

#include <array>

namespace rtgpu::klt {
namespace {

using Colour = std::array<float, 3>;

constexpr Colour dark{ 10, 10, 10 };
// A trail runs from the first to the last. They differ in lightness too, for any eye.
constexpr Colour old_trail{ 40, 130, 255 };
constexpr Colour new_trail{ 90, 255, 225 };
constexpr Colour marker{ 255, 215, 0 };
constexpr size_t trail_frames = 100;

class Canvas {
public:
	Canvas(const uint8_t *grey, Size frame) : size(frame), rgb(3 * frame.area())
	{
		for (size_t i = 0; i < rgb.size(); i++)
			rgb[i] = grey[i / 3] * 3 / 4;
	}

	// With round ends and soft edges.
	void stroke(Point from, Point to, float radius, const Colour &colour)
	{
		const auto first = [&](float a, float b) {
			return std::max(0, int(std::min(a, b) - radius - 1));
		};
		const auto last = [&](float a, float b, int count) {
			return std::min(count - 1, int(std::max(a, b) + radius + 1));
		};
		const Point along = to - from;
		const float length2 = std::max(dot(along, along), 1e-6F);
		for (int y = first(from.y, to.y); y <= last(from.y, to.y, size.height); y++) {
			for (int x = first(from.x, to.x); x <= last(from.x, to.x, size.width);
			     x++) {
				const Point p = Point{ float(x), float(y) } - from;
				const Point gap =
					p - along * std::clamp(dot(p, along) / length2, 0.0F, 1.0F);
				const float cover = radius + 0.5F - std::sqrt(dot(gap, gap));
				blend(x, y, colour, std::clamp(cover, 0.0F, 1.0F));
			}
		}
	}

	std::vector<uint8_t> to_png() const { return stb::encode_png(size, 3, rgb.data()); }

private:
	void blend(int x, int y, const Colour &colour, float cover)
	{
		uint8_t *pixel = &rgb[3 * (size_t(y) * size.width + x)];
		for (int i = 0; i < 3; i++)
			pixel[i] =
				uint8_t(std::lround(std::lerp(float(pixel[i]), colour[i], cover)));
	}

	Size size;
	std::vector<uint8_t> rgb;
};

// Newest first.
std::vector<Point> trail_of(const TrackLog &log, uint64_t id)
{
	std::vector<Point> trail;
	for (size_t index = log.frames(); index-- > 0 && trail.size() <= trail_frames;) {
		const auto frame = log.frame(index);
		const auto found = std::ranges::lower_bound(frame, id, {}, &TrackLog::Sighting::id);
		if (found == frame.end() || found->id != id)
			break;
		trail.push_back(found->point);
	}
	return trail;
}

} // namespace

std::vector<uint8_t> draw_overlay(const TrackLog &log, const uint8_t *background, Size size)
{
	Canvas canvas(background, size);
	const float pen = std::max(1.0F, float(std::max(size.width, size.height)) / 960);
	if (log.frames() > 0) {
		const auto live = log.frame(log.frames() - 1);
		const auto longest = float(std::min(log.frames(), trail_frames));
		for (const TrackLog::Sighting &feature : live) {
			const std::vector<Point> trail = trail_of(log, feature.id);
			for (size_t age = trail.size() - 1; age > 0; age--) {
				Colour colour;
				for (int i = 0; i < 3; i++)
					colour[i] = std::lerp(new_trail[i], old_trail[i],
							      float(age) / longest);
				canvas.stroke(trail[age], trail[age - 1], 0.4F * pen, colour);
			}
		}
		for (const TrackLog::Sighting &feature : live) {
			canvas.stroke(feature.point, feature.point, 2.6F * pen, dark);
			canvas.stroke(feature.point, feature.point, 1.8F * pen, marker);
		}
	}
	std::vector<uint8_t> png = canvas.to_png();
	if (png.empty())
		throw Failure("there is not enough memory to draw the overlay");
	return png;
}

} // namespace rtgpu::klt
