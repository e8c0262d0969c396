// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "gpusync.h"

static const char *const messages[] = {
	[-GPUSYNC_ERR_LIMITS] = "a count or a choice in the configuration is out of range",
	[-GPUSYNC_ERR_ENGINES] = "a lock number is too high, or names both kinds of engine",
	[-GPUSYNC_ERR_DISTANCES] = "distances must be 0 to 3, and 0 from a GPU to itself",
	[-GPUSYNC_ERR_PREDICTOR] = "the predictor's form, gains or outlier limit cannot work",
	[-GPUSYNC_ERR_MEMORY] = "the block is too small, misaligned or too far from its log",
	[-GPUSYNC_ERR_NOT_A_STATE] = "the block was not set up by this version of gpusync_init()",
	[-GPUSYNC_ERR_LOG_TOO_SMALL] = "the undo log is smaller than gpusync_undo_capacity()",
	[-GPUSYNC_ERR_NO_TASK] = "there is no such task",
	[-GPUSYNC_ERR_TASK_EXISTS] = "the task id is in use",
	[-GPUSYNC_ERR_NO_GPU] = "the cluster has no such GPU",
	[-GPUSYNC_ERR_HAS_REQUEST] = "the task holds a token already, or waits for one",
	[-GPUSYNC_ERR_NO_REQUEST] = "the task has no request to abort",
	[-GPUSYNC_ERR_NO_TOKEN] = "the task holds no token",
	[-GPUSYNC_ERR_HOLDS_ENGINE] = "the task must release its engine locks first",
	[-GPUSYNC_ERR_WAITS_FOR_ENGINE] = "the task still waits for an engine lock",
	[-GPUSYNC_ERR_FOREIGN_ENGINE] = "the task's token does not cover that engine",
	[-GPUSYNC_ERR_NOT_A_MIGRATION] =
		"two locks must be source outbound and destination inbound",
	[-GPUSYNC_ERR_SAME_LOCK] = "the same engine lock is asked for twice",
	[-GPUSYNC_ERR_LOCK_ORDER] = "nested engine locks must be taken in the other order",
	[-GPUSYNC_ERR_TWO_LOCKS] =
		"a cluster takes two locks as a group or nested, never both ways",
	[-GPUSYNC_ERR_NOT_OWNER] = "the task does not own that engine lock",
};

const char *gpusync_strerror(int result)
{
	if (result >= 0)
		return "no error";
	return result < GPUSYNC_ERR_NOT_OWNER ? "unknown error" : messages[-result];
}
