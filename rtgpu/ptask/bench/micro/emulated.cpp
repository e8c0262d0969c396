// SPDX-License-Identifier: MIT
// The kernels and the baselines' device, on the CPU.
#include <algorithm>
#include <cstring>
#include <list>

#include "device.hpp"
#include "kernels.hpp"

namespace micro {
namespace {

template <typename... Parameters>
void run_block(void (*kernel)(Parameters...), void **arguments)
{
	ptask::detail::unpack(kernel, arguments, std::index_sequence_for<Parameters...>());
}

void run_grid(Op op, uint32_t blocks, void **arguments)
{
#define MICRO_BLOCK(name) [](void **given) { run_block(kernels::name, given); },
	static constexpr void (*table[])(void **) = { MICRO_KERNELS(MICRO_BLOCK) };

	for (kernels::current_block = 0; kernels::current_block < blocks; kernels::current_block++)
		table[static_cast<size_t>(op)](arguments);
}

class Emulated : public Device {
	using Graph = std::vector<Command>;

public:
	// Filled with NaNs, since a card's fresh memory is not zero either.
	std::byte *memory(size_t bytes) override
	{
		return memories.emplace_back(bytes, std::byte{ 0xff }).data();
	}
	std::byte *pinned(size_t bytes) override { return memory(bytes); }
	Handle stream() override { return nullptr; }
	Handle event() override { return nullptr; }

	// By levels, and backwards within each, so that a missing dependency gives a wrong result.
	Handle graph(const Graph &commands) override
	{
		std::vector<Ids> levels(commands.size());
		Ids level(commands.size());
		Graph &ordered = graphs.emplace_back();

		for (uint32_t i = 0; i < commands.size(); i++) {
			for (const uint32_t earlier : commands[i].after)
				level[i] = std::max(level[i], level[earlier] + 1);
			levels[level[i]].push_back(i);
		}
		for (const Ids &peers : levels)
			for (size_t i = peers.size(); i--;)
				ordered.push_back(commands[peers[i]]);
		return &ordered;
	}

	void clear() override
	{
		memories.clear();
		graphs.clear();
	}

	void enqueue(Handle, const Command &command) override
	{
		if (command.kind == Command::Kind::launch)
			run_grid(command.step->op, command.step->blocks,
				 Arguments(command).pointers);
		else
			std::memcpy(command.buffers[0], command.buffers[1], command.bytes);
	}

	void replay(Handle on, Handle made) override
	{
		for (const Command &command : *static_cast<Graph *>(made))
			enqueue(on, command);
	}

	void record(Handle, Handle) override {}
	void wait_for_event(Handle) override {}
	void wait_for_stream(Handle) override {}

private:
	std::list<std::vector<std::byte>> memories;
	std::list<Graph> graphs;
};

} // namespace

std::unique_ptr<Device> emulated_device()
{
	return std::make_unique<Emulated>();
}

ptask::Function emulated_kernel(Op op)
{
	return [op](const ptask::Call &call) {
		run_grid(op, call.geometry.grid.x, call.arguments);
	};
}

} // namespace micro
