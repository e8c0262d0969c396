// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The cost predictor: one estimator for each task and distance class. */
#include "core.h"

/* Gains near the edge of stability can resonate. Restarting here keeps all sums within 63 bits. */
#define MAX_ESTIMATE_NS (GPUSYNC_MAX_OUTLIER_NS << 6)

#define TRUSTED_SAMPLES 10U /* a window with more than this rejects outliers */
#define MAX_DROPS 5U
#define DEVIATION_BITS 29U /* GPUSYNC_WINDOW squares of this width add up within 63 bits */

static struct gpusync_window *window_of(const struct gpusync *gs, u32 id, u32 distance)
{
	return &gs->windows[id * GPUSYNC_DISTANCES + distance];
}

static bool averages(const struct gpusync *gs)
{
	return gs->state->params.predictor == GPUSYNC_PREDICTOR_AVERAGE;
}

/* err = x - est;  est = a * err + b * sum;  sum += err. The new estimate uses the old sum. */
static void feed_back(const struct gpusync *gs, struct gpusync_estimator *estimator, u64 sample_ns)
{
	const struct gpusync_params *params = &gs->state->params;
	s64 error_ns = (s64)sample_ns - (s64)estimator->estimate_ns;
	s64 integral = (s64)estimator->integral;
	s64 scaled = (s64)params->gain_a_permille * error_ns + integral;

	if (!estimator->estimate_ns || scaled < 1000 || scaled > (s64)(1000 * MAX_ESTIMATE_NS)) {
		scaled = (s64)(1000 * sample_ns);
		integral = scaled;
	} else {
		integral += (s64)params->gain_b_permille * error_ns;
	}
	set64(gs, &estimator->estimate_ns, gpusync_div(scaled, 1000));
	set64(gs, &estimator->integral, (u64)integral);
}

static u64 square_root(u64 value)
{
	u64 root = 0;

	for (u64 bit = 1ULL << 31; bit; bit >>= 1) {
		if ((root | bit) * (root | bit) <= value)
			root |= bit;
	}
	return root;
}

static u64 difference(u64 a, u64 b)
{
	return a > b ? a - b : b - a;
}

/* Of the population. It is exact unless a sample lies over half a second from the mean. */
static u64 standard_deviation_ns(const struct gpusync_window *window, u64 mean_ns)
{
	u64 squares = 0;
	u32 shift = 0;

	for (u32 i = 0; i < window->count; i++) {
		while (difference(window->samples_ns[i], mean_ns) >> (shift + DEVIATION_BITS))
			shift++;
	}
	for (u32 i = 0; i < window->count; i++) {
		u64 deviation = difference(window->samples_ns[i], mean_ns) >> shift;

		squares += deviation * deviation;
	}
	return square_root(gpusync_div(squares, window->count)) << shift;
}

static void clear_window(const struct gpusync *gs, struct gpusync_window *window)
{
	set16(gs, &window->count, 0);
	set16(gs, &window->next, 0);
	set16(gs, &window->drops, 0);
}

static void average_in(const struct gpusync *gs, struct gpusync_estimator *estimator,
		       struct gpusync_window *window, u64 sample_ns)
{
	u64 mean_ns = estimator->estimate_ns;
	u32 count = min32(window->count + 1U, GPUSYNC_WINDOW);
	u64 sum_ns = 0;

	if (window->count > TRUSTED_SAMPLES &&
	    difference(sample_ns, mean_ns) > 2 * standard_deviation_ns(window, mean_ns)) {
		/* A lasting change would be rejected for ever. The old mean serves until the next.
		 */
		if (window->drops + 1U == MAX_DROPS)
			clear_window(gs, window);
		else
			set16(gs, &window->drops, window->drops + 1U);
		return;
	}
	set16(gs, &window->drops, 0);
	set64(gs, &window->samples_ns[window->next], sample_ns);
	set16(gs, &window->next, (window->next + 1U) % GPUSYNC_WINDOW);
	set16(gs, &window->count, count);
	for (u32 i = 0; i < count; i++)
		sum_ns += window->samples_ns[i];
	set64(gs, &estimator->estimate_ns, gpusync_div(sum_ns, count));
}

/* GPUSYNC_NO_SAMPLE is above every outlier limit, and a first hold has no class. */
void gpusync_predictor_sample(const struct gpusync *gs, u32 id, u32 distance, u64 sample_ns)
{
	struct gpusync_estimator *estimator;

	if (distance == GPUSYNC_NONE || sample_ns > gs->state->params.outlier_ns)
		return;
	estimator = &gs->tasks[id].estimators[distance];
	if (averages(gs))
		average_in(gs, estimator, window_of(gs, id, distance), sample_ns);
	else
		feed_back(gs, estimator, sample_ns);
}

void gpusync_predictor_reset(const struct gpusync *gs, u32 id)
{
	for (u32 distance = 0; distance < GPUSYNC_DISTANCES; distance++) {
		set64(gs, &gs->tasks[id].estimators[distance].estimate_ns, 0);
		if (averages(gs))
			clear_window(gs, window_of(gs, id, distance));
	}
}

/* Farther never looks cheaper, and an untried distance looks as cheap as the nearer ones. */
u64 gpusync_estimate_ns(const struct gpusync *gs, u32 id, u32 distance)
{
	const struct gpusync_estimator *estimators = gs->tasks[id].estimators;
	u32 farthest = distance < GPUSYNC_DISTANCES ? distance : 0;
	u64 largest_ns = 0;

	for (u32 i = 0; i <= farthest; i++) {
		if (estimators[i].estimate_ns > largest_ns)
			largest_ns = estimators[i].estimate_ns;
	}
	return largest_ns ? largest_ns : farthest + 1;
}
