// SPDX-License-Identifier: MIT
// How datablocks move through a running graph, and ptasks through their states. The runtime's mutex
// is held for every call, and none allocates.
//
// A change only marks the ptasks that it touches. Whoever makes changes then calls settle(), which
// queues those that have become ready, and Core::dispatch(), which wakes workers for them.
#pragma once

#include "core.hpp"

namespace ptask::detail {

void touch(Node &node);
void settle(Core &core);

inline void settle_and_dispatch(Core &core)
{
	settle(core);
	core.dispatch();
}

void release(Core &core, Datablock *block);

// Takes a reference over. The channel must have a place left.
void append(Pipe &pipe, Datablock *block);
// Of a channel that has a staged block. The reference is the caller's.
Datablock *take_first(Pipe &pipe);
// Stages the blocks that have reached the channel's destination, and asks for the next.
void advance(Pipe &pipe);
// Nothing more will be appended.
void end(Pipe &pipe);
// The same, after it has dropped what is not staged, or a last block that was never made.
void drop_unstaged(Pipe &pipe);
void withdraw(Pipe &pipe, const Datablock *block);
// Nothing more will be read: it drops what it has, and what comes.
void abandon(Pipe &pipe);

// Ends the graph's sources and input channels, so that all else drains. The first cause counts, but
// a ptask's outranks any other: a copy may be the first to meet a kernel's fault.
void fail(Flow &flow, const Error &cause, bool is_a_ptasks = false);
// Stops a graph at once: nothing more is queued, and all that wait are woken.
void halt(Flow &flow);
// Gives up every block that a halted graph, which is not busy, still has.
void empty(Flow &flow);
void end_run(Core &core);
void leave(Flow &flow); // one of what Flow::busy counts is done

// Whether a ptask could be invoked on @gpu right after the earlier members of its segment.
bool can_join_segment(const Node &node, int gpu);

// Invokes a ptask in @space. With @passes_on its outputs enter their channels at once, so that
// their readers can join the same hold.
void fire(Node &node, int space, bool passes_on);
// @also_on_host: the outputs that are read there have been copied out.
void complete(Node &node, int space, bool has_passed_on, bool also_on_host = false);
// Whether any channel of an output needs its block on the host.
bool is_read_on_host(const Socket &output);

} // namespace ptask::detail
