// SPDX-License-Identifier: MIT
// PTask: dataflow graphs whose copies and kernels go through liblitmus-gpu. docs/ptask.md is the
// manual. One thread builds a graph; once it runs, any thread may use it. Failures throw Error.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "ptask/block.hpp"
#include "ptask/code.hpp"

namespace ptask {

namespace detail {
struct Flow;
struct Node;
struct Pipe;
struct Socket;
} // namespace detail

using Timeout = std::chrono::nanoseconds;
constexpr Timeout forever = Timeout::max();

enum class Policy { data_aware, priority, fifo, first_available };
enum class State { waiting, queued, executing, completed };

// How an input reaches the kernel.
enum class Binding {
	global, // as a pointer to the datablock
	parameter, // by value, in constant memory; 4 KiB at most for all of a kernel's
};

// Where a pull finds its datablock's data.
enum class Delivery {
	host, // copied out ahead of the pull
	in_place, // wherever it was made, until Block::read()
};

struct RuntimeParams {
	std::string domain; // default: as for a task
	std::string name = "ptask"; // begins the names of its tasks
	Policy policy = Policy::data_aware;
	std::vector<int> gpus; // of one cluster; default: all of the first that has any
	unsigned int cpu_workers = 0; // default: the cluster's CPUs, and 4 at most
	int nice = 0; // its share beside the domain's other best-effort tasks
	uint64_t hold_ns = 250'000; // kernels share an engine hold up to this long
	uint64_t migrate_after_ns = 2'000'000; // data-aware: the wait at which any idle GPU will do
	bool fuse = true; // launch short kernels as CUDA graphs
};

struct GraphParams {
	std::string name = "graph";
	uint64_t period_ns = 0; // with one, each ptask is a real-time task, named GRAPH/PTASK
	uint64_t deadline_ns = 0; // end to end; default: the period
	bool proxy_from_push =
		false; // a datablock carries the nice value of the thread that pushed it
	bool keeps_pools = false; // past terminate(), for a language whose views outlive a call
};

struct ChannelParams {
	unsigned int capacity = 0; // default: 1 between ptasks, and 2 at the graph's edge
	unsigned int held = 1; // at the edge: datablocks that the program keeps at one time
	Delivery delivery = Delivery::host; // of an output channel
	std::optional<Template> shape; // if given, the ports' must match it
	std::string name; // at the edge: another program may open it by this; see NamedChannel
};

struct Statistics {
	uint64_t invocations = 0;
	uint64_t fused = 0; // invocations that were part of a CUDA graph
	uint64_t holds = 0; // of an execution engine, in which this graph had a kernel
	uint64_t longest_hold_ns = 0;
	uint64_t gpu_inputs = 0; // datablocks that kernels have read
	uint64_t copies_in = 0, copies_out = 0, migrations = 0; // datablocks
};

// Port, Ptask and Channel are handles, valid as long as their Graph object.

class Port {
	friend struct detail::Handles;
	detail::Socket *socket = nullptr;
};

// A kernel's arguments are those made by the calls below, in their order, unless a call says not.
class Ptask {
public:
	Port input(std::string_view name, const Template &shape, Binding binding = Binding::global);
	// It keeps its latest datablock for every later invocation.
	Port sticky(std::string_view name, const Template &shape,
		    Binding binding = Binding::global);
	// An input of one Record for each record of the input @of, up to @most.
	Port meta(std::string_view name, Port of, uint32_t most);
	// An input of one uint64_t, for the runtime to size an output by. It is no argument.
	Port size(std::string_view name);

	Port output(std::string_view name, const Template &shape);
	// A variable one, with as many elements as a size port says or as any other input has.
	Port output(std::string_view name, const Template &shape, Port sized_by);
	// What the kernel has made of the input @of, in place. It is no argument of its own.
	Port in_out(std::string_view name, Port of);

	template <typename T>
	Ptask &constant(const T &value)
	{
		static_assert(std::is_trivially_copyable_v<T>);
		return constant_bytes(std::as_bytes(std::span(&value, 1)));
	}

	Ptask &constant_bytes(std::span<const std::byte> value);
	// A uint32_t: the elements of that port's datablock.
	Ptask &count_of(Port port);

	// By default there is a thread for each record of the first meta port, or else for each
	// element of the first output, or else input, that is an array or a stream. Threads come in
	// blocks, so a kernel must check its bounds.
	Ptask &set_geometry(const Geometry &geometry);
	// Default: any of the runtime's; in a periodic graph, its first.
	Ptask &pin(int gpu);
	// At any time. @priority is 1 to 1000, at first 5; @proxy_nice is -20 to 19.
	Ptask &set_priority(int priority, int proxy_nice = 0);

	const std::string &name() const;
	State state() const;
	uint64_t invocations() const; // that have finished

private:
	friend struct detail::Handles;
	detail::Node *node = nullptr;
};

// A wait that runs out throws ETIMEDOUT, and changes nothing. These need a graph that runs.
class Channel {
public:
	// Of an input channel: a full-sized datablock of its pool, holding what it last held.
	Block allocate(Timeout timeout = forever);
	// Takes the reference over, unless it throws.
	void push(Block &&block, Timeout timeout = forever);
	void push(const Block &block, Timeout timeout = forever);
	// Allocates, copies and pushes.
	void push_bytes(std::span<const std::byte> bytes, Timeout timeout = forever);

	template <typename Range>
	void push_copy(const Range &elements, Timeout timeout = forever)
	{
		push_bytes(std::as_bytes(std::span(elements)), timeout);
	}

	// Nothing more will be pushed. What depends on the channel drains, and then ends too.
	void close();
	// Of an output channel. No datablock: it has ended, or the domain's run has. After a
	// failure it first gives all that was made without the failed invocation.
	Block pull(Timeout timeout = forever);
	// Of a named channel, whose peer makes the calls above: waits until its stream has ended,
	// and all of it has changed hands. It throws the graph's failure.
	void await_end(Timeout timeout = forever);

	const Template &shape() const;
	unsigned int pool_size() const; // of the pool that allocate() or pull() draws on

private:
	friend struct detail::Handles;
	detail::Pipe *pipe = nullptr;
};

// The threads that run this process's graphs in one domain, and their scheduler. Copies of the
// object are the same runtime, which lasts as long as any graph or datablock of it.
class Runtime {
public:
	explicit Runtime(const RuntimeParams &params = {});

	bool is_emulated() const;
	std::string hardware() const;
	const std::vector<int> &gpus() const;

private:
	friend struct detail::Handles;
	std::shared_ptr<detail::Core> core;
};

class Graph {
public:
	explicit Graph(const Runtime &runtime, const GraphParams &params = {});
	Graph(Graph &&other) noexcept;
	Graph &operator=(Graph &&other) noexcept;
	~Graph();

	Ptask gpu_task(std::string_view name, Kernel kernel);
	Ptask cpu_task(std::string_view name, Function function);

	// An output port may have many channels, and any other port has one.
	void connect(Port from, Port to, const ChannelParams &params = {});
	Channel input(Port to, const ChannelParams &params = {});
	Channel output(Port from, const ChannelParams &params = {});

	// Checks the graph, loads its kernels and makes its pools. From then on it allocates
	// nothing.
	void run();
	// Wakes every waiter, lets the running invocations end, and frees all but the datablocks
	// that the program holds. Harmless to repeat.
	void terminate();

	Statistics statistics() const;
	std::string dot() const;

private:
	std::unique_ptr<detail::Flow> flow;
};

} // namespace ptask
