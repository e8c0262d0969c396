// SPDX-License-Identifier: MIT
#include "tests/support.h"

namespace rtgpu::klt {
namespace {

// Slow launches keep the GPUs taken however fast this machine is, and the odd chunk cuts the state
// in the middle of its parts.
lgpu_domain_params four_emulated_gpus(lgpu_migration migration)
{
	return { .flags = LGPU_DOMAIN_NO_AFFINITY,
		 .device = LGPU_DEVICE_EMULATED,
		 .cards = 4,
		 .migration = migration,
		 .chunk_bytes = 12288,
		 .launch_ns = 1'000'000 };
}

TEST(TwentyTrackers, GiveTheTracksThatEachGivesAloneWithPeerMigration)
{
	expect_twenty_trackers_to_agree(four_emulated_gpus(LGPU_MIGRATE_PEER), { 96, 80 }, 16, 8);
}

TEST(TwentyTrackers, GiveTheTracksThatEachGivesAloneWithMigrationThroughTheHost)
{
	expect_twenty_trackers_to_agree(four_emulated_gpus(LGPU_MIGRATE_HOST), { 96, 80 }, 16, 8);
}

} // namespace
} // namespace rtgpu::klt
