// SPDX-License-Identifier: MIT
// The control law and the plasma on the CPU, and the plant's check of what a kernel answers.
#include "device/kernel.h"
#include "plant/shot.h"
#include "tests/support.h"

#include <random>

namespace rtgpu::plasma {
namespace {

using Sensors = std::array<int16_t, sensor_count>;

Frame frame_of(const Sensors &sensors)
{
	Frame frame{};

	for (int i = 0; i < sensor_count; i++)
		frame.words[i / sensors_per_lane] |= sample_bits(sensors[i], i % sensors_per_lane);
	return frame;
}

int coil_of(const Frame &frame, int coil)
{
	return sample_of(frame.words[coil / coils_per_lane], coil % coils_per_lane);
}

Sensors sensors_of(int mode, Complex phasor)
{
	Sensors sensors;

	for (int i = 0; i < sensor_count; i++)
		sensors[i] = int16_t(
			std::lround((phasor * conj(pattern(modes[mode], i, sensor_count))).real()));
	return sensors;
}

// The formulas at the head of law.h in floating point, with none of that file's code.
class ExactLaw {
public:
	explicit ExactLaw(Setting setting)
		: shift(std::polar(setting.gain, setting.phase_degrees * full_turn / 360))
	{
	}

	void take(const Sensors &sensors)
	{
		for (int mode = 0; mode < mode_count; mode++) {
			const double turn = full_turn * modes[mode].rotation_hz * sample_period_s;
			Complex seen;

			for (int i = 0; i < sensor_count; i++)
				seen += 2.0 / sensor_count * sensors[i] *
					pattern(modes[mode], i, sensor_count);
			z[mode] = std::polar(filter_memory, turn) * z[mode] +
				  (1 - filter_memory) * seen;
		}
	}

	double coil(int index) const
	{
		double sum = 0;

		for (int mode = 0; mode < mode_count; mode++)
			sum += (shift * z[mode] * conj(pattern(modes[mode], index, coil_count)))
				       .real();
		return sum;
	}

private:
	Complex shift, z[mode_count];
};

TEST(PlasmaLaw, FollowsItsFormulasInFloatingPoint)
{
	for (const Setting setting : { Setting{ 1, 100 }, Setting{ 2.5, -45 } }) {
		const Law law = design_law(setting);
		ExactLaw exact(setting);
		Modes state{};
		std::minstd_rand random;
		double largest = 0;

		for (int cycle = 0; cycle < 200; cycle++) {
			Sensors sensors;

			std::ranges::generate(sensors, [&] { return int16_t(random()); });
			exact.take(sensors);
			const Frame output = respond(law, frame_of(sensors), state);
			for (int coil = 0; coil < coil_count; coil++) {
				ASSERT_NEAR(coil_of(output, coil), exact.coil(coil),
					    8 * setting.gain);
				largest = std::max(largest, exact.coil(coil));
			}
		}
		EXPECT_GT(largest, 2000 * setting.gain);
	}
}

TEST(PlasmaLaw, EachModeIsSeenByItsOwnFilterAlone)
{
	const Law law = design_law({});

	for (int present = 0; present < mode_count; present++) {
		const Frame input = frame_of(sensors_of(present, { 6000, -8000 }));
		Modes sums{};

		for (int lane = 0; lane < lanes; lane++)
			separate(law.weights[lane], input.words[lane], sums);
		for (int mode = 0; mode < mode_count; mode++) {
			EXPECT_NEAR(sums.of[mode].re >> sensor_bits, mode == present ? 6000 : 0,
				    10);
			EXPECT_NEAR(sums.of[mode].im >> sensor_bits, mode == present ? -8000 : 0,
				    10);
		}
	}
}

TEST(PlasmaLaw, AFullScaleInputSaturatesTheCoilsWithoutWrapping)
{
	constexpr Setting setting = { max_gain, 0 };
	const Law law = design_law(setting);
	const Sensors sensors = sensors_of(0, INT16_MAX);
	ExactLaw exact(setting);
	Modes state{};
	Frame output{};
	int saturated = 0;

	for (int cycle = 0; cycle < 50; cycle++) {
		exact.take(sensors);
		output = respond(law, frame_of(sensors), state);
	}
	for (int coil = 0; coil < coil_count; coil++) {
		if (std::abs(exact.coil(coil)) > 4 * INT16_MAX) {
			EXPECT_GT(coil_of(output, coil) * std::copysign(1, exact.coil(coil)),
				  INT16_MAX / 2);
		}
		saturated += coil_of(output, coil) == INT16_MAX;
	}
	EXPECT_GT(saturated, 0);
}

double settled(Setting setting, int mode)
{
	const Cycles cycles = simulate(setting, 2000);
	double sum = 0;

	for (const Cycle &cycle : std::span(cycles).last(1000))
		sum += cycle.amplitudes[mode];
	return sum / 1000;
}

TEST(PlasmaLaw, SuppressesEachModeAtOnePhaseAndExcitesItAtTheOpposite)
{
	for (int mode = 0; mode < mode_count; mode++) {
		const double alone = settled({}, mode);

		EXPECT_LT(settled({ 1, suppressing_degrees }, mode), alone / 4);
		EXPECT_GT(settled({ 1, exciting_degrees }, mode), alone * 1.5);
	}
}

TEST(PlasmaFrame, HasNotArrivedWhileOneWordIsOld)
{
	Frame frame = Frame{}.tagged(7);

	EXPECT_EQ(arrival_of(frame, 7), Arrival::whole);
	frame.words[lanes - 1] = with_tag(0, 6);
	EXPECT_EQ(arrival_of(frame, 7), Arrival::pending);
	frame.words[3] = with_tag(0, abort_tag);
	EXPECT_EQ(arrival_of(frame, 7), Arrival::aborted);
}

class PlasmaPlant : public testing::Test {
protected:
	// What the plant says of a kernel that has @setting, where it expects a gain of 1.
	std::string verdict_on(Setting setting)
	{
		const Request request = { Request::fire,    0,	int(&hpin - schemes),
					  { 1, 0 },	    20, false,
					  { 0, patient_ns } };
		const KernelArgs args = {
			design_law(setting),	   &port.input,	    &port.output, &port.outcome,
			frames_of(request.cycles), request.patience
		};
		const std::jthread kernel(emulated::run, std::cref(args));
		const std::string failure = failure_of([&] {
			play_shot(request, { &port, nullptr, -1 });
		});

		if (!failure.empty())
			store_frame(&port.input, Frame{}.tagged(abort_tag));
		return failure.empty() ? "good" : failure;
	}

	bool are_coils_off() const { return port.output.tagged(rest_tag) == Frame{}; }

	Port port{};
};

TEST_F(PlasmaPlant, AcceptsTheRightLaw)
{
	EXPECT_EQ(verdict_on({ 1, 0 }), "good");
	EXPECT_EQ(port.outcome, finished);
	EXPECT_TRUE(are_coils_off());
}

TEST_F(PlasmaPlant, RefusesALawThatIsSlightlyWrong)
{
	EXPECT_EQ(verdict_on({ 1.01, 0 }), "the outputs of cycle 0 differ from the CPU reference");
	EXPECT_EQ(port.outcome, aborted);
	EXPECT_TRUE(are_coils_off());
}

} // namespace
} // namespace rtgpu::plasma
