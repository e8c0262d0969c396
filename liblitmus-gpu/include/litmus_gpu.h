/* SPDX-License-Identifier: MIT */
/*
 * liblitmus-gpu: real-time tasks that share GPUs by deadline.
 *
 * A task is one thread, and only that thread may pass its handle to these calls. Unless stated, a
 * call returns 0, a negated errno, or a negated enum lgpu_error. A refused call changes nothing.
 */
#ifndef LITMUS_GPU_H
#define LITMUS_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LGPU_MAX_TASKS 1024
#define LGPU_MAX_GPUS 64
#define LGPU_MAX_CPUS 256
#define LGPU_NAME_SIZE 128 /* of a task's or domain's name, with its NUL */

#define LGPU_FOREVER UINT64_MAX
#define LGPU_PIN(index) ((unsigned int)(index) + 1U) /* 0 leaves the choice to the library */
#define LGPU_STOP 1 /* from lgpu_job_wait(): the run is over */

typedef struct lgpu_task lgpu_task;
typedef struct lgpu_buffer lgpu_buffer;

/* Errors that have no errno. A lock wait that runs out returns -ETIMEDOUT. */
enum lgpu_error {
	LGPU_ENOTOKEN = 4096, /* the call needs a token */
	LGPU_EHASTOKEN, /* the task holds a token already */
	LGPU_EHASENGINE, /* the task still holds an engine */
	LGPU_ENOENGINE, /* the task does not hold that engine */
	LGPU_ENOJOB, /* the call belongs inside a job */
	LGPU_ERELEASED, /* the call belongs before the first lgpu_job_wait() */
	LGPU_ENOGPU, /* there is no such GPU, or the task's cluster has none */
	LGPU_ENOTPINNED, /* the task may be given more than one GPU */
	LGPU_ETHREAD, /* the handle belongs to another thread */
	LGPU_EDEVICE, /* the driver reported a failure */
	LGPU_EDOMAIN, /* the domain is damaged, or of another version */
	LGPU_ENOMAPPING, /* the host cannot map device memory, or the buffer is not mapped */
	LGPU_EOVERRUN, /* the job has exceeded a budget, under LGPU_OVERRUN_SIGNAL */
};

enum lgpu_backend { LGPU_BACKEND_AUTO, LGPU_BACKEND_POSIX, LGPU_BACKEND_LITMUS };
enum lgpu_device { LGPU_DEVICE_AUTO, LGPU_DEVICE_CUDA, LGPU_DEVICE_EMULATED };
enum lgpu_engine { LGPU_ENGINE_EXECUTE, LGPU_ENGINE_COPY_IN, LGPU_ENGINE_COPY_OUT };
enum lgpu_release { LGPU_PERIODIC, LGPU_SPORADIC, LGPU_BEST_EFFORT };
enum lgpu_on_late { LGPU_LATE_RUN, LGPU_LATE_SKIP };

/* The constant's name ("LGPU_ENOTOKEN", "EINVAL") and its meaning. @error may be negated. */
const char *lgpu_error_name(int error);
const char *lgpu_strerror(int error);
/* The cause of this thread's latest failed call, as one sentence for a person. */
const char *lgpu_last_error(void);
/* The library's clock, CLOCK_MONOTONIC. */
uint64_t lgpu_now_ns(void);

/* Tasks and jobs */

#define LGPU_TASK_NO_GPU 1U /* the task takes no token, so no device is opened for it */
#define LGPU_TASK_REACHES_CLUSTER 2U /* though pinned, it copies from its cluster's other GPUs */

/*
 * What befalls a job that exceeds a budget. Work on the GPU is never cut short.
 *
 * REPORT:   nothing, but its record says so.
 * SIGNAL:   its thread gets SIGXCPU, once, and its further requests fail with -LGPU_EOVERRUN.
 * POSTPONE: it goes on with fresh budgets and a deadline one period later. If it holds a token, it
 *           first gives that up at its next request, and waits for one anew. A task that may be
 *           given another GPU keeps its token, and is postponed when it releases it.
 */
enum lgpu_on_overrun { LGPU_OVERRUN_REPORT, LGPU_OVERRUN_SIGNAL, LGPU_OVERRUN_POSTPONE };

/* Limits for each job; 0 is none. */
struct lgpu_budget {
	uint64_t cpu_ns; /* CPU time, less the library's busy waits */
	uint64_t hold_ns; /* CPU time and GPU work under tokens; not waits for locks or for a CPU */
	uint32_t tokens; /* requests for one */
	uint32_t kernels; /* requests for the execution engine */
	uint32_t chunks; /* requests for a copy engine, other than between GPU addresses */
	enum lgpu_on_overrun on_overrun;
};

/* The limits that a job has exceeded are a set of these. */
enum lgpu_overrun {
	LGPU_OVER_CPU = 1,
	LGPU_OVER_HOLD = 2,
	LGPU_OVER_TOKENS = 4,
	LGPU_OVER_KERNELS = 8,
	LGPU_OVER_CHUNKS = 16,
};

/* Zero is every field's default. */
struct lgpu_task_params {
	const char *name;
	const char *domain; /* default: $LGPU_DOMAIN, or else the user's own default domain */
	uint64_t period_ns; /* of a sporadic task: the least gap between releases */
	uint64_t deadline_ns; /* relative; default: the period */
	uint64_t phase_ns;
	uint64_t jitter_ns; /* sporadic: each gap is longer by a random time up to this */
	enum lgpu_release release;
	enum lgpu_on_late on_late;
	int nice; /* best-effort tasks only */
	unsigned int cluster; /* LGPU_PIN(n) */
	unsigned int gpu; /* LGPU_PIN(n) */
	unsigned int flags;
	struct lgpu_budget budget;
	uint64_t reserved[4];
};

/*
 * Makes the calling thread a task. Under `rtgpu run` the task set's name, timing and budget
 * replace those in @params, which may then be NULL; without a task set, NULL gives -EINVAL.
 */
int lgpu_task_start(lgpu_task **started, const struct lgpu_task_params *params);
/* Gives up whatever the task holds, and frees it with its buffers. */
int lgpu_task_stop(lgpu_task *task);
/* The same in two steps, for memory that outlives its task. Any thread may take the second. */
int lgpu_task_leave(lgpu_task *task);
void lgpu_task_free(lgpu_task *left);
/* Whether a task set has declared a task for this thread. */
bool lgpu_task_is_declared(void);

struct lgpu_task_info {
	const char *name;
	const char *hardware; /* the card's model, or "emulated" */
	enum lgpu_backend backend;
	enum lgpu_device device;
	bool cpu_priorities_enforced;
	int id; /* within the domain */
	int cluster;
	int gpu; /* that of the token, or -1 */
	uint64_t job; /* counted from 0 */
	uint64_t release_ns;
	uint64_t deadline_ns; /* absolute; 0 for a best-effort job */
	uint64_t postponed_ns; /* the job is scheduled by a deadline this much later */
	unsigned int overruns; /* the job's, so far: a set of enum lgpu_overrun */
	enum lgpu_on_overrun on_overrun;
	uint64_t reserved[6];
};

void lgpu_task_get_info(const lgpu_task *task, struct lgpu_task_info *info);
/* Limits each wait for a token or an engine, in every later call. Default: LGPU_FOREVER. */
int lgpu_task_set_timeout(lgpu_task *task, uint64_t timeout_ns);
/* Sets a best-effort task's share of the GPUs, as a server does for each client. Not of the CPUs.
 */
int lgpu_task_set_nice(lgpu_task *task, int nice);

/*
 * A sleeping task asks @fn, on its own thread, after each signal handler and every 50 ms. @fn
 * cannot use the task. If it gives 0 the task keeps its place; otherwise the call returns -EINTR. A
 * lock request is then withdrawn, and a job is still there for the next wait. Waits for the GPU's
 * work do not ask. NULL, the default, is never asked. @fn may run above every job: keep it short.
 */
typedef int lgpu_interrupt_fn(void *arg);
int lgpu_task_set_interrupt(lgpu_task *task, lgpu_interrupt_fn *fn, void *arg);

/*
 * Ends the present job and sleeps until the next is released: 0 then, or LGPU_STOP. The first call
 * reports the task ready; from there on the library allocates, loads and frees nothing for it.
 * LGPU_STOP comes once the other tasks' last jobs are done too, or a second after the run's end.
 */
int lgpu_job_wait(lgpu_task *task);
/* For a sporadic task that events drive: the job is released no earlier than @arrival_ns. */
int lgpu_job_wait_until(lgpu_task *task, uint64_t arrival_ns);
/* Ends the present job without waiting for the next. */
int lgpu_job_finish(lgpu_task *task);

/* Memory: all of it is set up before the first job, and lasts until lgpu_task_stop() */

#define LGPU_BUFFER_STATE 1U /* the contents follow the task from GPU to GPU */

/* The I/O scheme: one of these at most. Without any it is H+D, plain device memory. */
#define LGPU_BUFFER_HPIN 2U /* pinned host memory, which kernels reach over the bus */
#define LGPU_BUFFER_MAPPED 4U /* device memory that CPUs reach over the bus */
#define LGPU_BUFFER_DMAP (LGPU_BUFFER_MAPPED | 8U) /* and copies use IORW both ways */
#define LGPU_BUFFER_DMAPH (LGPU_BUFFER_MAPPED | 16U) /* and copies use IORW in, DMA out */

/* Zeroed memory on every GPU that the task may be given. */
int lgpu_buffer_create(lgpu_task *task, lgpu_buffer **created, size_t size, unsigned int flags);
/* The buffer's device address on @gpu, or NULL if the task cannot be given that GPU. */
void *lgpu_buffer_address(const lgpu_buffer *buffer, int gpu);
/* Where CPUs reach a buffer that is pinned, or mapped on @gpu; otherwise NULL. */
void *lgpu_buffer_host_address(const lgpu_buffer *buffer, int gpu);
/* Pinned host memory. Copies of any other host memory pass through a staging buffer. */
int lgpu_host_alloc(lgpu_task *task, void **allocated, size_t size);

enum lgpu_direction { LGPU_IN, LGPU_OUT };

/* How a copy moves its bytes, and so which lock it takes. */
enum lgpu_method {
	LGPU_METHOD_AUTO, /* DMA or IORW, whichever `rtgpu calibrate` found faster at that size */
	LGPU_METHOD_DMA, /* a copy engine */
	LGPU_METHOD_IORW, /* the CPU, and no engine; for a mapped or pinned buffer */
	LGPU_METHOD_MEMWND, /* the CPU to a mapped window, and the execution engine from there */
	LGPU_METHOD_BLOCK, /* one thread block on the execution engine */
	LGPU_METHOD_BLOCK4, /* four */
	LGPU_METHODS
};

/* "auto", "dma", "iorw", "memwnd", "block" or "block4"; NULL past the last. */
const char *lgpu_method_name(enum lgpu_method method);
/* A task's first choice of MEMWND makes its window, so that belongs before the first job. */
int lgpu_buffer_set_method(lgpu_task *task, lgpu_buffer *buffer, enum lgpu_direction direction,
			   enum lgpu_method method);
/* The method that a copy of @size bytes would take. Never LGPU_METHOD_AUTO. */
enum lgpu_method lgpu_buffer_get_method(const lgpu_buffer *buffer, enum lgpu_direction direction,
					size_t size);

/* Tokens, copies and kernels: each call returns when its work on the GPU has finished */

/* Waits for a token, which picks the GPU, and brings the task's state buffers there. */
int lgpu_token_acquire(lgpu_task *task);
int lgpu_token_release(lgpu_task *task);

int lgpu_copy_in(lgpu_task *task, lgpu_buffer *to, const void *from, size_t size);
int lgpu_copy_out(lgpu_task *task, void *to, const lgpu_buffer *from, size_t size);
int lgpu_copy_in_at(lgpu_task *task, lgpu_buffer *to, size_t offset, const void *from, size_t size);
int lgpu_copy_out_at(lgpu_task *task, void *to, const lgpu_buffer *from, size_t offset,
		     size_t size);
/* Copies part of a buffer from the GPU of the previous token, if that was another, to this one. */
int lgpu_copy_from_previous(lgpu_task *task, lgpu_buffer *buffer, size_t offset, size_t size);
/* Between any two addresses on the token's GPU, such as another library's. They must not overlap.
 */
int lgpu_copy_on_gpu(lgpu_task *task, void *to, const void *from, size_t size);

struct lgpu_launch {
	enum lgpu_device device;
	int gpu; /* for lgpu_buffer_address() */
	unsigned int sm_count; /* of the card or partition; 0 when emulated */
	void *stream; /* a cudaStream_t whose context is current; NULL when emulated */
	void *state; /* the address of the task's first state buffer, or NULL */
};

/*
 * On the cuda device it queues kernels on @on->stream and returns. On the emulated device it
 * computes, on the engine's thread, and device addresses are plain pointers. What it returns, if
 * not 0, is returned to the caller.
 */
typedef int lgpu_kernel_fn(const struct lgpu_launch *on, void *arg);

/* Runs @fn under the execution engine's lock. */
int lgpu_execute(lgpu_task *task, lgpu_kernel_fn *fn, void *arg);
/* The same for a built-in kernel that keeps every SM busy for @duration_ns. */
int lgpu_execute_synthetic(lgpu_task *task, uint64_t duration_ns);
/* Before the first job: runs @fn once on every GPU that the task may be given, without locks. */
int lgpu_task_warm_up(lgpu_task *task, lgpu_kernel_fn *fn, void *arg);
/* Before the first job: a task that can only be given one GPU puts all its work on @stream. */
int lgpu_task_use_stream(lgpu_task *task, void *stream);

/* Engine locks by hand. The calls above take them as needed, or use the one that is held. */

int lgpu_engine_lock(lgpu_task *task, enum lgpu_engine engine);
/* Lends the stream of the engine that is held. The unlock then waits for the work queued on it. */
int lgpu_engine_get_launch(lgpu_task *task, struct lgpu_launch *on);
int lgpu_engine_unlock(lgpu_task *task, enum lgpu_engine engine);

#ifdef __cplusplus
}
#endif
#endif
