// SPDX-License-Identifier: MIT
#include "gyro.h"

#include "common/error.h"
#include "common/text.h"
#include "io/table.h"

#include <numbers>

namespace rtgpu::klt {
namespace {

using Matrix = Gyro::Matrix;
using Vector = std::array<double, 3>;
using Rows = std::vector<Table::Row>;

enum Kind { rates, rotations };
constexpr double degrees = 180 / std::numbers::pi;
constexpr Unit of_time[] = { { "s", 1 },	 { "sec", 1 },	     { "ms", 1e3 }, { "us", 1e6 },
			     { "\u00b5s", 1e6 }, { "\u03bcs", 1e6 }, { "ns", 1e9 } };
constexpr Unit of_rate[] = { { "rad/s", 1 }, { "deg/s", degrees }, { "\u00b0/s", degrees } };
constexpr Unit of_angle[] = { { "rad", 1 }, { "deg", degrees }, { "\u00b0", degrees } };
constexpr Columns kinds[] = {
	{ { { "time", of_time }, { "wx", of_rate }, { "wy", of_rate }, { "wz", of_rate } } },
	{ { { "frame", {} }, { "rx", of_angle }, { "ry", of_angle }, { "rz", of_angle } } },
};

constexpr Matrix identity{ { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } } };

// Limits that only a wrong unit exceeds. Gyros end at 2,000 degrees a second.
constexpr double max_rate_rad_per_s = 40;
constexpr double max_turn_rad = std::numbers::pi / 2;
constexpr double max_gap_s = 0.5;
constexpr double max_gap_frames = 2;

Matrix multiply(const Matrix &a, const Matrix &b)
{
	Matrix product{};
	for (int i = 0; i < 3; i++)
		for (int j = 0; j < 3; j++)
			for (int k = 0; k < 3; k++)
				product[i][j] += a[i][k] * b[k][j];
	return product;
}

Matrix transpose(Matrix m)
{
	for (int i = 0; i < 3; i++)
		for (int j = 0; j < i; j++)
			std::swap(m[i][j], m[j][i]);
	return m;
}

double length(const Vector &v)
{
	return std::hypot(v[0], v[1], v[2]);
}

// Rodrigues' formula.
Matrix rotation_by(const Vector &v)
{
	const double angle = length(v);
	if (angle == 0)
		return identity;
	const double x = v[0] / angle, y = v[1] / angle, z = v[2] / angle;
	const Matrix cross{ { { 0, -z, y }, { z, 0, -x }, { -y, x, 0 } } };
	const Matrix square = multiply(cross, cross);
	Matrix rotation = identity;
	for (int i = 0; i < 3; i++)
		for (int j = 0; j < 3; j++)
			rotation[i][j] += std::sin(angle) * cross[i][j] +
					  (1 - std::cos(angle)) * square[i][j];
	return rotation;
}

Vector vector_of(const Table::Row &row)
{
	return { row.values[1], row.values[2], row.values[3] };
}

BadInput bad_row(const GyroOptions &options, const Table::Row &row, const std::string &problem)
{
	return BadInput(options.path + ":" + std::to_string(row.line) + ": " + problem);
}

std::vector<Matrix> turns_from_rotations(const GyroOptions &options, const Rows &rows,
					 size_t frames)
{
	if (options.frames_per_s || options.start_s)
		throw BadInput(
			options.path +
			": gives rotations by frame, which need no times; leave out --fps and --gyro-start");
	std::vector<Matrix> turns;
	for (const Table::Row &row : rows) {
		if (&row == &rows[0] && row.values[0] == 0) {
			if (length(vector_of(row)) != 0)
				throw bad_row(
					options, row,
					"frame 0 has a rotation; give each row the frame that its rotation leads to, counting frames from 0");
			continue;
		}
		if (row.values[0] != double(turns.size() + 1))
			throw bad_row(options, row,
				      "frame " + format_number(row.values[0]) + " comes where " +
					      std::to_string(turns.size() + 1) +
					      " is due; give a row for every frame, in order");
		if (length(vector_of(row)) > max_turn_rad)
			throw bad_row(
				options, row,
				"the camera turns by more than a right angle; give radians, since the previous frame");
		turns.push_back(rotation_by(vector_of(row)));
	}
	if (turns.size() + 1 < frames)
		throw BadInput(options.path + ": ends at frame " + std::to_string(turns.size()) +
			       " of " + std::to_string(frames - 1) +
			       "; add the rest, or give --frames " +
			       std::to_string(turns.size() + 1));
	return turns;
}

void check_rates(const GyroOptions &options, const Rows &rows, double frame_s)
{
	for (size_t i = 0; i < rows.size(); i++) {
		if (length(vector_of(rows[i])) > max_rate_rad_per_s)
			throw bad_row(
				options, rows[i],
				"the rate is beyond what a gyro measures; give radians per second");
		if (i == 0)
			continue;
		const double gap_s = rows[i].values[0] - rows[i - 1].values[0];
		if (gap_s < 0)
			throw bad_row(options, rows[i],
				      "time goes backwards; sort the rows by time");
		if (gap_s > std::max(max_gap_s, max_gap_frames * frame_s))
			throw bad_row(
				options, rows[i],
				"this comes " + format_number(gap_s) +
					" s after the row before; give times in seconds, without gaps");
	}
}

// The rate changes linearly from row to row, and holds before the first and after the last.
Matrix integrate(const Rows &rows, double from_s, double to_s)
{
	const auto time_of = [](const Table::Row &row) { return row.values[0]; };
	Matrix turn = identity;
	while (from_s < to_s) {
		const auto after = std::ranges::upper_bound(rows, from_s, {}, time_of);
		const Table::Row &a = after == rows.begin() ? *after : after[-1];
		const Table::Row &b = after == rows.end() ? a : *after;
		const double end_s = after == rows.end() ? to_s : std::min(to_s, time_of(b));
		const double middle_s = from_s + (end_s - from_s) / 2;
		const double share =
			&a == &b ? 0 : (middle_s - time_of(a)) / (time_of(b) - time_of(a));
		Vector angle;
		for (int i = 0; i < 3; i++)
			angle[i] = std::lerp(a.values[i + 1], b.values[i + 1], share) *
				   (end_s - from_s);
		turn = multiply(turn, rotation_by(angle));
		from_s = end_s;
	}
	return turn;
}

std::vector<Matrix> turns_from_rates(const GyroOptions &options, const Rows &rows, size_t frames)
{
	if (!options.frames_per_s)
		throw BadInput(
			options.path +
			": gives rates by time, so the frames need times too; add --fps, such as --fps 30");
	const double frame_s = 1 / *options.frames_per_s;
	check_rates(options, rows, frame_s);

	const double first_s = rows.front().values[0];
	const double last_s = rows.back().values[0];
	const double start_s = options.start_s.value_or(first_s);
	const auto time_of = [&](size_t frame) { return start_s + double(frame) * frame_s; };
	const double slack_s = 1.001 * frame_s;
	if (start_s < first_s - slack_s || time_of(frames - 1) > last_s + slack_s)
		throw BadInput(options.path + ": covers " + format_number(first_s) + " to " +
			       format_number(last_s) + " s, but the frames run from " +
			       format_number(start_s) + " to " +
			       format_number(time_of(frames - 1)) +
			       " s; check --fps and --gyro-start, or give --frames");

	std::vector<Matrix> turns;
	for (size_t frame = 1; frame < frames; frame++)
		turns.push_back(integrate(rows, time_of(frame - 1), time_of(frame)));
	return turns;
}

} // namespace

Gyro::Gyro(const GyroOptions &options, size_t frames)
{
	if (!options.intrinsics)
		throw BadInput(
			options.path +
			": a rotation moves pixels only as the lens has it; add --intrinsics FX,FY,CX,CY");
	camera = *options.intrinsics;
	const Table table = read_table(options.path, kinds);
	turns = table.kind == rates ? turns_from_rates(options, table.rows, frames) :
				      turns_from_rotations(options, table.rows, frames);
}

Homography Gyro::predict(size_t from, size_t to) const
{
	const auto [fx, fy, cx, cy] = camera;
	const Matrix project{ { { fx, 0, cx }, { 0, fy, cy }, { 0, 0, 1 } } };
	const Matrix unproject{ { { 1 / fx, 0, -cx / fx }, { 0, 1 / fy, -cy / fy }, { 0, 0, 1 } } };
	// The scene turns against the camera.
	const Matrix scene = to > from ? transpose(turns[from]) : turns[to];
	const Matrix m = multiply(project, multiply(scene, unproject));

	Homography homography{};
	for (int i = 0; i < 3; i++)
		for (int j = 0; j < 3; j++)
			homography.h[i][j] = float(m[i][j]);
	return homography;
}

} // namespace rtgpu::klt
