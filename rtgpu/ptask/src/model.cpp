// SPDX-License-Identifier: MIT
#include "model.hpp"

namespace ptask {

std::string Template::describe() const
{
	std::string text = (is_variable() ? "up to " : "") + std::to_string(extent.x);

	if (kind == Kind::records || kind == Kind::opaque)
		return text + (kind == Kind::records ? " bytes of records" : " opaque bytes");
	if (extent.y != 1 || extent.z != 1)
		text.append("x").append(std::to_string(extent.y));
	if (extent.z != 1)
		text.append("x").append(std::to_string(extent.z));
	return text + (extent.points() == 1 ? " element of " : " elements of ") +
	       std::to_string(stride) + " bytes";
}

namespace detail {

const Template &Pipe::shape() const
{
	return port->shape;
}

std::string Pipe::describe() const
{
	return (to ? "the channel to " : "the channel from ") + port->describe();
}

bool Socket::reads_on_host() const
{
	return !node->on_gpu || role == Role::size || binding == Binding::parameter;
}

std::string Socket::describe() const
{
	return node->name + "." + name;
}

size_t Argument::bytes() const
{
	if (kind != Kind::port)
		return kind == Kind::count ? sizeof(uint32_t) : value.size();
	return socket->binding == Binding::parameter ? socket->shape.bytes() : sizeof(void *);
}

std::string Node::describe() const
{
	return "ptask " + name + " of graph " + flow->params.name;
}

Port Handles::port(Socket *socket)
{
	Port handle;

	handle.socket = socket;
	return handle;
}

Ptask Handles::ptask(Node *node)
{
	Ptask handle;

	handle.node = node;
	return handle;
}

Channel Handles::channel(Pipe *pipe)
{
	Channel handle;

	handle.pipe = pipe;
	return handle;
}

Block Handles::block(std::shared_ptr<Core> core, Datablock *block)
{
	Block handle;

	handle.core = std::move(core);
	handle.block = block;
	return handle;
}

} // namespace detail
} // namespace ptask
