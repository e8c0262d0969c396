// SPDX-License-Identifier: MIT
/*
 * Where a program's jobs begin and end. It is at rest when all its work has finished, and it has
 * synchronised or gone idle. docs/exec.md has the rules.
 *
 * Under JOBS_AUTO a real-time job may rest several times, and only the next period tells which rest
 * was its end. Until then it is taken to rest as often as the job before it did. That guess decides
 * what best-effort tasks are told, and so costs throughput or one burst's wait if it is wrong.
 */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "shim.h"

#define SLACKS_PER_PERIOD 8

/* What the program has used since its latest rest, for `rtgpu profile`. */
struct usage {
	uint64_t since_ns, cpu_ns, execute_ns, longest_ns;
	size_t bytes[3]; /* by engine */
};

static struct {
	bool is_open, is_resting, is_done;
	bool has_kernels, has_requested;
	bool was_off_beat; /* its release was not the one expected */
	unsigned int rests, rests_before;
	uint64_t release_ns, deadline_ns;
	uint64_t finish_ns; /* if no more work follows */
	uint64_t beat_ns; /* when the next release is expected */
	uint64_t lag_ns; /* from a release to the first request */
	uint64_t rest_cpu_ns;
	struct usage usage;
} job;

static uint64_t period_ns(void)
{
	return settings.task.period_ns;
}

bool job_is_best_effort(void)
{
	return !period_ns();
}

static bool paces_itself(void)
{
	return settings.jobs == JOBS_AUTO && !job_is_best_effort();
}

static void post(uint64_t due_ns)
{
	if (!job_is_best_effort())
		lgpu_lease_post(task, due_ns);
}

/*
 * A sleeper wakes late and never early, so the beat follows the earliest arrivals. One arrival that
 * is far off leaves the beat as it is, as a program that keeps to a clock would. Two move it.
 */
static void follow_beat(uint64_t arrival_ns)
{
	uint64_t slack_ns = period_ns() / SLACKS_PER_PERIOD, beat_ns = job.beat_ns;
	bool is_off = arrival_ns > beat_ns + slack_ns;

	if (!beat_ns || arrival_ns < beat_ns || (is_off && job.was_off_beat))
		beat_ns = arrival_ns;
	else if (!is_off)
		beat_ns += (arrival_ns - beat_ns) / 4;
	job.was_off_beat = is_off;
	job.beat_ns = beat_ns + align_up(arrival_ns + 2 * slack_ns + 1 - beat_ns, period_ns());
}

static bool begin(uint64_t arrival_ns)
{
	struct lgpu_task_info info;

	if (!agent_begin_job(arrival_ns))
		return false;
	lgpu_task_get_info(task, &info);
	job.release_ns = info.release_ns;
	job.deadline_ns = info.deadline_ns;
	job.finish_ns = 0;
	job.rests = 0;
	job.is_open = true;
	job.is_resting = job.is_done = job.has_kernels = job.has_requested = false;
	if (arrival_ns)
		follow_beat(arrival_ns);
	else
		job.beat_ns = info.release_ns + period_ns();
	return true;
}

void job_end(void)
{
	if (!job.is_open)
		return;
	if (settings.jobs == JOBS_MARKER || !job.finish_ns)
		job.finish_ns = now_ns();
	agent_end_job(job.finish_ns);
	count(COUNT_JOBS);
	if (job.deadline_ns && job.finish_ns > job.deadline_ns)
		count(COUNT_LATE);
	job.is_open = false;
	job.rests_before = job.rests;
	post(job.beat_ns + job.lag_ns);
}

uint64_t job_boundary_ns(void)
{
	if (!job.is_open || !paces_itself())
		return LGPU_FOREVER;
	return job.is_resting ? job.beat_ns - period_ns() / SLACKS_PER_PERIOD :
				job.release_ns + period_ns();
}

bool job_ensure(uint64_t time_ns)
{
	if (time_ns >= job_boundary_ns())
		job_end();
	return job.is_open || begin(paces_itself() ? time_ns : 0);
}

bool job_next(void)
{
	job_end();
	if (settings.profile)
		report_to(settings.profile, "{\"marker_ns\": %" PRIu64 ", \"pid\": %d}", now_ns(),
			  getpid());
	if (!begin(0))
		return false;
	post(now_ns() + job.lag_ns);
	return true;
}

/* The post keeps best-effort work from slipping in between two of the job's engines. */
void job_note_request(uint64_t time_ns)
{
	post(time_ns);
	if (!job.has_requested && !paces_itself())
		follow_low(&job.lag_ns, sub_saturating(time_ns, job.release_ns));
	job.has_requested = true;
	if (settings.profile && !job.usage.since_ns) {
		job.usage.since_ns = time_ns;
		job.usage.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - job.rest_cpu_ns;
	}
}

void job_note_call(const struct call *call)
{
	job.is_resting = false;
	job.has_kernels |= call->kind == COUNT_KERNELS || call->kind == COUNT_GRAPHS;
	job.usage.bytes[call->engine] += call->bytes;
	if (call->engine == LGPU_ENGINE_EXECUTE && !call->is_guessed)
		job.usage.longest_ns = max_u64(job.usage.longest_ns, call->cost_ns);
}

void job_note_hold(enum lgpu_engine engine, uint64_t held_ns, uint64_t time_ns)
{
	if (engine == LGPU_ENGINE_EXECUTE)
		job.usage.execute_ns += held_ns;
	if (!job.is_resting)
		job.finish_ns = time_ns;
}

bool job_note_rest(uint64_t time_ns, bool has_synchronised)
{
	bool ends_jobs = job_is_best_effort() ? settings.jobs != JOBS_MARKER :
						settings.jobs == JOBS_SYNC && has_synchronised;

	if (!job.is_resting) {
		job.rests++;
		job.finish_ns = time_ns;
	}
	job.is_resting = true;
	job.is_done = ends_jobs && job.has_kernels;
	return job.is_done || job_is_best_effort() || !has_synchronised ||
	       job.rests >= job.rests_before;
}

static void write_usage(void)
{
	const struct usage *usage = &job.usage;

	report_to(settings.profile,
		  "{\"start_ns\": %" PRIu64 ", \"end_ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64
		  ", \"execute_ns\": %" PRIu64 ", \"longest_ns\": %" PRIu64
		  ", \"input_bytes\": %zu, \"output_bytes\": %zu, \"pid\": %d}",
		  usage->since_ns, job.finish_ns, usage->cpu_ns, usage->execute_ns,
		  usage->longest_ns, usage->bytes[LGPU_ENGINE_COPY_IN],
		  usage->bytes[LGPU_ENGINE_COPY_OUT], getpid());
	job.usage = (struct usage){ 0 };
	job.rest_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void job_note_release(void)
{
	if (settings.profile && job.is_resting && job.usage.since_ns)
		write_usage();
	if (job.is_resting && job.is_done)
		job_end();
	else
		post(job.is_resting && job.rests >= job.rests_before ? job.beat_ns + job.lag_ns :
								       0);
}

void job_reset(void)
{
	memset(&job, 0, sizeof(job));
}
