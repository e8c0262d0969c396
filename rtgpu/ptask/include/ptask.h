/* SPDX-License-Identifier: MIT */
/*
 * PTask for C: the paper's eleven calls, then a few that a library needs. ptask.hpp says what each
 * means. A call returns 0 or a negated errno, and ptask_last_error() gives the cause. Zero is every
 * field's default, but ports and ptasks need names. Templates, ports, ptasks and channels last
 * until their graph is closed.
 */
#ifndef PTASK_H
#define PTASK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PTASK_FOREVER UINT64_MAX
#define PTASK_END 1 /* from a pull: the channel has ended */

typedef struct ptask_graph ptask_graph;
typedef struct ptask_template ptask_template;
typedef struct ptask_port ptask_port;
typedef struct ptask_ptask ptask_ptask;
typedef struct ptask_channel ptask_channel;
typedef struct ptask_block ptask_block;

enum ptask_policy { PTASK_DATA_AWARE, PTASK_PRIORITY, PTASK_FIFO, PTASK_FIRST_AVAILABLE };
enum ptask_state { PTASK_WAITING, PTASK_QUEUED, PTASK_EXECUTING, PTASK_COMPLETED };
enum ptask_template_kind { PTASK_ARRAY, PTASK_STREAM, PTASK_RECORDS, PTASK_OPAQUE };

enum ptask_port_kind {
	PTASK_INPUT,
	PTASK_STICKY,
	PTASK_OUTPUT, /* with a partner, that sizes it */
	PTASK_META, /* of its partner; its template is a stream of two uint32_t, offset and length
		     */
	PTASK_SIZE,
	PTASK_IN_OUT, /* of its partner */
	/* These two are only arguments, and take no channel. */
	PTASK_COUNT, /* of its partner's elements */
	PTASK_CONSTANT,
};

struct ptask_extent {
	uint32_t x, y, z; /* 0 in y or z counts as 1 */
};

/* A process's graphs that name the same domain and policy share a runtime. */
struct ptask_graph_params {
	const char *name;
	const char *domain;
	enum ptask_policy policy;
	bool proxy_from_push;
	bool keeps_pools;
	uint64_t period_ns;
	uint64_t deadline_ns;
	uint64_t reserved[8];
};

struct ptask_port_params {
	const char *name;
	enum ptask_port_kind kind;
	bool by_value; /* an input that the kernel takes as a parameter */
	const ptask_template *shape;
	const ptask_port *partner; /* an earlier port of the same ptask */
	const void *value; /* of a constant; it is copied */
	size_t value_bytes;
	uint64_t reserved[4];
};

struct ptask_call {
	int gpu; /* -1 on the CPU */
	struct ptask_extent extent;
	void **arguments; /* a pointer to each, as cuLaunchKernel() takes them */
	/* The datablocks, by port, constants and counts left out. A CPU ptask may lower a count. */
	struct ptask_view {
		void *data;
		size_t count;
		size_t bytes;
	} * ports;
};

/* Anything but 0 fails the ptask. */
typedef int ptask_function(const struct ptask_call *call, void *arg);

struct ptask_params {
	const char *name;
	ptask_port *const *ports; /* in the order of the kernel's arguments */
	size_t port_count;
	bool on_cpu;
	ptask_function *function; /* of a CPU ptask, or else for the emulated device */
	void *arg;
	void *compiled; /* a cudaKernel_t or CUkernel */
	const void *image; /* a cubin, a fatbin or PTX */
	size_t image_bytes;
	const char *source;
	const char *entry;
	uint64_t reserved[8];
};

struct ptask_channel_params {
	unsigned int capacity;
	unsigned int held; /* default: 1 */
	bool in_place;
	const ptask_template *shape;
	const char *name;
	uint64_t reserved[4];
};

struct ptask_peer_params {
	const char *name;
	bool is_input; /* of the graph that owns the channel: the peer pushes */
	bool host_only;
	const ptask_template *shape;
	uint64_t reserved[4];
};

/* The paper's table 1 */

int ptask_open_graph(ptask_graph **opened, const struct ptask_graph_params *params);
int ptask_open_template(ptask_graph *graph, ptask_template **opened, enum ptask_template_kind kind,
			uint32_t stride, struct ptask_extent extent);
int ptask_open_port(ptask_graph *graph, ptask_port **opened,
		    const struct ptask_port_params *params);
/* If it refuses one of the ports, the graph can no longer be run. */
int ptask_open_ptask(ptask_graph *graph, ptask_ptask **opened, const struct ptask_params *params);
/* @from is NULL for an input channel, and @to for an output channel. @params may be NULL. */
int ptask_open_channel(ptask_graph *graph, ptask_channel **opened, const ptask_port *from,
		       const ptask_port *to, const struct ptask_channel_params *params);
int ptask_push(ptask_channel *channel, const void *data, size_t bytes, uint64_t timeout_ns);
/* *@bytes is the room at @data, enough for the template; then the size pulled. Or PTASK_END. */
int ptask_pull(ptask_channel *channel, void *data, size_t *bytes, uint64_t timeout_ns);
int ptask_run_graph(ptask_graph *graph);
int ptask_terminate_graph(ptask_graph *graph);
int ptask_set_ptask_prio(ptask_ptask *ptask, int priority, int proxy_nice);
int ptask_set_geometry(ptask_ptask *ptask, struct ptask_extent grid, struct ptask_extent block,
		       uint32_t shared_bytes);

/* The rest */

const char *ptask_last_error(void);
/* Ends the stream of an input channel. */
int ptask_close_channel(ptask_channel *channel);
/* Opens another program's named channel. @graph lends its runtime, and may stay empty. */
int ptask_open_named_channel(ptask_graph *graph, ptask_channel **opened,
			     const struct ptask_peer_params *params, uint64_t wait_ns);
/* For the owner of a named channel. */
int ptask_await_end(ptask_channel *channel, uint64_t timeout_ns);
/* Terminates it, and frees it. No other thread may be using it. */
void ptask_close_graph(ptask_graph *graph);
/* An enum ptask_state, or an error. */
int ptask_get_state(const ptask_ptask *ptask);
/* The caller frees *@text. */
int ptask_draw_graph(const ptask_graph *graph, char **text);

/* Without the copies that ptask_push() and ptask_pull() make. A push leaves the caller's reference.
 */
int ptask_allocate_block(ptask_channel *channel, ptask_block **block, uint64_t timeout_ns);
int ptask_push_block(ptask_channel *channel, const ptask_block *block, uint64_t timeout_ns);
int ptask_pull_block(ptask_channel *channel, ptask_block **block, uint64_t timeout_ns);
int ptask_read_block(const ptask_block *block, const void **data, size_t *bytes);
/* @bytes is its new size, which only a variable template lets differ from the old. */
int ptask_write_block(ptask_block *block, void **data, size_t bytes);
void ptask_release_block(ptask_block *block);

#ifdef __cplusplus
}
#endif
#endif
