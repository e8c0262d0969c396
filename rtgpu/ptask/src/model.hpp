// SPDX-License-Identifier: MIT
// What stands behind the handles of ptask.hpp: a Flow behind a Graph, a Node behind a Ptask, a
// Socket behind a Port and a Pipe behind a Channel. Each has a part that is constant once the graph
// runs, and state that the runtime's mutex guards.
#pragma once

#include <algorithm>
#include <deque>
#include <set>

#include "estimates.hpp"
#include "ptask.hpp"
#include "store.hpp"

namespace ptask::detail {

class Fusion;
class Programs;
class RunQueue;
class Worker;

namespace named {
class Owner;
}

// A request to a copy worker: for a channel's next block, or for one that the program reads.
struct Want {
	Pipe *pipe = nullptr;
	Datablock *block = nullptr;
	Datablock *into = nullptr; // a copy to that block, within the worker's GPU
	Want *next = nullptr;
	bool is_open = false;
	std::optional<Error> error;
};

struct Pipe {
	struct Entry {
		Datablock *block;
		uint64_t stamp; // orders a graph's entries; in a periodic graph it is the time
	};

	Pipe(Flow *owner, Socket *source, Socket *reader, ChannelParams given)
		: flow(owner), from(source), to(reader), port(reader ? reader : source),
		  params(std::move(given)), ring(params.capacity + 1)
	{
	}

	Flow *flow;
	Socket *from, *to; // at the graph's edge, one is null
	Socket *port; // one that is not
	ChannelParams params; // with its defaults filled in
	Pool *pool = nullptr;
	int destination = nowhere; // where a block is brought before the reader sees it

	// A ring with one place more than the capacity, which stands for the output port.
	std::vector<Entry> ring;
	unsigned int head = 0, size = 0;
	unsigned int staged = 0; // the first so many have reached the destination
	bool has_ended = false; // nothing more will come
	bool is_abandoned = false; // its reader has ended
	bool is_peer_done = false; // of a named channel: nothing more will change hands
	Want want;
	Signal changed; // for the program

	Entry &at(unsigned int index)
	{
		index += head;
		return ring[index < ring.size() ? index : index - ring.size()];
	}

	const Template &shape() const;
	std::string describe() const;
};

struct Socket {
	enum class Role { input, sticky, meta, size, output };

	Node *node;
	std::string name;
	Template shape;
	Role role;
	Binding binding = Binding::global;
	Socket *partner =
		nullptr; // meta: its records. output: what sizes it, or what it is made of
	bool is_in_out = false; // of an output
	Socket *changed_into = nullptr; // of an input: its in_out port
	std::vector<Pipe *> pipes;
	Pool *pool = nullptr; // of an output

	bool is_occupied = false; // of an input
	Datablock *kept = nullptr; // by a sticky port

	// The present invocation's. Its thread reads them without the mutex.
	Datablock *block = nullptr;
	int source = nowhere; // where the block must be copied from first
	bool is_on_host = false;
	size_t offset = 0; // on the GPU; a later ptask of the hold may take that memory over
	void *address = nullptr;
	uint32_t count = 0;

	bool is_output() const { return role == Role::output; }
	// Whether an input's data is read on the host.
	bool reads_on_host() const;
	std::string describe() const;
};

struct Argument {
	enum class Kind { port, count, constant };

	Kind kind;
	Socket *socket;
	std::vector<std::byte> value;

	size_t bytes() const;
};

// Ptasks that can be launched as one CUDA graph: a run of the graph's topological order.
struct Segment {
	std::vector<Node *> members;
	int gpu;
	std::shared_ptr<Fusion> fusion; // null on the emulated device

	// What the latest hold that met it has found.
	uint64_t hold = 0;
	bool is_draining = false; // only its followers join that hold
};

struct Node {
	Flow *flow;
	std::string name;
	uint32_t index; // in its graph
	bool on_gpu;
	Kernel kernel;
	Function function;
	std::deque<Socket> sockets;
	std::vector<Socket *> inputs, outputs;
	std::vector<Argument> arguments;
	std::optional<Geometry> geometry;
	int pin = nowhere;

	Socket *space = nullptr; // the port that gives the iteration space
	int home = nowhere; // the GPU that it prefers while its data is on none
	Segment *segment = nullptr;
	bool is_follower = false; // another member of its segment feeds it
	void *handle = nullptr; // its CUkernel
	bool is_steady = false; // its invocations cost alike, so they may share a hold
	bool is_source = false; // it consumes nothing
	Worker *worker = nullptr; // its own, in a periodic graph

	State state = State::waiting;
	bool has_ended = false;
	unsigned int unoccupied = 0; // inputs
	unsigned int overfull = 0; // output channels
	uint64_t fired = 0, finished = 0;
	bool is_touched = false;
	bool was_held = false; // up by its outputs
	Node *next = nullptr; // among the touched

	// The scheduler's.
	int priority = 5, proxy_nice = 0;
	int nice = 0; // the proxy priority of its next invocation
	int bound_to = nowhere; // the GPU whose present hold makes one of its inputs
	Estimate estimate;
	double service = 0; // GPU time received over weight, on the virtual clock
	double key = 0;
	uint64_t queued_ns = 0;
	RunQueue *queue = nullptr;
	size_t place = 0;

	// The present invocation's.
	Call call{};
	std::vector<void *> argument_pointers;
	std::vector<Call::View> views;
	bool is_skipped = false;
	std::optional<Error> fault;
	Segment *leads = nullptr; // it is the first of that segment, which is launched whole

	std::string describe() const;
};

struct Flow {
	enum class Phase { building, running, terminated };

	Flow(std::shared_ptr<Core> runtime, GraphParams graph_params);
	~Flow();

	std::shared_ptr<Core> core;
	GraphParams params;
	std::deque<Node> nodes;
	std::deque<Pipe> pipes;
	std::set<std::string, std::less<>> names;

	std::deque<Segment> segments;
	std::unique_ptr<Programs> programs;
	std::vector<std::unique_ptr<Worker>> workers; // of a periodic graph
	std::vector<std::unique_ptr<named::Owner>> owners; // of its named channels
	std::vector<Store *> stores;
	uint64_t gpus = 0; // that its ptasks may run on
	uint32_t first_label = 0;
	std::mutex lifecycle; // held to run it or to terminate it

	Phase phase = Phase::building;
	std::optional<Error> failure;
	bool failure_is_a_ptasks = false;
	bool has_ending = false; // any of its channels has ended, or is abandoned
	unsigned int busy = 0; // invocations and open wants
	Signal drained;
	uint64_t stamps = 0;
	uint64_t latest_hold = 0;
	Statistics statistics;

	bool is_periodic() const { return params.period_ns; }
};

inline uint64_t deadline_of(Timeout timeout)
{
	if (timeout == forever)
		return LGPU_FOREVER;
	return lgpu_now_ns() + static_cast<uint64_t>(std::max(timeout, Timeout::zero()).count());
}

// Whether a datablock of that template can have so many bytes.
inline bool fits(const Template &shape, size_t bytes)
{
	return shape.is_variable() ? bytes <= shape.bytes() && bytes % shape.stride == 0 :
				     bytes == shape.bytes();
}

// The one way between the public handles and what they stand for.
struct Handles {
	static Port port(Socket *socket);
	static Ptask ptask(Node *node);
	static Channel channel(Pipe *pipe);
	// Takes a reference over.
	static Block block(std::shared_ptr<Core> core, Datablock *block);

	static Socket *of(Port port) { return port.socket; }
	static Datablock *of(const Block &block) { return block.block; }
	static const std::shared_ptr<Core> &core(const Runtime &runtime) { return runtime.core; }
	static const std::shared_ptr<Core> &core(const Block &block) { return block.core; }
	// The handle is left empty, and its reference is the caller's.
	static Datablock *take(Block &block) { return std::exchange(block.block, nullptr); }
};

} // namespace ptask::detail
