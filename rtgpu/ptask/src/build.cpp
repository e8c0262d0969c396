// SPDX-License-Identifier: MIT
// Building a graph: its ptasks, their ports, and the channels between them.
#include <algorithm>

#include "core.hpp"
#include "errors.hpp"

namespace ptask {

using namespace detail;

namespace {

constexpr unsigned int most_capacity = 65536;

void check_building(const Flow &flow)
{
	if (flow.phase != Flow::Phase::building)
		refuse("graph " + flow.params.name + " has been run, and cannot change");
}

Node &built(Node *node)
{
	if (!node)
		refuse("the handle stands for no ptask");
	check_building(*node->flow);
	return *node;
}

void check_template(const Template &shape, const std::string &port)
{
	const auto [x, y, z] = shape.extent;

	if (!shape.stride || !x || !y || !z || uint64_t{ x } * y > UINT32_MAX ||
	    shape.extent.points() > UINT32_MAX || shape.stride > 1U << 24)
		refuse(port + " needs a template of 1 to 2^32 - 1 elements, of 1 byte to 16 MiB");
	if (shape.kind < Template::Kind::array || shape.kind > Template::Kind::opaque ||
	    (shape.kind != Template::Kind::array && (y != 1 || z != 1)) ||
	    (shape.kind > Template::Kind::stream && shape.stride != 1))
		refuse(port + ": only an array has several dimensions, and records and opaque " +
		       "data are counted in bytes");
}

Socket &add_socket(Node &node, std::string_view name, const Template &shape, Socket::Role role,
		   bool is_argument = true)
{
	check_name(name, "a port");
	const std::string full_name = node.name + "." + std::string(name);

	if (std::ranges::count(node.sockets, name, &Socket::name))
		refuse("there are two ports called " + full_name);
	check_template(shape, full_name);
	Socket &socket = node.sockets.emplace_back(Socket{ &node, std::string(name), shape, role });

	(socket.is_output() ? node.outputs : node.inputs).push_back(&socket);
	if (is_argument)
		node.arguments.push_back({ Argument::Kind::port, &socket });
	return socket;
}

Port add_input(Node &node, std::string_view name, const Template &shape, Socket::Role role,
	       Binding binding)
{
	if (binding != Binding::global && shape.is_variable())
		refuse(node.name + "." + std::string(name) +
		       " is a parameter, and needs a fixed size");
	Socket &socket = add_socket(node, name, shape, role);

	socket.binding = binding;
	return Handles::port(&socket);
}

Socket &own_port(const Node &node, Port port, bool must_be_input = true)
{
	Socket *socket = Handles::of(port);

	if (!socket || socket->node != &node || (must_be_input && socket->is_output()))
		refuse(node.describe() + " needs one of its own " +
		       (must_be_input ? "inputs" : "ports") + " there");
	return *socket;
}

Node &add_node(Flow &flow, std::string_view name, bool on_gpu)
{
	check_building(flow);
	check_name(name, "a ptask");
	if (!flow.names.emplace(name).second)
		refuse("graph " + flow.params.name + " has two ptasks called " + std::string(name));
	return flow.nodes.emplace_back(
		Node{ &flow, std::string(name), static_cast<uint32_t>(flow.nodes.size()), on_gpu });
}

Socket *end_of(const Flow &flow, Port port, bool is_output)
{
	Socket *socket = Handles::of(port);

	if (!socket || socket->node->flow != &flow)
		refuse("a channel of graph " + flow.params.name + " needs ports of that graph");
	if (socket->is_output() != is_output)
		refuse(socket->describe() +
		       (is_output ? " is no output port" : " is no input port"));
	if (!is_output && !socket->pipes.empty())
		refuse(socket->describe() + " has a channel already");
	return socket;
}

void check_match(const std::string &first, const Template &shape, const Socket *second)
{
	if (second && second->shape != shape)
		refuse("the templates differ: " + first + " has " + shape.describe() + ", and " +
		       second->describe() + " has " + second->shape.describe());
}

Pipe &add_pipe(Flow &flow, Socket *from, Socket *to, ChannelParams params)
{
	check_building(flow);
	if (from)
		check_match(from->describe(), from->shape, to);
	if (params.shape)
		check_match("the channel", *params.shape, to ? to : from);
	if (params.capacity > most_capacity || params.held > most_capacity)
		refuse("a channel's capacity, and the datablocks held of it, are 65536 at most");
	if (!params.name.empty() && from && to)
		refuse("only a channel at the graph's edge can have a name");
	if (!params.name.empty())
		check_name(params.name, "a named channel");
	if (!params.capacity)
		params.capacity = from && to ? 1 : 2;
	Pipe &pipe = flow.pipes.emplace_back(&flow, from, to, std::move(params));

	for (Socket *socket : { from, to })
		if (socket)
			socket->pipes.push_back(&pipe);
	return pipe;
}

GraphParams resolve(GraphParams params)
{
	check_name(params.name, "a graph");
	if (params.deadline_ns && !params.period_ns)
		refuse("graph " + params.name + " has a deadline, so it needs a period");
	if (!params.deadline_ns)
		params.deadline_ns = params.period_ns;
	return params;
}

} // namespace

Port Ptask::input(std::string_view name, const Template &shape, Binding binding)
{
	return add_input(built(node), name, shape, Socket::Role::input, binding);
}

Port Ptask::sticky(std::string_view name, const Template &shape, Binding binding)
{
	return add_input(built(node), name, shape, Socket::Role::sticky, binding);
}

Port Ptask::meta(std::string_view name, Port of, uint32_t most)
{
	Socket &records = own_port(built(node), of);

	if (records.shape.kind != Template::Kind::records)
		refuse(records.describe() + " takes no records, so it has no meta-data");
	const bool is_sticky = records.role == Socket::Role::sticky;
	Socket &socket = add_socket(*node, name, Template::stream<Record>(most),
				    is_sticky ? Socket::Role::sticky : Socket::Role::meta);

	socket.partner = &records;
	return Handles::port(&socket);
}

Port Ptask::size(std::string_view name)
{
	return Handles::port(&add_socket(built(node), name, Template::array<uint64_t>(),
					 Socket::Role::size, false));
}

Port Ptask::output(std::string_view name, const Template &shape)
{
	return Handles::port(&add_socket(built(node), name, shape, Socket::Role::output));
}

Port Ptask::output(std::string_view name, const Template &shape, Port sized_by)
{
	Socket &partner = own_port(built(node), sized_by);

	if (!shape.is_variable())
		refuse(node->name + "." + std::string(name) +
		       " has a fixed size: make it a stream");
	const Port port = output(name, shape);

	Handles::of(port)->partner = &partner;
	return port;
}

Port Ptask::in_out(std::string_view name, Port of)
{
	Socket &partner = own_port(built(node), of);

	if (partner.role != Socket::Role::input || partner.binding != Binding::global ||
	    partner.changed_into)
		refuse(partner.describe() + " cannot be changed in place: that takes a plain " +
		       "input, once");
	Socket &socket = add_socket(*node, name, partner.shape, Socket::Role::output, false);

	socket.partner = &partner;
	socket.is_in_out = true;
	partner.changed_into = &socket;
	return Handles::port(&socket);
}

Ptask &Ptask::constant_bytes(std::span<const std::byte> value)
{
	if (value.empty())
		refuse(built(node).describe() + " is given a constant of no bytes");
	built(node).arguments.push_back(
		{ Argument::Kind::constant, nullptr, { value.begin(), value.end() } });
	return *this;
}

Ptask &Ptask::count_of(Port port)
{
	Socket &counted = own_port(built(node), port, false);

	node->arguments.push_back({ Argument::Kind::count, &counted });
	return *this;
}

Ptask &Ptask::set_geometry(const Geometry &geometry)
{
	constexpr uint32_t most_threads = 1024;
	const auto [x, y, z] = geometry.block;

	if (!geometry.grid.x || !geometry.grid.y || !geometry.grid.z || !x || !y || !z ||
	    std::max({ x, y, z }) > most_threads || x * y * z > most_threads)
		refuse(built(node).describe() + " needs a grid of blocks of 1 to 1024 threads");
	built(node).geometry = geometry;
	return *this;
}

Ptask &Ptask::pin(int gpu)
{
	if (!built(node).on_gpu || !std::ranges::count(node->flow->core->params.gpus, gpu))
		refuse(node->describe() + " cannot be pinned to GPU " + std::to_string(gpu) +
		       (node->on_gpu ? ", which is not its runtime's" : ": it runs on a CPU"));
	node->pin = gpu;
	return *this;
}

Graph::Graph(const Runtime &runtime, const GraphParams &params)
	: flow(std::make_unique<Flow>(Handles::core(runtime), resolve(params)))
{
}

Graph::Graph(Graph &&other) noexcept = default;
Graph &Graph::operator=(Graph &&other) noexcept = default;
Graph::~Graph() = default;

Ptask Graph::gpu_task(std::string_view name, Kernel kernel)
{
	const bool is_loaded = !kernel.image.empty() || !kernel.source.empty();
	const int forms = !!kernel.compiled + !kernel.image.empty() + !kernel.source.empty() +
			  !!kernel.launcher + !!kernel.synthetic_ns;

	if (forms > 1 || (!forms && !kernel.emulated) || (is_loaded && kernel.entry.empty()))
		refuse("ptask " + std::string(name) +
		       " needs one kernel: compiled, an image or a " +
		       "source with its entry's name, a launcher, or a synthetic one");
	if (flow->core->params.gpus.empty())
		refuse("ptask " + std::string(name) + " needs a GPU, and the domain has none");
	Node &node = add_node(*flow, name, true);

	node.kernel = std::move(kernel);
	return Handles::ptask(&node);
}

Ptask Graph::cpu_task(std::string_view name, Function function)
{
	if (!function)
		refuse("ptask " + std::string(name) + " needs a function");
	Node &node = add_node(*flow, name, false);

	node.function = std::move(function);
	return Handles::ptask(&node);
}

void Graph::connect(Port from, Port to, const ChannelParams &params)
{
	add_pipe(*flow, end_of(*flow, from, true), end_of(*flow, to, false), params);
}

Channel Graph::input(Port to, const ChannelParams &params)
{
	return Handles::channel(&add_pipe(*flow, nullptr, end_of(*flow, to, false), params));
}

Channel Graph::output(Port from, const ChannelParams &params)
{
	return Handles::channel(&add_pipe(*flow, end_of(*flow, from, true), nullptr, params));
}

} // namespace ptask
