// SPDX-License-Identifier: GPL-2.0-only
/* Reading an object's state from outside, while its members run on. */
#include <sys/mman.h>

#include "actor.h"

#define ROOM (1 << 16)

static atomic_bool *is_over;

static struct litmus_gpusync_peek request_for(void *buffer, int open_flags)
{
	int fd = open(SHARED_FILE, open_flags | O_CREAT, 0666);

	EXPECT(fd >= 0);
	return (struct litmus_gpusync_peek){ .fd = fd, .size = ROOM, .buffer = (uintptr_t)buffer };
}

static int peek(struct litmus_gpusync_peek request)
{
	return call_with(LRT_gpusync_peek, &request);
}

/* The state as it is under the spinlock. */
static char *take_snapshot(int od)
{
	char *state = shared_memory(ROOM);
	struct litmus_gpusync_snapshot request = { od, ROOM, (uintptr_t)state };

	EXPECT_BETWEEN(call_with(LRT_gpusync_snapshot, &request), 1, ROOM);
	return state;
}

TEST(a_peek_gives_the_state_or_its_start_and_needs_no_privilege, CEDF)
{
	configure(1, 1, 1);
	struct actor *holder = start_actor(20), *donor = start_actor(10);
	char *copy = shared_memory(ROOM), *start = shared_memory(ROOM), *state;
	struct litmus_gpusync_peek whole = request_for(copy, O_RDONLY), part = whole;
	int size;

	RUN(holder, ACQUIRE);
	block_in(donor, ACQUIRE);
	state = take_snapshot(join(NONE));
	EXPECT_EQ(setuid(NOBODY), 0);
	WAIT_UNTIL((size = peek(whole)) != -EAGAIN);
	EXPECT_BETWEEN(size, 1, ROOM);
	EXPECT_EQ(memcmp(copy, state, ROOM), 0);

	part.size = size / 2;
	part.buffer = (uintptr_t)start;
	EXPECT_EQ(peek(part), size);
	memset(state + part.size, 0, ROOM - part.size);
	EXPECT_EQ(memcmp(start, state, ROOM), 0);
}

TEST(a_peek_needs_a_readable_file_an_object_and_a_buffer, CEDF)
{
	void *buffer = shared_memory(ROOM);
	void *read_only = mmap(NULL, ROOM, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct litmus_gpusync_peek good = request_for(buffer, O_RDONLY);
	struct litmus_gpusync_peek reserved = good, other = good, closed = good;
	int od;

	configure(4, 1, 1);
	reserved.reserved = other.id = 1;
	closed.fd = UINT32_MAX;
	EXPECT_EQ(peek(good), -ENOENT);
	od = join(0);
	EXPECT(peek(good) > 0);
	EXPECT_EQ(peek(reserved), -EINVAL);
	EXPECT_EQ(peek(other), -ENOENT);
	EXPECT_EQ(peek(closed), -EBADF);
	EXPECT_EQ(peek(request_for(buffer, O_PATH)), -EBADF);
	EXPECT_EQ(peek(request_for(buffer, O_WRONLY)), -EACCES);
	EXPECT_EQ(peek(request_for(WILD, O_RDONLY)), -EFAULT);
	EXPECT_EQ(peek(request_for(read_only, O_RDONLY)), -EFAULT);
	EXPECT_EQ(call(LRT_od_close, od), 0);
	EXPECT_EQ(peek(good), -ENOENT);
}

static int lock_and_unlock(struct actor *self)
{
	int err = 0;

	(void)self;
	while (!err && !*is_over)
		err = lock_engines(EXECUTION_0, NONE) ?: unlock_engines(EXECUTION_0, NONE);
	return err;
}

/* The member goes to and fro between two states, so any other is a torn one. */
TEST(a_peek_at_a_busy_object_is_whole_or_says_that_it_may_not_be, CEDF)
{
	is_over = shared_memory(sizeof(*is_over));
	configure(4, 1, 1);
	struct actor *member = start_actor(BEST_EFFORT);
	char *copy = shared_memory(ROOM), *unlocked, *locked;
	struct litmus_gpusync_peek request = request_for(copy, O_RDONLY);
	int od = join(NONE), torn = 0, seen[2] = { 0 };

	RUN(member, ACQUIRE);
	RUN(member, LOCK(EXECUTION_0));
	RUN(member, UNLOCK(EXECUTION_0));
	unlocked = take_snapshot(od);
	RUN(member, LOCK(EXECUTION_0));
	locked = take_snapshot(od);
	RUN(member, UNLOCK(EXECUTION_0));

	begin(member, DO(lock_and_unlock));
	while (torn < 200 || seen[false] < 200 || seen[true] < 200) {
		int size = peek(request);
		bool is_locked;

		torn += size == -EAGAIN;
		if (size == -EAGAIN)
			continue;
		EXPECT_BETWEEN(size, 1, ROOM);
		is_locked = memcmp(copy, locked, size) == 0;
		EXPECT(is_locked || memcmp(copy, unlocked, size) == 0);
		seen[is_locked]++;
	}
	*is_over = true;
	FINISH(member);
}
