// SPDX-License-Identifier: MIT
// A graph in Graphviz's language. Names appear only as quoted labels.
#include "model.hpp"

namespace ptask {

using namespace detail;

namespace {

// In a label a backslash begins an escape, and an ampersand an entity.
std::string quoted(const std::string &text)
{
	std::string result = "\"";

	for (const char c : text) {
		if (c == '"' || c == '\\')
			result += '\\';
		result += c == '&' ? "&amp;" : c == '\n' ? "\\n" : std::string(1, c);
	}
	return result + '"';
}

std::string title_of(const GraphParams &params)
{
	if (!params.period_ns)
		return params.name;
	return params.name + "\nperiod " + std::to_string(params.period_ns / 1000) +
	       " us, deadline " + std::to_string(params.deadline_ns / 1000) + " us";
}

std::string draw(const Node &node)
{
	return "\tp" + std::to_string(node.index) + " [label=" + quoted(node.name) +
	       (node.on_gpu ? ", shape=box, style=filled, fillcolor=\"#d7e8f7\"" :
			      ", shape=ellipse") +
	       "];\n";
}

std::string draw(const Pipe &pipe, size_t index)
{
	const auto vertex = [&](const Socket *socket) {
		return socket ? "p" + std::to_string(socket->node->index) :
				"c" + std::to_string(index);
	};
	const Socket::Role role = pipe.to ? pipe.to->role : Socket::Role::input;
	std::string text, ports = pipe.port->name;

	if (pipe.from && pipe.to)
		ports = pipe.from->name + " → " + ports;
	else if (pipe.params.name.empty())
		text = "\t" + vertex(nullptr) + " [shape=point];\n";
	else
		text = "\t" + vertex(nullptr) + " [shape=cds, label=" + quoted(pipe.params.name) +
		       "];\n";
	return text + "\t" + vertex(pipe.from) + " -> " + vertex(pipe.to) +
	       " [label=" + quoted(ports + "\n" + pipe.shape().describe()) +
	       (role == Socket::Role::input  ? "" :
		role == Socket::Role::sticky ? ", style=dashed" :
					       ", style=dotted") +
	       "];\n";
}

} // namespace

std::string Graph::dot() const
{
	std::string text = "digraph {\n\tlabel=" + quoted(title_of(flow->params)) +
			   ";\n\tlabelloc=t;\n\tedge [fontsize=9];\n";

	for (const Node &node : flow->nodes)
		text += draw(node);
	for (size_t i = 0; i < flow->pipes.size(); i++)
		text += draw(flow->pipes[i], i);
	return text + "}\n";
}

} // namespace ptask
