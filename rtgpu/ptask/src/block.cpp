// SPDX-License-Identifier: MIT
// The program's references to datablocks.
#include "dataflow.hpp"
#include "errors.hpp"

namespace ptask {

void detail::fulfil(Core &core, Mover &mover, Want &want, Lock &lock)
{
	mover.request(want);
	while (want.is_open)
		core.delivered.wait(lock, LGPU_FOREVER, core.spin_ns);
	if (want.error)
		throw Error(*want.error);
}

void detail::bring_to_host(Core &core, Datablock &block, Lock &lock)
{
	if (block.valid.on_host)
		return;
	Want want = { .block = &block };

	fulfil(core, *core.lanes[block.valid.source()].out, want, lock);
}

using namespace detail;

namespace {

Datablock &checked(Datablock *block)
{
	if (!block)
		refuse("the handle stands for no datablock");
	return *block;
}

void make_exclusive(Core &core, Datablock &block)
{
	Lock lock(core.mutex);

	if (block.references > 1 || block.pool->is_read_only)
		refuse("a datablock that has other references cannot change");
	bring_to_host(core, block, lock);
	block.valid = Spaces::only(host);
}

} // namespace

Block::Block(const Block &other) : core(other.core), block(other.block)
{
	if (!block)
		return;
	const Lock lock(core->mutex);

	block->references++;
}

Block::Block(Block &&other) noexcept
	: core(std::move(other.core)), block(std::exchange(other.block, nullptr))
{
}

Block &Block::operator=(Block other) noexcept
{
	std::swap(core, other.core);
	std::swap(block, other.block);
	return *this;
}

Block::~Block()
{
	if (!block)
		return;
	Lock lock(core->mutex);

	release(*core, block);
	settle_and_dispatch(*core);
	core->reap(lock);
}

const Template &Block::shape() const
{
	return checked(block).pool->shape;
}

size_t Block::count() const
{
	return checked(block).count;
}

bool Block::is_on_host() const
{
	const Spaces &valid = checked(block).valid;
	const Lock lock(core->mutex);

	return valid.on_host;
}

uint64_t Block::gpus() const
{
	const Spaces &valid = checked(block).valid;
	const Lock lock(core->mutex);

	return valid.gpus;
}

std::span<const std::byte> Block::view() const
{
	Datablock &viewed = checked(block);
	Lock lock(core->mutex);

	bring_to_host(*core, viewed, lock);
	return { viewed.host_address(), viewed.bytes() };
}

std::span<std::byte> Block::edit()
{
	Datablock &edited = checked(block);

	make_exclusive(*core, edited);
	return { edited.host_address(), edited.bytes() };
}

void Block::resize(size_t count)
{
	if (!shape().is_variable() || count > shape().extent.points())
		refuse("a datablock of " + shape().describe() + " cannot have " +
		       std::to_string(count));
	make_exclusive(*core, *block);
	block->count = count;
}

} // namespace ptask
