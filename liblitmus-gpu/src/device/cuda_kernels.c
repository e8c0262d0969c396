// SPDX-License-Identifier: MIT
/* The library's own kernels. As PTX, they need no toolkit at build time. */
#include "device/cuda_context.h"

#define SPIN_THREADS 256
#define WAVE_NS (60 * NS_PER_US)
#define MAX_WAVES 4096
#define COPY_THREADS 1024

/* clang-format off */
static const char ptx[] =
	".version 6.0\n"
	".target sm_50\n"
	".address_size 64\n"

	/*
	 * The synthetic kernel: waves of blocks that fill every SM and watch the GPU's clock. A
	 * real kernel of some length has many waves, and the hardware can start a more urgent
	 * stream's blocks between them, so one long wave would misrepresent it.
	 */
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
	"}\n"

	/*
	 * Moves @body bytes from offset @head on as vectors, and the @size - @body others one by
	 * one. A thread loads four vectors before it stores any, so one block keeps 64 KiB on the
	 * bus: about what PCIe 5 carries in a round trip.
	 */
	".visible .entry lgpu_copy(.param .u64 to, .param .u64 from, .param .u64 size,\n"
	"			   .param .u64 head, .param .u64 body)\n"
	".maxntid 1024, 1, 1\n"
	"{\n"
	"	.reg .pred %p<4>;\n"
	"	.reg .u32 %r<4>;\n"
	"	.reg .u64 %to, %from, %loose, %head, %body, %first, %threads, %step, %end, %a;\n"
	"	.reg .u64 %at<4>, %lo<4>, %hi<4>;\n"
	"	ld.param.u64 %to, [to];\n"
	"	ld.param.u64 %from, [from];\n"
	"	ld.param.u64 %loose, [size];\n"
	"	ld.param.u64 %head, [head];\n"
	"	ld.param.u64 %body, [body];\n"
	"	mov.u32 %r0, %tid.x;\n"
	"	mov.u32 %r1, %ntid.x;\n"
	"	mov.u32 %r2, %ctaid.x;\n"
	"	mov.u32 %r3, %nctaid.x;\n"
	"	cvt.u64.u32 %first, %r0;\n"
	"	mad.wide.u32 %first, %r1, %r2, %first;\n"
	"	mul.wide.u32 %threads, %r1, %r3;\n"
	"	shl.b64 %step, %threads, 4;\n"
	"	add.u64 %end, %head, %body;\n"
	"	mad.lo.u64 %at0, %first, 16, %head;\n"
	"VECTORS:\n"
	"	add.u64 %at1, %at0, %step;\n"
	"	add.u64 %at2, %at1, %step;\n"
	"	add.u64 %at3, %at2, %step;\n"
#define LOAD(n) \
	"	setp.lt.u64 %p" #n ", %at" #n ", %end;\n" \
	"	add.u64 %a, %from, %at" #n ";\n" \
	"	@%p" #n " ld.global.v2.u64 {%lo" #n ", %hi" #n "}, [%a];\n"
#define STORE(n) \
	"	add.u64 %a, %to, %at" #n ";\n" \
	"	@%p" #n " st.global.v2.u64 [%a], {%lo" #n ", %hi" #n "};\n"
	LOAD(0) LOAD(1) LOAD(2) LOAD(3)
	STORE(0) STORE(1) STORE(2) STORE(3)
	"	add.u64 %at0, %at3, %step;\n"
	"	@%p3 bra VECTORS;\n"
	"	sub.u64 %loose, %loose, %body;\n"
	"BYTES:	setp.ge.u64 %p0, %first, %loose;\n"
	"	@%p0 ret;\n"
	"	setp.ge.u64 %p1, %first, %head;\n"
	"	mov.u64 %at0, %first;\n"
	"	@%p1 add.u64 %at0, %first, %body;\n"
	"	add.u64 %a, %from, %at0;\n"
	"	ld.global.u8 %r0, [%a];\n"
	"	add.u64 %a, %to, %at0;\n"
	"	st.global.u8 [%a], %r0;\n"
	"	add.u64 %first, %first, %threads;\n"
	"	bra BYTES;\n"
	"}\n";
/* clang-format on */

int cuda_load_kernels(struct context *context)
{
	int blocks_per_sm = 0, err = CUDA(cuModuleLoadData, &context->module, ptx);

	err = err ?: CUDA(cuModuleGetFunction, &context->spin, context->module, "lgpu_spin");
	err = err ?: CUDA(cuModuleGetFunction, &context->copy, context->module, "lgpu_copy");
	if (!err)
		err = CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm,
			   context->spin, SPIN_THREADS, 0);
	context->blocks_per_wave = (unsigned int)blocks_per_sm * context->sm_count;
	return err;
}

int cuda_launch_spin(const struct context *context, cu_stream stream, uint64_t duration_ns)
{
	uint64_t waves = min_u64(sub_saturating(duration_ns, 1) / WAVE_NS + 1, MAX_WAVES);
	uint64_t wave_ns = duration_ns / waves;
	void *args[] = { &wave_ns };

	return CUDA(cuLaunchKernel, context->spin, (unsigned int)waves * context->blocks_per_wave,
		    1, 1, SPIN_THREADS, 1, 1, 0, stream, args, NULL);
}

int cuda_launch_copy(const struct context *context, cu_stream stream, const struct work *work)
{
	uint64_t to = (uintptr_t)work->to, from = (uintptr_t)work->from, size = work->size;
	uint64_t head = (to ^ from) % VECTOR_BYTES ? size : min_u64(-to % VECTOR_BYTES, size);
	uint64_t body = (size - head) / VECTOR_BYTES * VECTOR_BYTES;
	void *args[] = { &to, &from, &size, &head, &body };

	return CUDA(cuLaunchKernel, context->copy, work->blocks ?: context->sm_count, 1, 1,
		    COPY_THREADS, 1, 1, 0, stream, args, NULL);
}
