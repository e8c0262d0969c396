// SPDX-License-Identifier: MIT
#include "io/track_log.h"

#include <charconv>

namespace rtgpu::klt {

TrackLog::TrackLog(size_t frames, int features) : all(frames * features), ends(frames + 1) {}

void TrackLog::record(std::span<const Point> points, std::span<const uint64_t> ids)
{
	if (recorded + 1 == ends.size())
		return;
	size_t end = ends[recorded];
	for (size_t slot = 0; slot < points.size(); slot++) {
		if (is_live(points[slot])) {
			all[end++] = { ids[slot], points[slot] };
			id_count = std::max(id_count, ids[slot] + 1);
		}
	}
	ends[++recorded] = end;
}

std::span<const TrackLog::Sighting> TrackLog::frame(size_t index) const
{
	return { all.data() + ends[index], all.data() + ends[index + 1] };
}

void TrackLog::sort()
{
	for (size_t i = 0; i < recorded; i++)
		std::ranges::sort(all.data() + ends[i], all.data() + ends[i + 1], {},
				  &Sighting::id);
}

void TrackLog::write_csv(FILE *file) const
{
	std::fputs("frame,id,x,y\n", file);
	for (size_t index = 0; index < recorded; index++) {
		for (const Sighting &sighting : frame(index)) {
			char line[128];
			char *end = line;
			const auto put = [&](char after, auto... value) {
				end = std::to_chars(end, std::end(line) - 1, value...).ptr;
				*end++ = after;
			};
			put(',', index);
			put(',', sighting.id);
			put(',', sighting.point.x, std::chars_format::fixed, 3);
			put('\n', sighting.point.y, std::chars_format::fixed, 3);
			std::fwrite(line, end - line, 1, file);
		}
	}
}

} // namespace rtgpu::klt
