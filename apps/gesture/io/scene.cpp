// SPDX-License-Identifier: MIT
#include "io/scene.h"

#include "common/error.h"
#include "common/file.h"

#include <cmath>
#include <filesystem>

#include <endian.h>

namespace rtgpu::gesture {
namespace {

Vector operator+(Vector a, Vector b)
{
	return { a.x + b.x, a.y + b.y, a.z + b.z };
}

Vector operator*(double k, Vector a)
{
	return { k * a.x, k * a.y, k * a.z };
}

Vector between(Vector a, Vector b, double share)
{
	return (1 - share) * a + share * b;
}

// SplitMix64's finaliser. Noise is a function of its place, so frames can be made in any order.
uint64_t scramble(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

class Script {
public:
	Script(Scene &into, uint32_t seed) : scene(into), state(uint64_t{ seed } << 32) {}

	void write()
	{
		constexpr double farewell_s = 1.2;
		const auto fits = [&] {
			return double(scene.palm.size()) + farewell_s * scene.calibration.fps + 3 <=
			       double(scene.frames);
		};

		move(away, 0.2);
		label(Event::enter, [&] { move(home, 0.6); });
		move(home, 0.2);
		if (!fits()) {
			scene.labels.clear();
			scene.palm.assign(scene.frames, away);
			return;
		}
		size_t kept;
		do {
			kept = scene.palm.size();
			perform(next_gesture());
		} while (fits());
		scene.palm.resize(kept);
		scene.labels.pop_back();
		at = scene.palm.back();
		label(Event::leave, [&] {
			move({ at.x, at.y, away.z }, 0.6);
			move(at, farewell_s - 0.6);
		});
		scene.palm.resize(scene.frames, at);
	}

private:
	static constexpr Vector home = { 0, 0, 780 }, away = { 0, -80, 1260 };

	double random(double least, double most)
	{
		return least + (most - least) * std::ldexp(double(scramble(++state) >> 11), -53);
	}

	Event next_gesture()
	{
		if (deck.empty())
			for (int i = int(Event::swipe_left); i <= int(Event::hover); i++)
				deck.push_back(Event(i));
		std::swap(deck[size_t(random(0, double(deck.size())))], deck.back());
		const Event drawn = deck.back();
		deck.pop_back();
		return drawn;
	}

	// With a tremor, and at an even speed unless it @eases in and out.
	void move(Vector to, double time_s, bool eases = true)
	{
		const int steps = std::max(1, int(std::lround(time_s * scene.calibration.fps)));

		for (int step = 1; step <= steps; step++) {
			const double t = double(step) / steps;

			scene.palm.push_back(between(at, to, eases ? t * t * (3 - 2 * t) : t) +
					     Vector{ random(-2, 2), random(-2, 2), random(-2, 2) });
		}
		at = to;
	}

	// Too slow to be a gesture.
	void drift(Vector to)
	{
		move(to, std::hypot(to.x - at.x, to.y - at.y, to.z - at.z) / random(200, 260),
		     false);
	}

	template <typename Act>
	void label(Event event, Act act)
	{
		const uint64_t first = scene.palm.size();

		act();
		scene.labels.push_back({ first, scene.palm.size() - 1, event });
	}

	void perform(Event event)
	{
		const double x = (event == Event::swipe_right) - (event == Event::swipe_left);
		const double y = (event == Event::swipe_up) - (event == Event::swipe_down);
		const Vector slant = { random(-25, 25), random(-25, 25), random(-15, 15) };
		const Vector stroke = random(270, 330) * Vector{ x, y, 0 } + slant;
		const Vector start = home + -0.5 * stroke;
		const auto is_close = [&](Vector v) {
			return std::hypot(v.x - at.x, v.y - at.y) < 90;
		};

		// Pauses in one place would add up to a hover.
		if (is_close(start))
			drift(start + Vector{ at.x > 0 ? -110.0 : 110.0, 0, 0 });
		drift(start);
		move(start, 0.2);
		label(event, [&] {
			if (event == Event::hover) {
				move(start, random(1.2, 1.5));
			} else if (event == Event::push) {
				move(start + slant + Vector{ 0, 0, -random(150, 190) }, 0.3);
				move(start, 0.4);
			} else {
				move(start + stroke, random(0.3, 0.45));
			}
		});
		move(at, 0.2);
	}

	Scene &scene;
	uint64_t state;
	Vector at = away;
	std::vector<Event> deck;
};

// Draws balls into a camera's view, in millimetres.
struct Canvas {
	const Camera &camera;
	Size size;
	Depth *pixels;

	void wall(double z_mm) const
	{
		const auto &[fx, fy, cx, cy] = camera.intrinsics;
		const double *r = camera.rotation + 6;

		for (int v = 0; v < size.height; v++)
			for (int u = 0; u < size.width; u++)
				pixels[v * size.width + u] =
					Depth((z_mm - camera.position_mm[2]) /
					      (r[0] * (u - cx) / fx + r[1] * (v - cy) / fy + r[2]));
	}

	void ball(Vector centre, double radius) const
	{
		const auto &[fx, fy, cx, cy] = camera.intrinsics;
		const double *r = camera.rotation, *from = camera.position_mm;
		const Vector rig = { -centre.x - from[0], -centre.y - from[1], centre.z - from[2] };
		const Vector c = rig.x * Vector{ r[0], r[1], r[2] } +
				 rig.y * Vector{ r[3], r[4], r[5] } +
				 rig.z * Vector{ r[6], r[7], r[8] };
		const double outside = c.x * c.x + c.y * c.y + c.z * c.z - radius * radius;
		const int span = int(1.4 * fx * radius / (c.z - radius)) + 2;
		const int u0 = int(cx + fx * c.x / c.z), v0 = int(cy + fy * c.y / c.z);

		for (int v = std::max(v0 - span, 0); v < std::min(v0 + span, size.height); v++) {
			for (int u = std::max(u0 - span, 0); u < std::min(u0 + span, size.width);
			     u++) {
				const double x = (u - cx) / fx, y = (v - cy) / fy;
				const double a = x * x + y * y + 1, b = x * c.x + y * c.y + c.z;
				Depth &pixel = pixels[v * size.width + u];

				if (b * b > a * outside)
					pixel = std::min(
						pixel,
						Depth((b - std::sqrt(b * b - a * outside)) / a));
			}
		}
	}

	void limb(Vector from, Vector to, double radius, int balls) const
	{
		for (int i = 0; i < balls; i++)
			ball(between(from, to, i / (balls - 1.0)), radius);
	}

	void hand(Vector palm) const
	{
		for (const double x : { -30, -10, 10, 30 }) {
			const double tip_y = 118 - std::abs(x) / 2;

			limb(palm + Vector{ x * 0.9, -35, 12 }, palm + Vector{ x, 30, 6 }, 17, 5);
			limb(palm + Vector{ x * 1.1, 48, 0 }, palm + Vector{ x * 1.5, tip_y, -14 },
			     9, 8);
		}
		limb(palm + Vector{ -38, -22, 6 }, palm + Vector{ -82, 26, -8 }, 11, 7);
		limb(palm + Vector{ 0, -62, 30 }, palm + Vector{ 30, -190, 230 }, 30, 10);
	}
};

// What a depth camera adds: noise that grows with the square of the distance, readings between the
// two sides of an edge, single holes and patches of them, and speckles at any depth.
void spoil(Size size, Depth *pixels, uint64_t seed)
{
	const int patch = std::max(size.width / 100, 1);

	for (int v = 0; v < size.height; v++) {
		Depth *row = pixels + v * size.width;

		for (int u = 0; u < size.width; u++) {
			const uint64_t dice = scramble(seed + (uint64_t(v) << 12) + u);
			const auto die = [&](int i) { return int(dice >> 8 * i & 255); };
			const int fate = int(dice >> 54); // of 1,024
			const int step = row[std::min(u + 1, size.width - 1)] - row[u];
			int z = row[u];

			if (std::abs(step) > 60 && fate < 512)
				z += step * die(3) / 256;
			// The sum of three dice has a standard deviation of 128.
			z += (die(0) + die(1) + die(2) - 382) * (1500 + z * z / 400) / 128'000;
			if (fate >= 1022)
				z = 350 + (z - 350) * die(4) / 256;
			row[u] = fate >= 1000 && fate < 1022 ? 0 : z;
		}
		for (int u = 0; u < size.width; u += patch)
			if (scramble(~seed + (uint64_t(v / patch) << 12) + u) % 64 == 0)
				std::fill(row + u, row + std::min(u + patch, size.width), 0);
	}
}

// 30 cm apart, and turned in by 8 degrees.
Calibration make_rig(Size size, double fps)
{
	Calibration rig(size);

	rig.fps = fps;
	for (int i = 0; i < camera_count; i++) {
		const double side = i ? 1 : -1, sine = -side * 0.139173, cosine = 0.990268;
		const double *lens = rig.cameras[i].intrinsics;

		rig.cameras[i] = { { lens[0], lens[1], lens[2], lens[3] },
				   { 150 * side, 0, 0 },
				   { cosine, 0, sine, 0, 1, 0, -sine, 0, cosine } };
	}
	return rig;
}

void save_frame(const std::string &path, Size size, std::vector<Depth> &pixels)
{
	for (Depth &pixel : pixels)
		pixel = htobe16(pixel);
	Output(path).write([&](FILE *file) {
		std::fprintf(file, "P5\n%d %d\n65535\n", size.width, size.height);
		std::fwrite(pixels.data(), sizeof(Depth), pixels.size(), file);
	});
}

void save_all(const Scene &scene, const std::string &folder, const std::atomic<bool> &stop)
{
	std::vector<Depth> pixels(scene.calibration.frame.area());

	for (int camera = 0; camera < camera_count; camera++) {
		const std::string stream = folder + "/camera" + std::to_string(camera);

		std::filesystem::create_directory(stream);
		for (uint64_t frame = 0; frame < scene.frames; frame++) {
			char name[32];

			if (stop)
				throw Failure(folder + ": stopped, so no frames are kept");
			std::snprintf(name, sizeof(name), "/%06ju.pgm", uintmax_t(frame));
			scene.read(camera, frame, pixels.data());
			save_frame(stream + name, scene.calibration.frame, pixels);
		}
	}
	Output(folder + "/calibration.toml").write([&](FILE *file) {
		std::fputs(scene.calibration.text().c_str(), file);
	});
	Output(folder + "/labels.csv").write([&](FILE *file) {
		std::fputs("first_frame,last_frame,event\n", file);
		for (const Label &label : scene.labels)
			std::fprintf(file, "%ju,%ju,%s\n", uintmax_t(label.first_frame),
				     uintmax_t(label.last_frame), name_of(label.event));
	});
}

} // namespace

Scene::Scene(Size size, double fps, uint64_t length, uint32_t seed)
	: Cameras(make_rig(size, fps), length), noise_seed(seed)
{
	Script(*this, seed).write();
	for (int i = 0; i < camera_count; i++) {
		backdrops[i].resize(size.area());
		const Canvas canvas = { calibration.cameras[i], size, backdrops[i].data() };

		canvas.wall(2000);
		canvas.ball({ -120, 250, 1560 }, 100);
		canvas.limb({ -120, -60, 1620 }, { -120, -700, 1620 }, 210, 12);
	}
}

void Scene::read(int camera, uint64_t frame, Depth *to) const
{
	std::copy(backdrops[camera].begin(), backdrops[camera].end(), to);
	Canvas{ calibration.cameras[camera], calibration.frame, to }.hand(palm[frame]);
	spoil(calibration.frame, to,
	      scramble((uint64_t{ noise_seed } << 32) + frame * camera_count + camera + 1));
}

void Scene::save(const std::string &folder, const std::atomic<bool> &stop) const
{
	namespace fs = std::filesystem;
	std::error_code error;
	const bool is_new = fs::create_directories(folder, error);

	if (error || !fs::is_empty(folder, error))
		throw BadInput(folder + ": " + (error ? error.message() : "has files in it") +
			       "; name a new or empty folder");
	try {
		save_all(*this, folder, stop);
	} catch (...) {
		for (const char *part : { "/camera0", "/camera1", "/calibration.toml" })
			fs::remove_all(folder + part, error);
		if (is_new)
			fs::remove(folder, error);
		throw;
	}
}

} // namespace rtgpu::gesture
