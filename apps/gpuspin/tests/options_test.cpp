// SPDX-License-Identifier: MIT
#include "../options.h"

#include <string>

#include <gmock/gmock.h>

namespace rtgpu::gpuspin {
namespace {

Options parse(std::vector<std::string> words)
{
	std::vector<char *> arguments;

	arguments.reserve(words.size());
	for (std::string &word : words)
		arguments.push_back(word.data());
	return parse_options(arguments);
}

auto is_refused_with(const char *text)
{
	return testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(text));
}

TEST(Gpuspin, ReadsEachOptionIntoItsOwnField)
{
	const Options options =
		parse({ "--cpu-ns", "1", "--input-bytes", "2", "--kernels-ns", "3,4",
			"--output-bytes", "5", "--state-bytes", "6", "--variation", "0.25" });

	EXPECT_EQ(options.cpu_ns, 1U);
	EXPECT_EQ(options.input_bytes, 2U);
	EXPECT_THAT(options.kernels_ns, testing::ElementsAre(3, 4));
	EXPECT_EQ(options.output_bytes, 5U);
	EXPECT_EQ(options.state_bytes, 6U);
	EXPECT_EQ(options.variation, 0.25);
}

TEST(Gpuspin, NamesWhatItCannotRead)
{
	EXPECT_THAT([] { parse({ "--cpu-ns", "2ms" }); }, is_refused_with("not '2ms'"));
	EXPECT_THAT([] { parse({ "--jobs", "-1" }); }, is_refused_with("not '-1'"));
	EXPECT_THAT([] { parse({ "--kernels-ns", "1," }); }, is_refused_with("--kernels-ns"));
	EXPECT_THAT([] { parse({ "--seed" }); }, is_refused_with("--seed"));
	EXPECT_THAT([] { parse({ "--variation", "nan" }); }, is_refused_with("0 to 1"));
	EXPECT_THAT([] { parse({ "--speed", "1" }); }, is_refused_with("'--speed'"));
}

} // namespace
} // namespace rtgpu::gpuspin
