// SPDX-License-Identifier: MIT
#include "core/calibration.h"

#include "common/frames.h"
#include "common/text.h"

#include <charconv>
#include <cmath>

namespace rtgpu::gesture {
namespace {

constexpr int least_cell_mm = 2, most_cell_mm = 20;
constexpr int format = 1;

struct Key {
	std::string name;
	double *values;
	size_t count;
	double least, most;
	int line = 0; // that has given it
};

// The ranges keep a Projection's products within 63 bits.
std::vector<Key> keys_of(Calibration &c)
{
	std::vector<Key> keys = {
		{ "depth_scale", &c.depth_scale, 1, least_depth_scale, most_depth_scale },
		{ "fps", &c.fps, 1, 1, most_fps },
		{ "area_mm", c.area_mm, 2, 400, 4000 },
		{ "reach_mm", c.reach_mm, 2, 0, 10'000 },
	};
	for (int i = 0; i < camera_count; i++) {
		const std::string table = "camera" + std::to_string(i);
		Camera &camera = c.cameras[i];

		keys.push_back({ table + ".intrinsics", camera.intrinsics, 4, 10, 10'000 });
		keys.push_back({ table + ".position_mm", camera.position_mm, 3, -10'000, 10'000 });
		keys.push_back({ table + ".rotation", camera.rotation, 9, -1, 1 });
	}
	return keys;
}

std::string_view unquoted(std::string_view text)
{
	text = trim(text);
	const bool is_quoted =
		text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
	return is_quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

// Without the quotes and spaces that TOML allows around its parts.
std::string dotted(std::string_view text)
{
	std::string name;
	for (const std::string_view part : split(text, '.'))
		name.append(unquoted(part)) += '.';
	name.pop_back();
	return name;
}

// Infinite unless it is one. TOML groups digits with underscores.
double to_number(std::string_view text)
{
	std::string digits(unquoted(text));
	std::erase(digits, '_');
	return parse_number(digits).value_or(INFINITY);
}

bool read_values(const Key &key, std::string_view text)
{
	const bool is_list = text.starts_with('[') && text.ends_with(']');
	std::vector<std::string_view> parts =
		split(is_list ? text.substr(1, text.size() - 2) : text, ',');
	if (is_list && trim(parts.back()).empty())
		parts.pop_back();
	if (parts.size() != key.count)
		return false;
	for (size_t i = 0; i < key.count; i++) {
		key.values[i] = to_number(parts[i]);
		if (key.values[i] < key.least || key.values[i] > key.most)
			return false;
	}
	return true;
}

void check_format(std::string_view text, const std::string &place)
{
	const double version = to_number(text);

	if (std::isfinite(version) && version > format)
		throw BadInput(place + "format " + format_number(version) +
			       " is of a later release; update gesture");
	if (version != format)
		throw BadInput(place + "format is " + quote(text) + "; give " +
			       std::to_string(format));
}

void set(std::vector<Key> &keys, const std::string &name, std::string_view text, int line,
	 const std::string &place)
{
	if (name == "format")
		return check_format(text, place);
	for (Key &key : keys) {
		if (key.name != name)
			continue;
		if (key.line)
			throw BadInput(place + name + " is on line " + std::to_string(key.line) +
				       " too; remove one");
		key.line = line;
		if (read_values(key, text))
			return;
		throw BadInput(place + name + " is " + quote(text) + "; give " +
			       (key.count == 1 ? "a number" :
						 "a list of " + std::to_string(key.count) +
							 " numbers between commas, each") +
			       " from " + format_number(key.least) + " to " +
			       format_number(key.most));
	}
	throw BadInput(
		place + "there is no key " + quote(name) +
		"; give depth_scale, fps, area_mm or reach_mm, or under [camera0] or [camera1] intrinsics, position_mm or rotation");
}

// Each row is the cross product of the two after it, and has a length of 1.
bool is_rotation(const double (&r)[9])
{
	const auto at = [&](int row, int column) { return r[row % 3 * 3 + column % 3]; };

	for (int i = 0; i < 3; i++) {
		if (std::abs(std::hypot(at(i, 0), at(i, 1), at(i, 2)) - 1) > 0.02)
			return false;
		for (int j = 0; j < 3; j++)
			if (std::abs(at(i + 1, j + 1) * at(i + 2, j + 2) -
				     at(i + 1, j + 2) * at(i + 2, j + 1) - at(i, j)) > 0.02)
				return false;
	}
	return true;
}

void check(const Calibration &c, const std::string &name)
{
	if (c.reach_mm[0] >= c.reach_mm[1])
		throw BadInput(name + ": reach_mm is empty; give the nearer end first");
	if (c.cell_mm() > most_cell_mm)
		throw BadInput(
			name + ": at the end of reach_mm a pixel is " +
			std::to_string(c.cell_mm()) +
			" mm wide, too coarse for a hand; give larger frames, their intrinsics, or a shorter reach");
	for (int i = 0; i < camera_count; i++) {
		const Camera &camera = c.cameras[i];
		const std::string table = name + ": camera" + std::to_string(i);

		if (camera.intrinsics[2] >= c.frame.width || camera.intrinsics[3] >= c.frame.height)
			throw BadInput(table + ".intrinsics has its centre outside frames of " +
				       describe(c.frame) + "; give fx, fy, cx, cy for that size");
		if (!is_rotation(camera.rotation))
			throw BadInput(table +
				       ".rotation is not a rotation; give its matrix, row by row");
	}
}

int64_t fixed(double value)
{
	return std::llround(std::ldexp(value, Projection::fraction_bits));
}

} // namespace

// The lens of a Kinect, and the second camera 10 cm beside the first.
Calibration::Calibration(Size frame_size) : frame(frame_size)
{
	const double focal = frame.width * 525.0 / 640;

	for (int i = 0; i < camera_count; i++)
		cameras[i] = { { focal, focal, (frame.width - 1) / 2.0, (frame.height - 1) / 2.0 },
			       { 100.0 * i, 0, 0 },
			       { 1, 0, 0, 0, 1, 0, 0, 0, 1 } };
}

void Calibration::read(std::string_view text, const std::string &name)
{
	const std::vector<std::string_view> lines = split(text, '\n');
	std::vector<Key> keys = keys_of(*this);
	std::string table;
	size_t taken = 0;
	const auto next_line = [&] {
		const std::string_view line = lines[taken++];

		return trim(line.substr(0, line.find('#')));
	};

	while (taken < lines.size()) {
		const std::string_view line = next_line();
		const int number = int(taken);
		const std::string place = name + ", line " + std::to_string(number) + ": ";

		if (const size_t equals = line.find('='); equals != line.npos) {
			std::string value(trim(line.substr(equals + 1)));

			while (value.starts_with('[') && !value.ends_with(']') &&
			       taken < lines.size())
				value.append(" ").append(next_line());
			set(keys, table + dotted(line.substr(0, equals)), value, number, place);
		} else if (line.starts_with('[') && line.ends_with(']')) {
			table = dotted(line.substr(1, line.size() - 2)) + '.';
		} else if (!line.empty()) {
			throw BadInput(
				place + quote(line) +
				" is not understood; write KEY = VALUE, or [camera0] or [camera1]");
		}
	}
	check(*this, name);
}

std::string Calibration::text() const
{
	Calibration copy = *this;
	std::string lines = "format = " + std::to_string(format) + "\n";

	for (const Key &key : keys_of(copy)) {
		lines += key.name + (key.count > 1 ? " = [" : " = ");
		for (size_t i = 0; i < key.count; i++) {
			char digits[32];

			lines += i ? ", " : "";
			lines.append(digits,
				     std::to_chars(digits, std::end(digits), key.values[i]).ptr);
		}
		lines += key.count > 1 ? "]\n" : "\n";
	}
	return lines;
}

int Calibration::cell_mm() const
{
	double widest_mm = least_cell_mm;

	for (const Camera &camera : cameras)
		widest_mm = std::max(widest_mm, reach_mm[1] / std::min(camera.intrinsics[0],
								       camera.intrinsics[1]));
	return int(std::ceil(widest_mm));
}

Size Calibration::grid() const
{
	return { int(area_mm[0]) / cell_mm(), int(area_mm[1]) / cell_mm() };
}

Projection Calibration::projection(int index) const
{
	const Camera &camera = cameras[index];
	// @origin plus @scale times a point's place along that axis of the rig.
	const auto axis = [&](int i, double scale, double origin) -> Projection::Axis {
		const auto &[fx, fy, cx, cy] = camera.intrinsics;
		const double *r = camera.rotation + 3 * i;
		const double unit = scale * 1000 / depth_scale;

		return { fixed(unit * r[0] / fx), fixed(unit * r[1] / fy),
			 fixed(unit * (r[2] - r[0] * cx / fx - r[1] * cy / fy)),
			 fixed(origin + scale * camera.position_mm[i]) };
	};
	const Size cells = grid();

	// The user's right is the rig's left.
	return { axis(0, -1.0 / cell_mm(), cells.width / 2.0),
		 axis(1, 1.0 / cell_mm(), cells.height / 2.0), axis(2, 1, 0.5), frame, cells };
}

} // namespace rtgpu::gesture
