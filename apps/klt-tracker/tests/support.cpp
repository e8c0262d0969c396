// SPDX-License-Identifier: MIT
#include "tests/support.h"

#include "io/source.h"

#include <barrier>
#include <fstream>
#include <numbers>
#include <set>
#include <thread>

namespace rtgpu::klt {
namespace {

float lattice(unsigned int seed, int x, int y)
{
	uint32_t hash = seed * 0x9e3779b9U + uint32_t(x) * 0x85ebca6bU + uint32_t(y) * 0xc2b2ae35U;
	hash = (hash ^ hash >> 15) * 0x2c1b3c6dU;
	hash = (hash ^ hash >> 12) * 0x297a2d39U;
	return float(hash >> 16) / 32768 - 1;
}

// Smooth, and between -1 and 1.
float noise(unsigned int seed, Point p)
{
	const int x = int(std::floor(p.x));
	const int y = int(std::floor(p.y));
	const auto blend = [](float a, float b, float t) {
		return a + (b - a) * t * t * (3 - 2 * t);
	};
	const auto row = [&](int at) {
		return blend(lattice(seed, x, at), lattice(seed, x + 1, at), p.x - float(x));
	};
	return blend(row(y), row(y + 1), p.y - float(y));
}

struct Stream {
	Settings settings;
	std::vector<Image> frames;
	Tracks tracks;
	std::vector<int> gpus;
};

// The barrier makes all trackers ask for a token at once, so that some must take another GPU.
void play_in_step(Stream &stream, const lgpu_domain *domain, size_t index, std::barrier<> &barrier)
{
	try {
		Session session(stream.settings, stream.frames[0].size, domain,
				"camera-" + std::to_string(index));
		for (const Image &frame : stream.frames) {
			barrier.arrive_and_wait();
			stream.tracks.push_back(session.step(frame));
			stream.gpus.push_back(session.gpu());
		}
	} catch (const std::exception &error) {
		ADD_FAILURE() << error.what();
	}
	barrier.arrive_and_drop();
}

} // namespace

std::ostream &operator<<(std::ostream &out, Point p)
{
	return out << std::setprecision(9) << '(' << p.x << ", " << p.y << ')';
}

float distance(Point p, Point q)
{
	return std::sqrt(dot(p - q, p - q));
}

Shape View::shape() const
{
	const float angle = degrees * std::numbers::pi_v<float> / 180;
	const float c = zoom * std::cos(angle);
	const float s = zoom * std::sin(angle);
	return Shape{ c, -s, s, c } * Shape{ 1, shear, 0, 1 };
}

Homography View::homography() const
{
	const Shape m = shape();
	const Point t = move({});
	return { { { m.xx, m.xy, t.x }, { m.yx, m.yy, t.y }, { 0, 0, 1 } } };
}

Image View::render() const
{
	const Shape back = inverse(shape());
	Image image{ size, {} };
	for (int y = 0; y < size.height; y++) {
		for (int x = 0; x < size.width; x++) {
			const Point p = back * (Point{ float(x), float(y) } - centre() - shift);
			const float grey = 125 + 45 * noise(seed, p * (1 / 4.3F)) +
					   45 * noise(~seed, p * (1 / 19.0F));
			image.pixels.push_back(
				std::lround(std::clamp(grey * gain + bias, 0.0F, 255.0F)));
		}
	}
	return image;
}

std::vector<Image> drifting_clip(unsigned int seed, Size size, int frames)
{
	std::vector<Image> clip(frames);
	for (int i = 0; i < frames; i++) {
		const auto t = float(i);
		clip[i] = View{ .size = size,
				.seed = seed,
				.shift = Point{ 3.1F, float(seed % 5) - 2.2F } * t,
				.degrees = 0.7F * t,
				.gain = 1 - 0.01F * t }
				  .render();
	}
	return clip;
}

std::vector<Image> footage(const std::string &sequence, size_t frames)
{
	const char *chosen = std::getenv("RTGPU_FOOTAGE");
	const std::filesystem::path root =
		chosen && *chosen ? chosen : "/usr/share/visp-images-data/ViSP-images";
	std::vector<Image> clip;
	if (std::filesystem::is_directory(root / sequence)) {
		const std::unique_ptr<Source> source = open_source(root / sequence, frames);
		while (std::optional<Image> image = source->next())
			clip.push_back(std::move(*image));
	}
	return clip;
}

Session::Session(const Settings &settings, Size size, lgpu_device device)
	: task(device), tracker(task, settings, size)
{
}

Session::Session(const Settings &settings, Size size, const lgpu_domain *shared,
		 const std::string &name)
	: task(shared, name), tracker(task, settings, size)
{
}

Features Session::step(const Image &frame, const std::optional<Homography> &prediction,
		       Select select)
{
	EXPECT_TRUE(task.next_job());
	tracker.step(frame.pixels.data(), prediction, select);
	Features features;
	for (size_t slot = 0; slot < tracker.points().size(); slot++)
		if (is_live(tracker.points()[slot]))
			features[tracker.ids()[slot]] = tracker.points()[slot];
	EXPECT_EQ(features.size(), size_t(tracker.live_features()));
	return features;
}

Tracks Session::play(const std::vector<Image> &frames, const std::optional<Homography> &prediction)
{
	Tracks tracks;
	for (const Image &frame : frames)
		tracks.push_back(step(frame, prediction));
	return tracks;
}

void expect_twenty_trackers_to_agree(const lgpu_domain_params &platform, Size size, int features,
				     int frames)
{
	std::vector<Stream> streams(20);
	for (unsigned int i = 0; i < streams.size(); i++) {
		streams[i].settings = { .model = i % 2 ? Model::affine : Model::translation,
					.features = features + int(i),
					.window = i % 3 ? 21 : 15,
					.refill = 1 };
		streams[i].frames = drifting_clip(i, size, frames);
	}
	{
		const Domain domain = make_private_domain(platform);
		std::barrier barrier(ssize(streams));
		std::vector<std::jthread> threads(streams.size());
		for (size_t i = 0; i < streams.size(); i++)
			threads[i] = std::jthread(play_in_step, std::ref(streams[i]), domain.get(),
						  i, std::ref(barrier));
	}

	const Domain quiet = make_private_domain({ .device = platform.device });
	std::set<int> used_gpus;
	int migrants[2] = {};
	for (const Stream &stream : streams) {
		const Tracks alone =
			Session(stream.settings, size, quiet.get(), "alone").play(stream.frames);
		ASSERT_EQ(stream.tracks, alone) << "camera-" << &stream - streams.data();
		ASSERT_GT(alone.back().size(), size_t(features / 2));
		EXPECT_GT(alone.back().rbegin()->first, alone[0].rbegin()->first)
			<< "none was replaced";
		EXPECT_TRUE(alone[0].contains(alone.back().begin()->first)) << "none survived";
		const std::set<int> gpus(stream.gpus.begin(), stream.gpus.end());
		migrants[int(stream.settings.model)] += gpus.size() > 1;
		used_gpus.insert(gpus.begin(), gpus.end());
	}
	EXPECT_EQ(used_gpus.size(), 4U);
	EXPECT_THAT(migrants, testing::Each(testing::Ge(3)));
}

Scratch::Scratch()
{
	std::string name = testing::TempDir() + "klt-XXXXXX";
	if (!mkdtemp(name.data()))
		throw Failure("cannot make " + name);
	root = name;
}

Scratch::~Scratch()
{
	std::error_code ignored;
	std::filesystem::remove_all(root, ignored);
}

std::string Scratch::write(const std::string &name, const std::string &bytes) const
{
	std::filesystem::create_directories((root / name).parent_path());
	std::ofstream(root / name, std::ios::binary) << bytes;
	return root / name;
}

std::string Scratch::write_frames(const std::string &folder, const std::vector<Image> &frames) const
{
	for (size_t i = 0; i < frames.size(); i++)
		write(folder + "/" + std::to_string(i) + ".pgm", to_pgm(frames[i]));
	return root / folder;
}

std::string Scratch::read(const std::string &name) const
{
	std::ostringstream bytes;
	bytes << std::ifstream(root / name, std::ios::binary).rdbuf();
	return bytes.str();
}

std::string to_pgm(const Image &image)
{
	return "P5\n" + std::to_string(image.size.width) + " " + std::to_string(image.size.height) +
	       "\n255\n" + std::string(image.pixels.begin(), image.pixels.end());
}

} // namespace rtgpu::klt
