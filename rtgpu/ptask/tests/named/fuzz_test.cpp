// SPDX-License-Identifier: MIT
// A feeder whose messages are damaged. $RTGPU_FUZZ_SEED chooses other damage.
#include <random>

#include <sys/socket.h>

#include "named/wire.hpp"
#include "support.hpp"

const Tested tested = Tested::emulated;

namespace {

using detail::named::Message;
using FuzzNamed = WithRuntime;

constexpr uint32_t blocks = 2;

std::string bytes_of(const Message &message)
{
	return { reinterpret_cast<const char *>(&message), sizeof(message) };
}

// A whole stream, one of whose blocks has a byte changed or is cut short.
std::vector<std::string> damaged_stream(std::mt19937 &random)
{
	std::vector packets = { bytes_of({ Message::Kind::hello }),
				bytes_of({ Message::Kind::ready }) };

	for (uint32_t index = 0; index < blocks; index++)
		packets.push_back(bytes_of({ .kind = Message::Kind::block,
					     .index = index,
					     .count = width,
					     .on_host = 1 }));
	std::string &victim = packets[packets.size() - 1 - random() % blocks];
	const size_t at = random() % offsetof(Message, shape);

	if (random() % 8)
		victim[at] = static_cast<char>(random() >> random() % 32);
	else
		victim.resize(at + 1);
	packets.push_back(bytes_of({ Message::Kind::end }));
	return packets;
}

TEST_F(FuzzNamed, AGraphGetsWholeBlocksAndThenTheEndOrAnError)
{
	const char *seed = std::getenv("RTGPU_FUZZ_SEED");
	std::mt19937 random(seed ? std::strtoul(seed, nullptr, 10) : 0);
	const Runtime runtime = start();
	int ends = 0, refusals = 0;

	for (int round = 0; round < 200 && !HasFailure(); round++) {
		Graph graph(runtime);
		const Stage stage = relay(graph, "relay", false);
		Channel out = graph.output(stage.out);
		uint32_t pulled = 0;

		graph.input(stage.in, { .name = "in" });
		graph.run();
		const auto feeder = detail::named::connect_to(*domain, "in", LGPU_FOREVER);

		for (const std::string &packet : damaged_stream(random))
			send(feeder.get(), packet.data(), packet.size(), MSG_NOSIGNAL);
		try {
			for (; const Block block = out.pull(patience); pulled++)
				EXPECT_EQ(contents(block).size(), width);
			ends++;
		} catch (const Error &error) {
			EXPECT_EQ(error.code(), EPROTO) << error.what();
			refusals++;
		}
		EXPECT_LE(pulled, blocks) << "in round " << round;
	}
	EXPECT_GT(ends, 0);
	EXPECT_GT(refusals, 0);
}

} // namespace
