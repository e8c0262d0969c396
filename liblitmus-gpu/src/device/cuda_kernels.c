// SPDX-License-Identifier: MIT
/*
 * The synthetic kernel: waves of blocks that fill every SM and watch the GPU's clock. A real kernel
 * of some length has many waves, and the hardware can start a more urgent stream's blocks between
 * them, so one long wave would misrepresent it. As PTX, it needs no toolkit at build time.
 */
#include "device/cuda_context.h"

#define BLOCK_THREADS 256
#define WAVE_NS (60 * NS_PER_US)
#define MAX_WAVES 4096

static const char spin_ptx[] = ".version 6.0\n"
			       ".target sm_50\n"
			       ".address_size 64\n"
			       ".visible .entry lgpu_spin(.param .u64 wave_ns)\n"
			       "{\n"
			       "	.reg .pred %p;\n"
			       "	.reg .u32 %thread;\n"
			       "	.reg .u64 %now, %end;\n"
			       "	mov.u32 %thread, %tid.x;\n"
			       "	setp.ne.u32 %p, %thread, 0;\n"
			       "	@%p bra HOLD;\n"
			       "	ld.param.u64 %end, [wave_ns];\n"
			       "	mov.u64 %now, %globaltimer;\n"
			       "	add.u64 %end, %end, %now;\n"
			       "WATCH:	mov.u64 %now, %globaltimer;\n"
			       "	setp.lt.u64 %p, %now, %end;\n"
			       "	@%p bra WATCH;\n"
			       "HOLD:	barrier.sync 0;\n"
			       "	ret;\n"
			       "}\n";

int cuda_load_spin(struct context *context)
{
	int blocks_per_sm = 0, err = CUDA(cuModuleLoadData, &context->module, spin_ptx);

	err = err ?: CUDA(cuModuleGetFunction, &context->spin, context->module, "lgpu_spin");
	if (!err)
		err = CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm,
			   context->spin, BLOCK_THREADS, 0);
	context->blocks_per_wave = (unsigned int)blocks_per_sm * context->sm_count;
	return err;
}

int cuda_launch_spin(const struct context *context, cu_stream stream, uint64_t duration_ns)
{
	uint64_t waves = min_u64(sub_saturating(duration_ns, 1) / WAVE_NS + 1, MAX_WAVES);
	uint64_t wave_ns = duration_ns / waves;
	void *args[] = { &wave_ns };

	return CUDA(cuLaunchKernel, context->spin, (unsigned int)waves * context->blocks_per_wave,
		    1, 1, BLOCK_THREADS, 1, 1, 0, stream, args, NULL);
}
