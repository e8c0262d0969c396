// SPDX-License-Identifier: MIT
/*
 * The wrappers. Each makes the same call of the same entry point as the program did; a copy makes
 * one for each chunk. So stream order, and what blocks the caller, are left to the driver.
 */
#include "entries.h"
#include "shim.h"

/* The driver sends up to this much through the execution engine, and no lock pays for less. */
#define SMALL_COPY_BYTES (24 << 10)
#define FIRST_TWIN_VERSION 7000

/* Any argument that is only passed on. Each fits a register, and none is floating-point. */
typedef uintptr_t word;

static cu_stream stream_of(const struct entry *entry, cu_stream stream)
{
	return stream ?: entry->is_per_thread ? CUABI_STREAM_PER_THREAD : CUABI_STREAM_LEGACY;
}

static struct call call_of(const struct entry *entry, enum counter kind, cu_stream stream)
{
	return (struct call){ entry->symbol, kind, LGPU_ENGINE_EXECUTE, stream_of(entry, stream),
			      (uintptr_t)entry };
}

static struct call launch_of(const struct entry *entry, enum counter kind, void *code,
			     const unsigned int grid[3], cu_stream stream)
{
	struct call call = call_of(entry, kind, stream);

	call.code = (uintptr_t)code;
	call.shape = grid[0] | (uint64_t)grid[1] << 32 | (uint64_t)grid[2] << 48;
	return call;
}

static struct call fill_of(const struct entry *entry, size_t elements, cu_stream stream)
{
	struct call call = call_of(entry, COUNT_FILLS, stream);

	call.shape = elements;
	return call;
}

static bool is_on_gpu(int type, cu_address address)
{
	return type == CUABI_MEMORYTYPE_UNIFIED ? driver_is_on_gpu(address) :
						  type != CUABI_MEMORYTYPE_HOST;
}

struct end {
	int type;
	cu_address address;
};

static struct call copy_of(const struct entry *entry, struct end to, struct end from, size_t bytes,
			   size_t unit, cu_stream stream)
{
	struct call call = call_of(entry, COUNT_COPIES, stream);

	call.bytes = bytes;
	call.unit = unit;
	if (bytes > SMALL_COPY_BYTES && !is_on_gpu(to.type, to.address))
		call.engine = LGPU_ENGINE_COPY_OUT;
	else if (bytes > SMALL_COPY_BYTES && !is_on_gpu(from.type, from.address))
		call.engine = LGPU_ENGINE_COPY_IN;
	call.shape = call.engine;
	return call;
}

#define END(side) ((struct end){ (side).type, (side).device })

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* The body has its entry in @entry and the driver's function in @real, and sets @result. */
#define WRAP(symbol, parameters, ...) \
	EXPORT int symbol parameters \
	{ \
		struct entry *entry = &entry_##symbol; \
		int (*real) parameters = load_acquire(&entry->real) ?: entry_resolve(entry); \
		int result; \
		if (!real) \
			return CUABI_ERROR_NOT_FOUND; \
		__VA_ARGS__; \
		return result; \
	}

#define WORDS_1 word a
#define WORDS_2 WORDS_1, word b
#define WORDS_3 WORDS_2, word c
#define WORDS_4 WORDS_3, word d
#define WORDS_5 WORDS_4, word e
#define WORDS_6 WORDS_5, word f

#define ONCE(description, ...) \
	struct call call = description; \
	call_begin(&call); \
	result = real(__VA_ARGS__); \
	call_end(&call, result)

/* The arguments are those of the chunk of @call.bytes that starts at @done. */
#define CHUNKS(description, ...) \
	struct call call = description; \
	size_t done = 0, total = call.bytes; \
	do { \
		call.bytes = total - done; \
		call_begin(&call); \
		result = real(__VA_ARGS__); \
		call_end(&call, result); \
		done += call.bytes; \
	} while (!result && done < total)

#define BLOCKING(...) arbiter_sync_begin(); __VA_ARGS__; arbiter_sync_end()

#define GET_ADDRESS_WITH(symbol, parameters, ...) WRAP(symbol, parameters, \
	result = real(name, found, version, __VA_ARGS__); \
	if (!result && *found) \
		*found = entry_for(name, version, *found))
#define GET_ADDRESS(symbol) GET_ADDRESS_WITH(symbol, \
	(const char *name, void **found, int version, WORDS_1), a)
#define GET_ADDRESS_V2(symbol) GET_ADDRESS_WITH(symbol, \
	(const char *name, void **found, int version, WORDS_2), a, b)

#define GRID_LAUNCH launch_of(entry, COUNT_KERNELS, code, (unsigned int[]){ x, y, z }, stream)
#define GRID void *code, unsigned int x, unsigned int y, unsigned int z
#define LAUNCH(symbol) WRAP(symbol, (GRID, WORDS_4, cu_stream stream, word e, word f), \
	ONCE(GRID_LAUNCH, code, x, y, z, a, b, c, d, stream, e, f))
#define LAUNCH_COOPERATIVE(symbol) WRAP(symbol, (GRID, WORDS_4, cu_stream stream, word e), \
	ONCE(GRID_LAUNCH, code, x, y, z, a, b, c, d, stream, e))
#define LAUNCH_EX(symbol) WRAP(symbol, (const struct cu_launch_config *how, void *code, WORDS_2), \
	if (!how) \
		return real(how, code, a, b); \
	ONCE(launch_of(entry, COUNT_KERNELS, code, how->grid, how->stream), how, code, a, b))
#define LAUNCH_GRAPH(symbol) WRAP(symbol, (void *graph, cu_stream stream), \
	ONCE(launch_of(entry, COUNT_GRAPHS, graph, (unsigned int[3]){ 0 }, stream), graph, stream))

#define LINE(to_type, from_type, stream) \
	copy_of(entry, (struct end){ CUABI_MEMORYTYPE_##to_type, to }, \
		(struct end){ CUABI_MEMORYTYPE_##from_type, from }, size, 1, stream)
#define COPY(symbol, to_type, from_type) WRAP(symbol, \
	(cu_address to, cu_address from, size_t size), \
	BLOCKING(CHUNKS(LINE(to_type, from_type, NULL), to + done, from + done, call.bytes)))
#define COPY_ASYNC(symbol, to_type, from_type) WRAP(symbol, \
	(cu_address to, cu_address from, size_t size, cu_stream stream), \
	CHUNKS(LINE(to_type, from_type, stream), to + done, from + done, call.bytes, stream))
#define COPY_ANY(symbol) COPY(symbol, UNIFIED, UNIFIED)
#define COPY_IN(symbol) COPY(symbol, DEVICE, HOST)
#define COPY_OUT(symbol) COPY(symbol, HOST, DEVICE)
#define COPY_WITHIN(symbol) COPY(symbol, DEVICE, DEVICE)
#define COPY_ANY_ASYNC(symbol) COPY_ASYNC(symbol, UNIFIED, UNIFIED)
#define COPY_IN_ASYNC(symbol) COPY_ASYNC(symbol, DEVICE, HOST)
#define COPY_OUT_ASYNC(symbol) COPY_ASYNC(symbol, HOST, DEVICE)
#define COPY_WITHIN_ASYNC(symbol) COPY_ASYNC(symbol, DEVICE, DEVICE)

/* Between two contexts a copy is taken to leave the GPU. */
#define PEERS cu_address to, word a, cu_address from, word b, size_t size
#define COPY_PEER(symbol) WRAP(symbol, (PEERS), \
	BLOCKING(CHUNKS(LINE(HOST, DEVICE, NULL), to + done, a, from + done, b, call.bytes)))
#define COPY_PEER_ASYNC(symbol) WRAP(symbol, (PEERS, cu_stream stream), \
	CHUNKS(LINE(HOST, DEVICE, stream), to + done, a, from + done, b, call.bytes, stream))

static const struct cu_copy_2d *rows_of(const struct cu_copy_2d *whole, size_t done, size_t bytes,
					struct cu_copy_2d *rows)
{
	if (bytes == whole->width * whole->height)
		return whole;
	*rows = *whole;
	rows->from.y += done / whole->width;
	rows->to.y += done / whole->width;
	rows->height = bytes / whole->width;
	return rows;
}

#define ROWS(stream) \
	copy_of(entry, END(of->to), END(of->from), of->width * of->height, of->width, stream), \
	rows_of(of, done, call.bytes, &(struct cu_copy_2d){ 0 })
#define BOX(stream) \
	copy_of(entry, END(of->to), END(of->from), of->width * of->height * of->depth, 0, stream)
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define COPY_2D(symbol) WRAP(symbol, (const struct cu_copy_2d *of), \
	if (!of) \
		return real(of); \
	BLOCKING(APPLY(CHUNKS, ROWS(NULL))))
#define COPY_2D_ASYNC(symbol) WRAP(symbol, (const struct cu_copy_2d *of, cu_stream stream), \
	if (!of) \
		return real(of, stream); \
	APPLY(CHUNKS, ROWS(stream), stream))
#define COPY_3D(symbol) WRAP(symbol, (const struct cu_copy_3d *of), \
	if (!of) \
		return real(of); \
	BLOCKING(ONCE(BOX(NULL), of)))
#define COPY_3D_ASYNC(symbol) WRAP(symbol, (const struct cu_copy_3d *of, cu_stream stream), \
	if (!of) \
		return real(of, stream); \
	ONCE(BOX(stream), of, stream))

#define FILL(symbol) WRAP(symbol, (WORDS_3), ONCE(fill_of(entry, c, NULL), a, b, c))
#define FILL_2D(symbol) WRAP(symbol, (WORDS_5), ONCE(fill_of(entry, d * e, NULL), a, b, c, d, e))
#define FILL_ASYNC(symbol) WRAP(symbol, (WORDS_3, cu_stream stream), \
	ONCE(fill_of(entry, c, stream), a, b, c, stream))
#define FILL_2D_ASYNC(symbol) WRAP(symbol, (WORDS_5, cu_stream stream), \
	ONCE(fill_of(entry, d * e, stream), a, b, c, d, e, stream))

#define SYNC_0(symbol) WRAP(symbol, (void), BLOCKING(result = real()))
#define SYNC_1(symbol) WRAP(symbol, (WORDS_1), BLOCKING(result = real(a)))

#define WAIT(symbol, parameters, ...) WRAP(symbol, parameters, \
	arbiter_mark_stream(stream_of(entry, stream)); \
	result = real(__VA_ARGS__); \
	if (!result) \
		arbiter_gate(stream_of(entry, stream)))
#define WAIT_3(symbol) WAIT(symbol, (cu_stream stream, WORDS_2), stream, a, b)
#define WAIT_4(symbol) WAIT(symbol, (cu_stream stream, WORDS_3), stream, a, b, c)
#define WAIT_SEMAPHORES(symbol) WAIT(symbol, (WORDS_3, cu_stream stream), a, b, c, stream)

#define BEGIN_CAPTURE(symbol, parameters, ...) WRAP(symbol, parameters, \
	arbiter_capture_begin(); \
	result = real(__VA_ARGS__); \
	if (result) \
		arbiter_capture_end())
#define BEGIN_CAPTURE_2(symbol) BEGIN_CAPTURE(symbol, (WORDS_2), a, b)
#define BEGIN_CAPTURE_6(symbol) BEGIN_CAPTURE(symbol, (WORDS_6), a, b, c, d, e, f)
/* A call that fails may have ended the capture, or not. */
#define END_CAPTURE(symbol) WRAP(symbol, (cu_stream stream, WORDS_1), \
	bool was_capturing = driver_is_capturing(stream_of(entry, stream)); \
	result = real(stream, a); \
	if (was_capturing && !driver_is_capturing(stream_of(entry, stream))) \
		arbiter_capture_end())

#define DESTROY_STREAM(symbol) WRAP(symbol, (cu_stream stream), \
	arbiter_mark_stream(stream); \
	result = real(stream))
#define DESTROY_CONTEXT(symbol) WRAP(symbol, (cu_context context), \
	if (context) \
		arbiter_leave_context(context); \
	result = real(context))
#define DESTROY_PRIMARY(symbol) WRAP(symbol, (int device), \
	if (!device) \
		arbiter_leave_context(NULL); \
	result = real(device))

#define MISS(symbol_, parameters, ...) WRAP(symbol_, parameters, \
	count_missed(MISSED_CALL, #symbol_); \
	result = real(__VA_ARGS__))
#define MISS_1(symbol) MISS(symbol, (WORDS_1), a)
#define MISS_2(symbol) MISS(symbol, (WORDS_2), a, b)
#define MISS_3(symbol) MISS(symbol, (WORDS_3), a, b, c)
#define MISS_4(symbol) MISS(symbol, (WORDS_4), a, b, c, d)
#define MISS_5(symbol) MISS(symbol, (WORDS_5), a, b, c, d, e)
#define MISS_8(symbol) MISS(symbol, (WORDS_6, word g, word h), a, b, c, d, e, f, g, h)
#define MISS_9(symbol) MISS(symbol, (WORDS_6, word g, word h, word i), a, b, c, d, e, f, g, h, i)

#define DEFINE(symbol, name, version, is_per_thread, wrapper) \
	static struct entry entry_##symbol; \
	wrapper(symbol) \
	static struct entry entry_##symbol = { #symbol, #name, version, is_per_thread, symbol };
#define DEFINE_ONE(name, abi, version, wrapper) DEFINE(name##abi, name, version, false, wrapper)
#define DEFINE_TWO(name, abi, version, wrapper, twin) \
	DEFINE(name##abi, name, version, false, wrapper) \
	DEFINE(name##abi##twin, name, version > FIRST_TWIN_VERSION ? version : FIRST_TWIN_VERSION, \
	       true, wrapper)
#define LIST_ONE(name, abi, version, wrapper) &entry_##name##abi,
#define LIST_TWO(name, abi, version, wrapper, twin) &entry_##name##abi, &entry_##name##abi##twin,

ENTRIES(DEFINE_ONE, DEFINE_TWO)

struct entry *const entries[] = { ENTRIES(LIST_ONE, LIST_TWO) NULL };

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
