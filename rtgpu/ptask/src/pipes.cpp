// SPDX-License-Identifier: MIT
// The channels' part of dataflow.hpp.
#include "dataflow.hpp"

namespace ptask::detail {
namespace {

void set_occupied(Socket &input, bool is_occupied)
{
	if (input.is_occupied == is_occupied)
		return;
	input.is_occupied = is_occupied;
	input.node->unoccupied += is_occupied ? -1 : 1;
}

bool is_staged(const Pipe &pipe, const Datablock &block)
{
	// A sticky port keeps its block, so it must not take one whose kernel may yet fail.
	if (block.making_on != nowhere)
		return pipe.to && pipe.to->role != Socket::Role::sticky && pipe.destination != host;
	return pipe.destination == nowhere || block.valid.has(pipe.destination);
}

void send_for(Pipe &pipe, Datablock &block)
{
	Core &core = *pipe.flow->core;

	block.references++;
	pipe.flow->busy++;
	pipe.want.pipe = &pipe;
	pipe.want.block = &block;
	if (pipe.destination == host)
		core.lanes[block.valid.source()].out->request(pipe.want);
	else
		core.lanes[pipe.destination].in->request(pipe.want);
}

void note_room(Pipe &pipe)
{
	if (!pipe.from) {
		pipe.changed.notify();
	} else if (pipe.size == pipe.params.capacity) {
		pipe.from->node->overfull--;
		touch(*pipe.from->node);
	}
}

void drop_last(Pipe &pipe)
{
	release(*pipe.flow->core, pipe.at(--pipe.size).block);
	pipe.staged = std::min(pipe.staged, pipe.size);
	note_room(pipe);
	if (pipe.to && pipe.to->role != Socket::Role::sticky)
		set_occupied(*pipe.to, pipe.staged);
}

} // namespace

void release(Core &core, Datablock *block)
{
	Pool &pool = *block->pool;

	if (--block->references)
		return;
	if (!pool.first_free && pool.maker)
		touch(*pool.maker);
	pool.put(block);
	core.has_unused_store |= pool.store->is_retired && !pool.store->blocks_in_use;
}

void append(Pipe &pipe, Datablock *block)
{
	Flow &flow = *pipe.flow;

	if (pipe.is_abandoned) {
		release(*flow.core, block);
		return;
	}
	pipe.at(pipe.size++) = { block, flow.is_periodic() ? lgpu_now_ns() : ++flow.stamps };
	if (pipe.size > pipe.params.capacity)
		pipe.from->node->overfull++;
	advance(pipe);
}

Datablock *take_first(Pipe &pipe)
{
	Datablock *block = pipe.at(0).block;

	pipe.head = pipe.head + 1 < pipe.ring.size() ? pipe.head + 1 : 0;
	pipe.size--;
	pipe.staged--;
	note_room(pipe);
	if (pipe.to && pipe.to->role != Socket::Role::sticky)
		set_occupied(*pipe.to, pipe.staged);
	return block;
}

void advance(Pipe &pipe)
{
	Socket *reader = pipe.to;

	if (pipe.flow->phase != Flow::Phase::running || pipe.flow->core->is_over)
		return;
	while (pipe.staged < pipe.size && is_staged(pipe, *pipe.at(pipe.staged).block))
		pipe.staged++;
	if (pipe.staged < pipe.size && !pipe.want.is_open)
		if (Datablock &block = *pipe.at(pipe.staged).block; block.making_on == nowhere)
			send_for(pipe, block);
	if (!pipe.staged)
		return;
	if (!reader) {
		pipe.changed.notify();
		return;
	}
	while (reader->role == Socket::Role::sticky && pipe.staged)
		if (Datablock *former = std::exchange(reader->kept, take_first(pipe)))
			release(*pipe.flow->core, former);
	set_occupied(*reader, true);
	touch(*reader->node);
}

void end(Pipe &pipe)
{
	pipe.has_ended = pipe.flow->has_ending = true;
	pipe.changed.notify();
	if (pipe.to)
		touch(*pipe.to->node);
}

void drop_unstaged(Pipe &pipe)
{
	while (pipe.size > pipe.staged)
		drop_last(pipe);
	end(pipe);
}

void withdraw(Pipe &pipe, const Datablock *block)
{
	if (pipe.size && pipe.at(pipe.size - 1).block == block)
		drop_last(pipe);
	end(pipe);
}

void abandon(Pipe &pipe)
{
	pipe.is_abandoned = pipe.flow->has_ending = true;
	while (pipe.size)
		drop_last(pipe);
	if (pipe.to && pipe.to->kept) {
		release(*pipe.flow->core, std::exchange(pipe.to->kept, nullptr));
		set_occupied(*pipe.to, false);
	}
	pipe.changed.notify();
	if (pipe.from)
		touch(*pipe.from->node);
}

} // namespace ptask::detail
