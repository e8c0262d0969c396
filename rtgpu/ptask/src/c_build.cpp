// SPDX-License-Identifier: MIT
// The calls of ptask.h that build a graph.
#include <algorithm>
#include <map>

#include "c_api.hpp"

namespace ptask::detail {
namespace {

static_assert(sizeof(ptask_call::ptask_view) == sizeof(Call::View));

std::string text_of(const char *text, const char *otherwise = "")
{
	return text ? text : otherwise;
}

Extent extent_of(ptask_extent extent)
{
	return { extent.x, std::max(extent.y, 1U), std::max(extent.z, 1U) };
}

template <typename Params>
const Params &known(const Params *params)
{
	static const Params defaults{};

	if (params && std::ranges::any_of(params->reserved, std::identity()))
		refuse("a reserved field is set: the program needs a later library");
	return params ? *params : defaults;
}

std::shared_ptr<Runtime> shared_runtime(const RuntimeParams &params)
{
	static std::mutex mutex;
	static std::map<std::pair<std::string, Policy>, std::weak_ptr<Runtime>> runtimes;
	const std::lock_guard lock(mutex);
	std::weak_ptr<Runtime> &entry = runtimes[{ params.domain, params.policy }];
	std::shared_ptr<Runtime> runtime = entry.lock();

	if (!runtime)
		entry = runtime = std::make_shared<Runtime>(params);
	return runtime;
}

Function function_of(const ptask_params &params)
{
	if (!params.function)
		return {};
	return [function = params.function, arg = params.arg](const Call &call) {
		const ptask_call seen = { call.gpu,
					  { call.extent.x, call.extent.y, call.extent.z },
					  call.arguments,
					  reinterpret_cast<ptask_call::ptask_view *>(
						  call.ports.data()) };

		if (const int result = function(&seen, arg))
			throw Error(EIO, "its function returned " + std::to_string(result));
	};
}

Kernel kernel_of(const ptask_params &params)
{
	Kernel kernel = { .source = text_of(params.source),
			  .entry = text_of(params.entry),
			  .emulated = function_of(params) };

	if (params.compiled)
		kernel.compiled = [handle = params.compiled] { return handle; };
	if (params.image)
		kernel.image.assign(static_cast<const char *>(params.image), params.image_bytes);
	return kernel;
}

Port made(const ptask_port *port)
{
	if (const std::optional<Port> &handle = given(port, "a port, or its partner,").made)
		return *handle;
	refuse("port " + port->name + " belongs to no ptask yet");
}

Port make_port(Ptask &ptask, const ptask_port &port)
{
	const auto shape = [&] { return given(port.shape, "a port's template").shape; };

	switch (port.kind) {
	case PTASK_INPUT:
		return ptask.input(port.name, shape(), port.binding);
	case PTASK_STICKY:
		return ptask.sticky(port.name, shape(), port.binding);
	case PTASK_OUTPUT:
		return port.partner ? ptask.output(port.name, shape(), made(port.partner)) :
				      ptask.output(port.name, shape());
	case PTASK_META:
		return ptask.meta(port.name, made(port.partner), shape().extent.x);
	case PTASK_SIZE:
		return ptask.size(port.name);
	case PTASK_IN_OUT:
		return ptask.in_out(port.name, made(port.partner));
	case PTASK_COUNT:
		ptask.count_of(made(port.partner));
		return {};
	case PTASK_CONSTANT:
		ptask.constant_bytes(port.value);
		return {};
	}
	refuse("port " + port.name + " is of no known kind");
}

void make_ports(ptask_graph &graph, Ptask &ptask, const ptask_params &params)
{
	try {
		for (size_t i = 0; i < params.port_count; i++) {
			ptask_port &port = given(given(params.ports ? params.ports + i : nullptr,
						       "the list of ports"),
						 "a port");

			if (port.made && port.kind < PTASK_COUNT)
				refuse("port " + port.name + " belongs to a ptask already");
			port.made = make_port(ptask, port);
		}
	} catch (const Error &) {
		graph.graph.terminate(); // or it could run without some of its arguments
		throw;
	}
}

ChannelParams channel_params_of(const ptask_channel_params &params)
{
	ChannelParams result = { .capacity = params.capacity,
				 .held = std::max(params.held, 1U),
				 .delivery = params.in_place ? Delivery::in_place : Delivery::host,
				 .name = text_of(params.name) };

	if (params.shape)
		result.shape = params.shape->shape;
	return result;
}

} // namespace

extern "C" {

int ptask_open_graph(ptask_graph **opened, const ptask_graph_params *params)
{
	return guarded([&] {
		const ptask_graph_params &with = known(params);
		ptask_graph *&result = given(opened, "the place for the graph");
		const std::shared_ptr<Runtime> runtime =
			shared_runtime({ .domain = text_of(with.domain),
					 .policy = static_cast<Policy>(with.policy) });
		const GraphParams asked = { text_of(with.name, "graph"), with.period_ns,
					    with.deadline_ns, with.proxy_from_push,
					    with.keeps_pools };

		result = new ptask_graph{ runtime, Graph(*runtime, asked) };
	});
}

int ptask_open_template(ptask_graph *graph, ptask_template **opened, ptask_template_kind kind,
			uint32_t stride, ptask_extent extent)
{
	return guarded([&] {
		ptask_template *&result = given(opened, "the place for the template");
		const Template shape = { static_cast<Template::Kind>(kind), stride,
					 extent_of(extent) };

		result = &given(graph, "the graph").templates.emplace_back(ptask_template{ shape });
	});
}

int ptask_open_port(ptask_graph *graph, ptask_port **opened, const ptask_port_params *params)
{
	return guarded([&] {
		const ptask_port_params &with = known(params);
		const auto *value = static_cast<const std::byte *>(with.value);
		ptask_port *&result = given(opened, "the place for the port");

		result = &given(graph, "the graph")
				  .ports.emplace_back(ptask_port{
					  text_of(with.name),
					  with.kind,
					  with.by_value ? Binding::parameter : Binding::global,
					  with.shape,
					  with.partner,
					  { value, value ? value + with.value_bytes : nullptr } });
	});
}

int ptask_open_ptask(ptask_graph *graph, ptask_ptask **opened, const ptask_params *params)
{
	return guarded([&] {
		const ptask_params &with = known(params);
		Graph &owner = given(graph, "the graph").graph;
		Ptask ptask = with.on_cpu ? owner.cpu_task(text_of(with.name), function_of(with)) :
					    owner.gpu_task(text_of(with.name), kernel_of(with));

		make_ports(*graph, ptask, with);
		graph->ptasks.push_back({ ptask });
		if (opened)
			*opened = &graph->ptasks.back();
	});
}

int ptask_open_channel(ptask_graph *graph, ptask_channel **opened, const ptask_port *from,
		       const ptask_port *to, const ptask_channel_params *params)
{
	return guarded([&] {
		const ChannelParams with = channel_params_of(known(params));
		Graph &owner = given(graph, "the graph").graph;
		Channel channel;

		if (from && to)
			owner.connect(made(from), made(to), with);
		else
			channel =
				from ? owner.output(made(from), with) : owner.input(made(to), with);
		graph->channels.push_back({ channel });
		if (opened)
			*opened = &graph->channels.back();
	});
}

int ptask_open_named_channel(ptask_graph *graph, ptask_channel **opened,
			     const ptask_peer_params *params, uint64_t wait_ns)
{
	return guarded([&] {
		const ptask_peer_params asked = known(params);
		const Runtime &runtime = *given(graph, "the graph").runtime;
		ptask_channel *&result = given(opened, "the place for the channel");
		PeerParams with = { .wait = timeout_of(wait_ns), .host_only = asked.host_only };

		if (asked.shape)
			with.shape = asked.shape->shape;
		graph->channels.push_back(
			{ (asked.is_input ? NamedChannel::input : NamedChannel::output)(
				runtime, asked.name ? asked.name : "", with) });
		result = &graph->channels.back();
	});
}

int ptask_set_geometry(ptask_ptask *ptask, ptask_extent grid, ptask_extent block,
		       uint32_t shared_bytes)
{
	return guarded([&] {
		given(ptask, "the ptask")
			.handle.set_geometry({ extent_of(grid), extent_of(block), shared_bytes });
	});
}

} // extern "C"
} // namespace ptask::detail
