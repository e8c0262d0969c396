// SPDX-License-Identifier: MIT
#include "device/platform.h"

#include "common/error.h"
#include "device/kernels.h"

#include <cstdlib>

namespace rtgpu::gesture {
namespace {

using bench::check;

template <typename T>
T *address(Gpu::Buffer buffer, const lgpu_launch &on)
{
	return static_cast<T *>(lgpu_buffer_address(static_cast<lgpu_buffer *>(buffer), on.gpu));
}

class ArbitratedGpu final : public Gpu {
public:
	explicit ArbitratedGpu(const bench::Task &as) : task(as) {}

	Buffer allocate(size_t bytes) override { return task.buffer(bytes); }
	void *pin(size_t bytes) override { return task.pinned(bytes); }

	// A declared task's jobs are its frames, and the caller waits for them.
	void begin(int) override
	{
		if (!is_declared)
			check(lgpu_job_wait(task));
		check(lgpu_token_acquire(task));
	}

	void copy_in(Buffer to, const void *from, size_t bytes) override
	{
		check(lgpu_copy_in(task, static_cast<lgpu_buffer *>(to), from, bytes));
	}

	void transform(const Projection (&projections)[camera_count], Buffer pair,
		       Buffer cloud) override
	{
		run(lgpu_execute, [&](const lgpu_launch &on) {
			return transform_pair(on.stream, projections, address<Depth>(pair, on),
					      address<RawCell>(cloud, on));
		});
	}

	void filter(Size grid, Buffer cloud, Buffer smooth) override
	{
		run(lgpu_execute, [&](const lgpu_launch &on) {
			const RawCell *raw = address<RawCell>(cloud, on);

			return gesture::filter(on.stream, grid, raw, raw,
					       address<Cell>(smooth, on));
		});
	}

	void copy_out(void *to, Buffer from, size_t bytes) override
	{
		check(lgpu_copy_out(task, to, static_cast<lgpu_buffer *>(from), bytes));
	}

	void end() override { check(lgpu_token_release(task)); }
	void wait(int) override {}

	// CUDA loads a kernel at its first launch, which must not fall into a job.
	void warm_up()
	{
		Buffer in = allocate(sizeof(RawCell)), out = allocate(sizeof(RawCell));
		const Projection dot = { .frame = { 1, 1 }, .grid = { 1, 1 } };

		run(lgpu_task_warm_up, [&](const lgpu_launch &on) {
			RawCell *raw = address<RawCell>(out, on);
			const char *cause = gesture::transform(on.stream, dot,
							       address<Depth>(in, on), raw, true);

			return cause ? cause :
				       gesture::filter(on.stream, dot.grid, raw, raw,
						       address<Cell>(in, on));
		});
	}

private:
	template <typename Launch>
	void run(decltype(lgpu_execute) *call, Launch launch)
	{
		struct Work {
			Launch launch;
			const char *cause;
		} work = { launch, nullptr };
		const auto enter = [](const lgpu_launch *on, void *arg) {
			Work &given = *static_cast<Work *>(arg);

			given.cause = given.launch(*on);
			return given.cause ? -EIO : 0;
		};

		if (call(task, enter, &work))
			throw Failure(std::string("a kernel failed: ") +
				      (work.cause ? work.cause : lgpu_last_error()));
	}

	const bench::Task &task;
	const bool is_declared = lgpu_task_is_declared();
};

} // namespace

Platform::Platform(lgpu_device device, bool is_real_time)
	: is_shared(lgpu_task_is_declared() || std::getenv("LGPU_DOMAIN"))
{
	const std::string name = bench::unique_name();
	const uint32_t flags = LGPU_DOMAIN_PRIVATE | LGPU_DOMAIN_FREE_RUNNING |
			       (is_real_time ? 0 : LGPU_DOMAIN_NO_CPU_PRIORITIES);
	const lgpu_domain_params params = { .name = name.c_str(),
					    .flags = flags,
					    .device = device };
	lgpu_domain *made = nullptr;

	if (is_shared ? lgpu_domain_open(&made, std::getenv("LGPU_DOMAIN")) :
			lgpu_domain_create(&made, &params))
		throw Failure(
			std::string("cannot set up the device: ") + lgpu_last_error() +
			(is_shared ?
				 "; check $LGPU_DOMAIN" :
				 "; 'rtgpu doctor' says what this host offers, and --device emulated needs no GPU"));
	domain.reset(made);
	if (!is_emulated() && !cuda::is_built())
		throw Failure(
			"this build has no CUDA kernels; build it with nvcc, or give --device emulated");
}

const bench::Task &Platform::task()
{
	if (!own_task) {
		const std::string name = "gesture-" + std::to_string(gettid());

		own_task.emplace(info().name, lgpu_task_params{ .name = name.c_str(),
								.release = LGPU_BEST_EFFORT });
	}
	return *own_task;
}

Gpu &Platform::gpu()
{
	if (own_gpu)
		return *own_gpu;
	if (!is_shared && !is_emulated())
		return *(own_gpu = open_plain_cuda());
	auto arbitrated = std::make_unique<ArbitratedGpu>(task());

	arbitrated->warm_up();
	return *(own_gpu = std::move(arbitrated));
}

} // namespace rtgpu::gesture
