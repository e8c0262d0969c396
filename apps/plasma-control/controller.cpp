// SPDX-License-Identifier: MIT
#include "controller.h"

#include "device/kernel.h"

#include <algorithm>
#include <utility>

namespace rtgpu::plasma {
namespace {

using bench::check;

// A card answers within microseconds. An emulated one needs a CPU to answer at all.
constexpr uint64_t card_spin_ns = bench::ms, emulated_spin_ns = 20 * bench::us;

void throw_unless_launched(const char *failure)
{
	if (failure)
		throw std::runtime_error(std::string("cannot launch the kernel: ") + failure);
}

int warm_up_kernels(const lgpu_launch *on, void *failure)
{
	const char *&why = *static_cast<const char **>(failure);

	for (const bool echoes : { false, true })
		if (on->device == LGPU_DEVICE_CUDA && !why)
			why = cuda::launch({ .echoes = echoes }, on->stream);
	return 0;
}

// A token and its GPU's execution engine.
class Hold {
public:
	explicit Hold(lgpu_task *holder) : task(holder)
	{
		check(lgpu_token_acquire(task));
		if (lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE)) {
			const std::string why = lgpu_last_error();

			lgpu_token_release(task);
			throw std::runtime_error(why);
		}
	}

	Hold(const Hold &) = delete;

	~Hold()
	{
		if (task)
			release();
	}

	// Waits for the kernel's end.
	int release()
	{
		const int unlocked = lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE);
		const int released = lgpu_token_release(std::exchange(task, nullptr));

		return unlocked ? unlocked : released;
	}

private:
	lgpu_task *task;
};

} // namespace

bench::Domain make_private_domain(lgpu_device device)
{
	constexpr uint32_t flags =
		LGPU_DOMAIN_PRIVATE | LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES;

	try {
		return bench::Domain({ .flags = flags, .device = device });
	} catch (const std::runtime_error &error) {
		throw std::runtime_error(
			std::string("cannot set up the device: ") + error.what() +
			"; 'rtgpu doctor' says what this host offers" +
			(device == LGPU_DEVICE_CUDA ? ", and --device emulated needs no GPU" : ""));
	}
}

Controller::Controller(const char *domain, Schemes wanted, uint64_t idle_timeout_ns, StopFlag &flag)
	: stop(flag), plant(flag),
	  task(domain, { .name = "plasma-control", .release = LGPU_BEST_EFFORT })
{
	const char *failure = nullptr;

	check(lgpu_task_warm_up(task, warm_up_kernels, static_cast<void *>(&failure)));
	throw_unless_launched(failure);
	if (std::ranges::any_of(wanted, &Scheme::needs_copier))
		copier = std::make_unique<Copier>(domain, wanted, plant);
	else
		own_buffers = std::make_unique<Buffers>(task, wanted, plant);
	patience = { task.info().device == LGPU_DEVICE_CUDA ? card_spin_ns : emulated_spin_ns,
		     idle_timeout_ns };
}

std::string Controller::why_unavailable(const Scheme &scheme) const
{
	return scheme.needs_mapping() ? buffers().why_unmapped() : "";
}

const Scheme &Controller::quickest_scheme() const
{
	return why_unavailable(dmap_hpin).empty() ? dmap_hpin : hpin;
}

// Starts the kernel, and sleeps until that has ended or has been told to.
void Controller::attend(const Shot &shot, const Law &law, const lgpu_launch &on)
{
	const Scheme &scheme = *shot.scheme;
	const KernelArgs args = {
		.law = law,
		.input = &buffers().for_kernel(scheme.kernel_reads, on.gpu)->input,
		.output = &buffers().for_kernel(scheme.kernel_writes, on.gpu)->output,
		.outcome = &buffers().for_kernel(Memory::pinned, on.gpu)->outcome,
		.frames = frames_of(shot.cycles),
		.patience = patience,
		.echoes = shot.echoes,
	};
	// The others outwait the kernel, so that it is the one to say when its input has stopped.
	const Patience longer = { patience.spin_ns, 2 * patience.limit_ns };
	std::jthread emulated_kernel;
	std::future<void> copies;
	std::exception_ptr failure;

	buffers().clear_outcome();
	if (on.device == LGPU_DEVICE_CUDA)
		throw_unless_launched(cuda::launch(args, on.stream));
	else
		emulated_kernel = std::jthread(emulated::run, std::cref(args));
	try {
		if (scheme.needs_copier())
			copies = copier->serve(shot, longer);
		plant.send({ Request::fire, on.gpu, int(&scheme - schemes), shot.setting,
			     shot.cycles, shot.echoes, longer });
		while (buffers().outcome() == running && !plant.has_news())
			;
		if (buffers().outcome() == starved)
			throw std::runtime_error(
				"the kernel had no input for " +
				std::to_string(patience.limit_ns / bench::ms) +
				" ms, and turned the coils off; on a busy host, raise --idle-timeout-ms");
		// The outcome comes before the last answer, so news before it is bad, and throws.
		if (buffers().outcome() == running)
			plant.receive_cycles(shot.cycles);
	} catch (...) {
		failure = std::current_exception();
		plant.kill();
		buffers().abort(on.gpu);
	}
	if (copies.valid())
		copies.get(); // a failed copy is the cause of whatever else went wrong
	if (failure)
		std::rethrow_exception(failure);
}

std::optional<Cycles> Controller::fire(const Shot &shot)
{
	if (const std::string why = why_unavailable(*shot.scheme); !why.empty())
		throw std::runtime_error(shot.scheme->name + (": " + why));

	const Law law = design_law(shot.setting);
	std::optional<DeafWait> waiting(stop);
	if (check(lgpu_job_wait(task)) == LGPU_STOP)
		return {};
	Hold hold(task);
	waiting.reset();
	if (stop.is_asked)
		throw Stopped();

	lgpu_launch on;
	check(lgpu_engine_get_launch(task, &on));
	attend(shot, law, on);
	check(hold.release());
	check(lgpu_job_finish(task));
	return plant.receive_cycles(shot.cycles);
}

} // namespace rtgpu::plasma
