// SPDX-License-Identifier: MIT
// Seeded damage to sample files, for the tests of every native parser. $RTGPU_FUZZ_SEED chooses
// other damage.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

namespace rtgpu::fuzz {

using Texts = std::vector<std::string>;

// As a Windows program saves "Unicode".
inline std::string as_utf16(const std::string &ascii)
{
	std::string wide = "\xff\xfe";

	for (const char c : ascii)
		wide += { c, '\0' };
	return wide;
}

// A plain file that no disk slows down.
class MemoryFile {
public:
	MemoryFile() = default;
	MemoryFile(const MemoryFile &) = delete;
	MemoryFile &operator=(const MemoryFile &) = delete;
	~MemoryFile() { close(fd); }

	// Gives its path.
	const std::string &holding(const std::string &bytes) const
	{
		EXPECT_EQ(ftruncate(fd, 0), 0);
		EXPECT_EQ(pwrite(fd, bytes.data(), bytes.size(), 0), ssize_t(bytes.size()));
		EXPECT_EQ(lseek(fd, 0, SEEK_SET), 0);
		return path;
	}

	const int fd = memfd_create("fuzz", MFD_CLOEXEC);
	const std::string path = "/proc/self/fd/" + std::to_string(fd);
};

class Vandal {
public:
	explicit Vandal(const Texts &originals) : samples(originals) {}

	std::string damage()
	{
		std::string text = samples[below(samples.size())];

		for (size_t edits = 1 + below(2) * below(4); edits > 0; edits--)
			edit(text);
		return text;
	}

private:
	static unsigned long seed()
	{
		const char *given = std::getenv("RTGPU_FUZZ_SEED");

		return given ? std::strtoul(given, nullptr, 10) : 0;
	}

	size_t below(size_t bound) { return random() % bound; }

	std::string number()
	{
		constexpr const char *edges[] = {
			"0",	 "1",	  "-1",		"255",	      "256",
			"65535", "65536", "2147483648", "4294967297", "18446744073709551617",
			"0.5",	 "1,5",	  "1e308",	"1e-320",     "nan",
			"inf"
		};

		return edges[below(std::size(edges))];
	}

	void edit(std::string &text)
	{
		constexpr std::string_view marks = " \t\r\n#\"',;.=[]-\xff";
		const std::string &other = samples[below(samples.size())];
		const size_t at = below(text.size() + 1);

		switch (below(8)) {
		case 0:
			text.resize(at);
			break;
		case 1:
			text.erase(at, 1 + below(8));
			break;
		case 2:
			text.replace(at, 1, 1, char(random()));
			break;
		case 3:
			text.insert(at, 1, marks[below(marks.size())]);
			break;
		case 4:
			text.insert(at, other, below(other.size()), 1 + below(40));
			break;
		default:
			const size_t first =
				std::min(text.find_first_of("0123456789", at), text.size());

			text.replace(first, text.find_first_not_of("0123456789.", first) - first,
				     number());
		}
	}

	const Texts &samples;
	std::mt19937_64 random{ seed() };
};

// @accepts parses its argument, checks the result or the refusal, and says which it was. It must
// accept each sample, and must refuse some of the damaged copies.
inline void run(const Texts &samples, int rounds,
		const std::function<bool(const std::string &)> &accepts)
{
	Vandal vandal(samples);
	int refusals = 0;

	for (const std::string &sample : samples)
		ASSERT_TRUE(accepts(sample)) << testing::PrintToString(sample);
	for (int round = 0; round < rounds; round++) {
		const std::string text = vandal.damage();

		EXPECT_NO_THROW(refusals += !accepts(text));
		ASSERT_FALSE(testing::Test::HasFailure()) << testing::PrintToString(text);
	}
	EXPECT_GT(refusals, 0);
}

// For a parser that throws a @Refusal, whose message must begin with @place and give a cure.
template <typename Refusal>
void run(const Texts &samples, int rounds, const std::string &place,
	 const std::function<void(const std::string &)> &parse)
{
	run(samples, rounds, [&](const std::string &text) {
		try {
			parse(text);
			return true;
		} catch (const Refusal &refusal) {
			const std::string_view message = refusal.what();

			EXPECT_TRUE(message.starts_with(place) &&
				    message.find("; ") != message.npos)
				<< message;
			return false;
		}
	});
}

} // namespace rtgpu::fuzz
