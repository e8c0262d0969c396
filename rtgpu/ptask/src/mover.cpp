// SPDX-License-Identifier: MIT
// A GPU's workers for copies. Each takes all the requests that have come, up to a limit in bytes.
#include "dataflow.hpp"
#include "errors.hpp"

namespace ptask::detail {

Mover::Mover(Core &runtime, int own_gpu, lgpu_direction way)
	: Worker(runtime), gpu(own_gpu), direction(way), destination(way == LGPU_IN ? gpu : host)
{
}

void Mover::request(Want &want)
{
	want.is_open = true;
	want.next = nullptr;
	(first ? last->next : first) = &want;
	last = &want;
	wake.notify();
}

int Mover::copy(std::span<const Move> batched)
{
	int result = begin_job_on(gpu);

	for (const auto &[want, source] : batched) {
		if (source == nowhere || result)
			continue;
		if (want->into) {
			lgpu_piece piece = want->into->piece(gpu, gpu);

			piece.from = want->block->pool->store->on_device.get();
			piece.from_offset = want->block->device_offset;
			result = lgpu_copy_across(task, &piece, gpu);
			continue;
		}
		const lgpu_piece piece = want->block->piece(destination, source);
		result = source == host || destination == host ?
				 batch.add(task, direction, piece) :
				 lgpu_copy_across(task, &piece, source);
	}
	return batch.flush(task, direction) ?: result;
}

void Mover::close(const Move &move, const std::optional<Error> &error)
{
	Want &want = *move.want;
	Pipe *pipe = want.pipe;
	const bool has_moved = !want.into && move.source != nowhere && !error &&
			       !want.block->valid.has(destination);

	if (has_moved)
		want.block->valid.add(destination);
	want.is_open = false;
	if (!pipe) {
		want.error = error;
		core.delivered.notify();
		return;
	}
	Flow &flow = *pipe->flow;

	(destination == host ? flow.statistics.copies_out :
	 move.source == host ? flow.statistics.copies_in :
			       flow.statistics.migrations) += has_moved;
	release(core, want.block);
	if (error && !core.is_over) {
		fail(flow, Error(error->code(), pipe->describe() + ": " + error->what()));
		drop_unstaged(*pipe);
	}
	advance(*pipe);
	leave(flow);
}

void Mover::step(Lock &lock)
{
	constexpr size_t most_bytes = 2 << 20; // its first block waits for its last
	std::optional<Error> error;
	size_t count = 0, bytes = 0;
	int result = 0;

	if (!first) {
		sleep(lock);
		return;
	}
	for (; first && count < moves.size() && bytes < most_bytes; first = first->next) {
		const Datablock &block = *first->block;
		const bool is_needed =
			(first->into || !block.valid.has(destination)) &&
			(!first->pipe || first->pipe->flow->phase == Flow::Phase::running);
		const int source = destination == host ? gpu : block.valid.source();

		moves[count++] = { first, is_needed ? source : nowhere };
		bytes += is_needed ? block.bytes() : 0;
	}
	if (bytes) {
		const Unlocked unlocked(lock);

		result = copy({ moves.data(), count });
		if (result)
			error = result < 0 ? library_error(result, "a copy has failed") :
					     Error(EPIPE, "the domain's run has ended");
		end_job();
	}
	if (result == LGPU_STOP)
		end_run(core);
	for (const Move &move : std::span(moves.data(), count))
		close(move, error);
	settle_and_dispatch(core);
}

} // namespace ptask::detail
