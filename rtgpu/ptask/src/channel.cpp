// SPDX-License-Identifier: MIT
// The program's end of a channel.
#include <cstring>

#include <sys/resource.h>

#include "dataflow.hpp"
#include "errors.hpp"

namespace ptask {

using namespace detail;

namespace {

Pipe &checked(Pipe *pipe)
{
	if (!pipe)
		refuse("the handle stands for no channel");
	return *pipe;
}

Core &core_of(Pipe *pipe, bool is_input)
{
	if (is_input != !checked(pipe).from)
		refuse(pipe->describe() + (is_input ? " is an output: it can only be pulled" :
						      " is an input: it cannot be pulled"));
	if (!pipe->params.name.empty())
		refuse(pipe->describe() + " has a name, so only its peer pushes or pulls");
	return *pipe->flow->core;
}

void check_running(const Flow &flow)
{
	if (flow.phase == Flow::Phase::building)
		refuse("graph " + flow.params.name + " has not been run");
	if (flow.phase == Flow::Phase::terminated)
		throw Error(ECANCELED, "graph " + flow.params.name + " has been terminated");
}

void check_open(const Pipe &pipe)
{
	const Flow &flow = *pipe.flow;

	check_running(flow);
	if (flow.failure)
		throw Error(*flow.failure);
	if (pipe.has_ended || pipe.is_abandoned || flow.core->is_over)
		throw Error(
			EPIPE,
			pipe.describe() +
				(pipe.has_ended ?
					 " has been closed" :
				 pipe.is_abandoned ?
					 " has lost its reader: another of the ptask's inputs has ended" :
					 " has ended with the domain's run"));
}

void await(Pipe &pipe, Lock &lock, uint64_t until_ns, const char *what)
{
	if (pipe.changed.wait(lock, until_ns,
			      pipe.flow->is_periodic() ? 0 : pipe.flow->core->spin_ns))
		return;
	const bool is_drained = pipe.from && !pipe.pool->first_free && !pipe.size;

	throw Error(ETIMEDOUT, std::string("the wait for ") + what + " of " + pipe.describe() +
				       " has timed out" +
				       (is_drained ? "; its whole pool is in use, so drop "
						     "datablocks or raise ChannelParams::held" :
						     ""));
}

Block allocate_until(Pipe &pipe, uint64_t until_ns)
{
	Lock lock(pipe.flow->core->mutex);

	for (check_open(pipe); !pipe.pool->first_free; check_open(pipe))
		await(pipe, lock, until_ns, "a free datablock");
	Datablock *block = pipe.pool->take();

	block->valid = Spaces::only(host);
	return Handles::block(pipe.flow->core, block);
}

Block copy_of(Pipe &pipe, std::span<const std::byte> bytes, uint64_t until_ns)
{
	const Template &shape = pipe.shape();

	if (!fits(shape, bytes.size()))
		refuse(pipe.describe() + " takes " + shape.describe() + ", and not " +
		       std::to_string(bytes.size()) + " bytes");
	Block block = allocate_until(pipe, until_ns);
	Datablock &own = *Handles::of(block);

	own.count = bytes.size() / shape.stride;
	if (!bytes.empty())
		std::memcpy(own.host_address(), bytes.data(), bytes.size());
	return block;
}

// Whether the channel's reader can get at a block in its present memory.
bool is_within_reach(const Pipe &pipe, const Block &block)
{
	const Pool &pool = *Handles::of(block)->pool;
	const uint64_t needed = pipe.flow->gpus;

	return Handles::core(block) == pipe.flow->core &&
	       (pipe.to->reads_on_host() ||
		(pool.has_device && (pool.store->gpus & needed) == needed));
}

void push_until(Pipe &pipe, Block &block, uint64_t until_ns)
{
	Flow &flow = *pipe.flow;
	const int nice = flow.params.proxy_from_push ? getpriority(PRIO_PROCESS, 0) : 0;
	Lock lock(flow.core->mutex);

	for (check_open(pipe); pipe.size == pipe.params.capacity; check_open(pipe))
		await(pipe, lock, until_ns, "a free place");
	Handles::of(block)->nice = nice;
	append(pipe, Handles::take(block));
	settle_and_dispatch(*flow.core);
}

} // namespace

Block Channel::allocate(Timeout timeout)
{
	core_of(pipe, true);
	return allocate_until(*pipe, deadline_of(timeout));
}

void Channel::push(Block &&block, Timeout timeout)
{
	const uint64_t until_ns = deadline_of(timeout);

	core_of(pipe, true);
	if (block.shape() != shape())
		refuse(pipe->describe() + " takes " + shape().describe() +
		       ", and the datablock has " + block.shape().describe());
	if (!is_within_reach(*pipe, block)) {
		Block copy = copy_of(*pipe, block.read(), until_ns);

		push_until(*pipe, copy, until_ns);
		block = {};
		return;
	}
	if (pipe->flow->is_periodic() && pipe->to->reads_on_host())
		block.read(); // no worker copies for a periodic graph
	push_until(*pipe, block, until_ns);
}

void Channel::push(const Block &block, Timeout timeout)
{
	push(Block(block), timeout);
}

void Channel::push_bytes(std::span<const std::byte> bytes, Timeout timeout)
{
	const uint64_t until_ns = deadline_of(timeout);

	core_of(pipe, true);
	Block block = copy_of(*pipe, bytes, until_ns);

	push_until(*pipe, block, until_ns);
}

void Channel::close()
{
	Core &core = core_of(pipe, true);
	const Lock lock(core.mutex);

	if (pipe->flow->phase == Flow::Phase::terminated)
		return;
	check_running(*pipe->flow);
	end(*pipe);
	settle_and_dispatch(core);
}

Block Channel::pull(Timeout timeout)
{
	const uint64_t until_ns = deadline_of(timeout);
	Core &core = core_of(pipe, false);
	const Flow &flow = *pipe->flow;
	Lock lock(core.mutex);

	for (check_running(flow); !pipe->staged; check_running(flow)) {
		if (!core.is_over && (pipe->size || !pipe->has_ended))
			await(*pipe, lock, until_ns, "a datablock");
		else if (flow.failure)
			throw Error(*flow.failure);
		else
			return {};
	}
	Block block = Handles::block(flow.core, take_first(*pipe));

	settle_and_dispatch(core);
	return block;
}

void Channel::await_end(Timeout timeout)
{
	const uint64_t until_ns = deadline_of(timeout);
	const Flow &flow = *checked(pipe).flow;
	Lock lock(flow.core->mutex);

	if (pipe->params.name.empty())
		refuse(pipe->describe() + " has no name, and so no peer to wait for");
	// After a failure, an output may still have datablocks for a peer to come.
	for (check_running(flow);
	     !pipe->is_peer_done && !flow.core->is_over && (pipe->from || !flow.failure);
	     check_running(flow))
		await(*pipe, lock, until_ns, "the end");
	if (flow.failure)
		throw Error(*flow.failure);
}

const Template &Channel::shape() const
{
	return checked(pipe).shape();
}

unsigned int Channel::pool_size() const
{
	const Lock lock(checked(pipe).flow->core->mutex);

	check_running(*pipe->flow);
	return pipe->pool->size;
}

} // namespace ptask
