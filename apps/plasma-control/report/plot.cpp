// SPDX-License-Identifier: MIT
#include "report/plot.h"

#include "report/table.h"

#include <algorithm>

namespace rtgpu::plasma {
namespace {

constexpr int width = 720, height = 360;
constexpr int left = 70, right = width - 110, top = 44, bottom = height - 48, line_height = 15;
constexpr size_t most_points = 400;
constexpr double ms_per_cycle = sample_period_s * 1e3;
constexpr const char *colours[] = {
	"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
};
constexpr const char *colour_without_feedback = "#666";

// From 0 to @end, between two places in the picture.
struct Axis {
	double end;
	int from, to;

	double place(double value) const { return from + (to - from) * value / end; }

	// Round values, seven at most.
	std::vector<double> ticks() const
	{
		const double decade = std::pow(10, std::floor(std::log10(end / 6)));
		double step = 10 * decade;
		std::vector<double> values;

		for (const int factor : { 5, 2 })
			if (6 * factor * decade >= end)
				step = factor * decade;
		for (int i = 0; i * step <= end * 1.001; i++)
			values.push_back(i * step);
		return values;
	}
};

struct Curve {
	const FiredShot *fired;
	const char *colour;
	double settled;
};

// From the lowest up.
std::vector<Curve> choose_curves(std::span<const FiredShot> shots)
{
	std::vector<Curve> curves;
	size_t coloured = 0;

	for (const FiredShot &fired : shots)
		if (fired.shot.scheme == shots[0].shot.scheme)
			curves.push_back({ &fired,
					   fired.shot.setting.gain > 0 ?
						   colours[coloured++ % std::size(colours)] :
						   colour_without_feedback,
					   settled_amplitude(fired.cycles) });
	std::ranges::sort(curves, {}, &Curve::settled);
	return curves;
}

double peak_of(const std::vector<Curve> &curves)
{
	double peak = 1;

	for (const Curve &curve : curves)
		for (const Cycle &cycle : curve.fired->cycles)
			peak = std::max(peak, cycle.total_amplitude());
	return peak;
}

void draw_axes(FILE *file, const Axis &x, const Axis &y)
{
	for (const double tick : y.ticks())
		std::fprintf(
			file,
			"<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
			left, y.place(tick), right, left - 6, y.place(tick) + 4, tick);
	for (const double tick : x.ticks())
		std::fprintf(file, "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n",
			     x.place(tick), bottom + 18, tick);
	std::fprintf(file,
		     "<text x='%d' y='%d' text-anchor='middle'>the plasma's time (ms)</text>\n",
		     (left + right) / 2, height - 10);
	std::fprintf(
		file,
		"<text transform='translate(18 %d) rotate(-90)' text-anchor='middle'>amplitude of all modes (counts)</text>\n",
		(top + bottom) / 2);
}

void draw_curve(FILE *file, const Curve &curve, const Axis &x, const Axis &y, double label_y)
{
	const Cycles &cycles = curve.fired->cycles;
	const Setting &setting = curve.fired->shot.setting;
	const size_t points = std::min(cycles.size(), most_points);

	std::fprintf(file, "<polyline fill='none' stroke='%s' stroke-width='1.6' points='",
		     curve.colour);
	for (size_t point = 0; point < points; point++) {
		const size_t i = point * (cycles.size() - 1) / (points - 1);

		std::fprintf(file, "%.1f,%.1f ", x.place(double(i + 1) * ms_per_cycle),
			     y.place(cycles[i].total_amplitude()));
	}
	std::fprintf(file, "'/>\n<text x='%d' y='%.1f' fill='%s'>", right + 8, label_y + 4,
		     curve.colour);
	if (setting.gain > 0)
		std::fprintf(file, "phase %g&#176;</text>\n", setting.phase_degrees);
	else
		std::fputs("no feedback</text>\n", file);
}

} // namespace

void write_plot(FILE *file, std::span<const FiredShot> shots, const std::string &hardware)
{
	const std::vector<Curve> curves = choose_curves(shots);
	const Axis x = { shots[0].shot.cycles * ms_per_cycle, left, right };
	const Axis y = { 1.05 * peak_of(curves), bottom, top };
	double label_y = bottom + line_height;

	std::fprintf(
		file,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n"
		"<text x='%d' y='24' font-size='15'>A simulated plasma under feedback (device: %s)</text>\n",
		width, height, left, hardware.c_str());
	draw_axes(file, x, y);
	// Each label is beside its curve, but clear of the one below, and leaves room for those
	// above.
	for (size_t i = 0; i < curves.size(); i++) {
		const auto highest = double(top + (curves.size() - 1 - i) * line_height);

		label_y = std::min(label_y - line_height,
				   std::max(y.place(curves[i].settled), highest));
		draw_curve(file, curves[i], x, y, label_y);
	}
	std::fputs("</svg>\n", file);
}

} // namespace rtgpu::plasma
