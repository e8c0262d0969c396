// SPDX-License-Identifier: MIT
// test_bulk_reading.py compares the values with the full parser's. These also run under ASan.
#include "fuzz.h"
#include "times.h"

#include <gmock/gmock.h>

namespace rtgpu {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Le;

constexpr uint64_t rounds_from = 1000;
constexpr uint64_t largest = uint64_t(1) << 61;

// Texts that were given with | between them. Each buffer has only the room that times.h asks for.
class Texts {
public:
	explicit Texts(const std::string &joined)
		: texts(joined.c_str(), joined.c_str() + joined.size() + 1)
	{
		std::ranges::replace(texts, '|', '\0');
		std::vector<char> found(texts.size());
		size_t size = 0;

		numbers.resize(texts.size() / 2);
		numbers.resize(times_find_shapes(texts.data(), texts.size(), found.data(), &size,
						 numbers.data()));
		for (size_t at = 0; at < size; at += shapes.back().size() + 1)
			shapes.emplace_back(&found[at]);
	}

	std::vector<uint64_t> values(times_scale scale) const
	{
		const std::vector<times_scale> scales(shapes.size(), scale);
		std::vector<uint64_t> result = numbers;

		times_convert(texts.data(), texts.size(), scales.data(), rounds_from, largest,
			      result.data());
		return result;
	}

	std::vector<char> texts;
	std::vector<std::string> shapes;
	std::vector<uint64_t> numbers;
};

TEST(Times, TextsThatDifferInTheirDigitsShareAShape)
{
	const Texts texts("7.30ms|2.05ms|| |0.50ms|9e-03s|4.00ms");

	EXPECT_THAT(texts.shapes, ElementsAre("1.11ms", "0.11ms", "1e-11s"));
	EXPECT_THAT(texts.numbers, ElementsAre(0, 0, 1, 2, 0));
}

TEST(Times, EachOfThousandsOfShapesIsToldApart)
{
	const auto shape = [](size_t n) {
		return std::string(1 + n % 50, '1') + char('A' + n / 50);
	};
	std::string joined;

	for (size_t n = 0; n < 5000; n++)
		joined += shape(n % 2500) + "|";
	const Texts texts(joined);

	ASSERT_EQ(texts.numbers.size(), 5000U);
	for (size_t n = 0; n < 5000; n++)
		ASSERT_EQ(texts.shapes.at(texts.numbers[n]), shape(n % 2500));
}

TEST(Times, HalvesAreRoundedToEvenAndSmallValuesNotAtAll)
{
	EXPECT_THAT(Texts("1000.5|1001.5|100050001e-4|999.5|999.0|1e-9").values({ 1, -1 }),
		    ElementsAre(1000, 1002, 1001, 0, 999, 0));
	EXPECT_THAT(Texts("1.5 minutes|9.9E1 minutes").values({ 6, 9 }),
		    ElementsAre(90'000'000'000, 5'940'000'000'000));
}

TEST(Times, NoValueWrapsAround)
{
	const Texts texts("2305843009213693952|2305843009213693953|18446744073709551617|1e999|"
			  "1e9223372036854775807|" +
			  std::string(65, '1') + "e-60");

	EXPECT_THAT(texts.values({ 1, 0 }), ElementsAre(largest, 0, 0, 0, 0, 0));
}

TEST(Fuzz, TimesInBulkAreInRangeOrZero)
{
	fuzz::run({ "7.31 ms|2e-3s| 1 500,25 sec|", std::string(64, '9') + "e-55|5" }, 20000,
		  [](const std::string &joined) {
			  const auto values = Texts(joined).values({ 255, 3 });

			  EXPECT_THAT(values, Each(Le(largest)));
			  return std::ranges::count(values, 0) == 0;
		  });
}

} // namespace
} // namespace rtgpu
