// SPDX-License-Identifier: MIT
#include "copier.h"

namespace rtgpu::plasma {

using bench::check;

Copier::Copier(const char *domain, Schemes wanted, PlantProcess &plant)
	: thread(&Copier::work_until_closed, this)
{
	try {
		post([&] {
			task = std::make_unique<bench::Task>(
				domain, lgpu_task_params{ .name = "plasma-copier",
							  .release = LGPU_BEST_EFFORT });
			owned = std::make_unique<Buffers>(*task, wanted, plant);
		}).get();
	} catch (...) {
		close();
		throw;
	}
}

Copier::~Copier()
{
	close();
}

void Copier::close()
{
	{
		const std::lock_guard lock(mutex);
		is_closing = true;
	}
	changed.notify_one();
	thread.join();
}

std::future<void> Copier::post(std::function<void()> work)
{
	const std::lock_guard lock(mutex);

	posted = std::packaged_task<void()>(std::move(work));
	changed.notify_one();
	return posted.get_future();
}

void Copier::work_until_closed()
{
	for (;;) {
		std::unique_lock lock(mutex);

		changed.wait(lock, [this] { return posted.valid() || is_closing; });
		if (!posted.valid())
			break;
		std::packaged_task<void()> work = std::move(posted);
		lock.unlock();
		work();
	}
	task.reset();
}

// False if the shot has ended early.
bool Copier::copy_cycle(const Scheme &scheme, Tag tag, Patience patience) const
{
	Port *host = owned->pinned();
	Frame input;

	if (await_frame(&host->input, tag, patience, input) == Arrival::pending)
		return false;
	if (scheme.copies_in())
		check(lgpu_copy_in_at(*task, owned->in(scheme.kernel_reads), offsetof(Port, input),
				      &host->input, sizeof(Frame)));
	if (arrival_of(input, tag) == Arrival::aborted)
		return false;
	// The kernel is quicker than a copy's start, so on a card the first try has the answer.
	for (Wait wait(patience);;) {
		check(lgpu_copy_out_at(*task, &host->output, owned->in(scheme.kernel_writes),
				       offsetof(Port, output), sizeof(Frame)));
		const Arrival arrival = arrival_of(load_frame(&host->output), tag);
		if (arrival != Arrival::pending || !wait.pause())
			return arrival == Arrival::whole;
	}
}

std::future<void> Copier::serve(const Shot &shot, Patience patience)
{
	return post([this, shot, patience] {
		const uint32_t frames = frames_of(shot.cycles);

		task->enter();
		for (uint32_t frame = 0; frame < frames; frame++)
			if (!copy_cycle(*shot.scheme, tag_for(frame, frames), patience))
				break;
		check(lgpu_token_release(*task));
		check(lgpu_job_finish(*task));
	});
}

} // namespace rtgpu::plasma
