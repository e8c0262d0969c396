// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* F2, the rule that is easiest to get wrong. The tests link wrong ones in place of this file. */
#include "core.h"

/*
 * A queued request without a donor has left, and @entering has taken its place in TOP. Returns the
 * request to admit. Any other choice, the highest donor included, can strand a member of TOP in
 * PQ, where it lends its priority to nobody, and so break the bound (S3, S5).
 */
u32 gpusync_choose_refill(const struct gpusync *gs, u32 entering)
{
	if (gpusync_place_of(gs, entering) == GPUSYNC_IN_PQ)
		return entering;
	return gpusync_donor_of(gs, entering);
}
