// SPDX-License-Identifier: MIT
// A feeder, and an owner, whose messages are damaged. $RTGPU_FUZZ_SEED chooses other damage.
#include <random>

#include <sys/socket.h>

#include "named/wire.hpp"
#include "ptask/named_channel.hpp"
#include "support.hpp"

const Tested tested = Tested::emulated;

namespace {

using detail::named::Message;
using FuzzNamed = WithRuntime;

constexpr uint32_t blocks = 2;

std::mt19937 seeded()
{
	const char *seed = std::getenv("RTGPU_FUZZ_SEED");

	return std::mt19937(seed ? std::strtoul(seed, nullptr, 10) : 0);
}

std::string bytes_of(const Message &message)
{
	return { reinterpret_cast<const char *>(&message), sizeof(message) };
}

// Changes one of the first @reach bytes, or cuts the packet there.
void damage(std::string &packet, size_t reach, std::mt19937 &random)
{
	const size_t at = random() % reach;

	if (random() % 8)
		packet[at] = static_cast<char>(random() >> random() % 32);
	else
		packet.resize(at + 1);
}

// A whole stream, one of whose blocks is damaged.
std::vector<std::string> damaged_stream(std::mt19937 &random)
{
	std::vector packets = { bytes_of({ Message::Kind::hello }),
				bytes_of({ Message::Kind::ready }) };

	for (uint32_t index = 0; index < blocks; index++)
		packets.push_back(bytes_of({ .kind = Message::Kind::block,
					     .index = index,
					     .count = width,
					     .on_host = 1 }));
	damage(packets[packets.size() - 1 - random() % blocks], offsetof(Message, shape), random);
	packets.push_back(bytes_of({ Message::Kind::end }));
	return packets;
}

TEST_F(FuzzNamed, AGraphGetsWholeBlocksAndThenTheEndOrAnError)
{
	std::mt19937 random = seeded();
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

// It says what it is given, without listening, and then has no more to say.
class DamagedOwner {
public:
	static constexpr Template shape = Template::array<int>(16, 4); // which needs no padding
	static constexpr size_t pool_bytes = blocks * shape.bytes();

	DamagedOwner(lgpu_domain *domain, bool is_input, std::mt19937 &random)
		: listener(detail::named::listen_as(domain, "damaged"))
	{
		using enum Message::Kind;
		const Message greeting = {
			.kind = welcome, .index = blocks, .is_input = is_input, .shape = shape
		};

		packets.push_back(bytes_of(greeting));
		for (uint32_t index = 0; index < (is_input ? 1 : blocks); index++)
			packets.push_back(bytes_of({ .kind = is_input ? free : block,
						     .index = index,
						     .count = shape.extent.points(),
						     .on_host = 1 }));
		packets.push_back(bytes_of({ .kind = end, .error = is_input ? EPIPE : 0 }));
		damage(packets[random() % 2 ? 0 : random() % packets.size()], sizeof(Message),
		       random);
		bench::check(
			lgpu_shared_create(domain, &pool, 0, pool_bytes, LGPU_BUFFER_EXPORTABLE));
		std::fill_n(static_cast<int *>(lgpu_shared_host_address(pool)),
			    pool_bytes / sizeof(int), -1);
		speaker = std::thread([=, this] { speak(domain, is_input); });
	}

	~DamagedOwner()
	{
		speaker.join();
		lgpu_shared_destroy(pool);
	}

private:
	void speak(const lgpu_domain *domain, bool is_input)
	{
		Message heard{};

		wire.receive(heard, listener.get());
		wire.attach(detail::named::accept_member(domain, listener));
		send(wire.fd(), packets[0].data(), packets[0].size(), MSG_NOSIGNAL);
		lgpu_shared_send(pool, wire.fd());
		// No block can come back before it has been pushed. A peer that asks for memory on
		// a GPU gets none, and so pushes nothing.
		while (is_input && wire.receive(heard) == detail::named::Wire::Event::message &&
		       !heard.gpus && heard.kind != Message::Kind::block)
			continue;
		for (const std::string &packet : std::span(packets).subspan(1))
			send(wire.fd(), packet.data(), packet.size(), MSG_NOSIGNAL);
		shutdown(wire.fd(), SHUT_WR);
	}

	const detail::named::Descriptor listener;
	detail::named::Wire wire;
	std::vector<std::string> packets;
	lgpu_buffer *pool = nullptr;
	std::thread speaker;
};

void expect_to_fit(const NamedChannel &channel)
{
	EXPECT_LE(channel.pool_size(), blocks);
	EXPECT_GT(channel.shape().bytes(), 0U);
	ASSERT_LE(channel.shape().bytes(), DamagedOwner::shape.bytes());
}

void drain(const Runtime &runtime)
{
	NamedChannel channel = NamedChannel::output(runtime, "damaged");

	ASSERT_NO_FATAL_FAILURE(expect_to_fit(channel));
	while (const Block block = channel.pull(patience)) {
		EXPECT_LE(block.read().size(), channel.shape().bytes());
		EXPECT_THAT(block.read(), testing::Each(std::byte{ 0xff }));
	}
}

void feed(const Runtime &runtime)
{
	NamedChannel channel = NamedChannel::input(runtime, "damaged");

	ASSERT_NO_FATAL_FAILURE(expect_to_fit(channel));
	for (const std::vector<std::byte> bytes(channel.shape().bytes());;)
		channel.push_bytes(bytes, patience);
}

TEST_F(FuzzNamed, APeerStaysInsideThePoolAndGetsTheEndOrAnError)
{
	std::mt19937 random = seeded();
	const Runtime runtime = start();
	int ends = 0, refusals = 0;

	for (int round = 0; round < 600 && !HasFailure(); round++) {
		const bool is_input = round % 2;
		const DamagedOwner owner(*domain, is_input, random);

		SCOPED_TRACE(round);
		try {
			(is_input ? feed : drain)(runtime);
			ends++;
		} catch (const Error &error) {
			EXPECT_THAT(error.what(), HasSubstr("the named channel \"damaged\""));
			EXPECT_THAT(error.what(), testing::Not(HasSubstr("timed out")));
			refusals += error.code() == EPROTO;
		}
	}
	EXPECT_GT(ends, 0);
	EXPECT_GT(refusals, 0);
}

} // namespace
