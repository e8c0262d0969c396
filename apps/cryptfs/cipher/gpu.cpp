// SPDX-License-Identifier: MIT
// The cipher as a best-effort task. Each request is a job with one kernel.
#include "cipher/cipher.h"
#include "cipher/kernel.h"

#include "common/error.h"
#include "handles.h"

#include <cstring>

namespace rtgpu::cryptfs {
namespace {

using bench::check;

constexpr Table tables[2] = { make_table(encrypt), make_table(decrypt) };

uint32_t substitute(uint32_t word)
{
	uint32_t result = 0;

	for (unsigned int row = 0; row < 4; row++)
		result |= to_row(substitution_of(tables[encrypt](word >> 8 * row & 0xff)), row);
	return result;
}

// FIPS 197, section 5.2. Each round key follows from the two before it.
void expand(const unsigned char *key, Schedule &schedule)
{
	std::memcpy(schedule.round, key, 2 * block_bytes);
	for (unsigned int round = 2; round <= rounds; round++) {
		uint32_t word = substitute(schedule.round[round - 1].word[3]);

		if (round % 2 == 0)
			word = to_row(word, 3) ^ 1U << (round / 2 - 1);
		for (unsigned int column = 0; column < 4; column++)
			schedule.round[round].word[column] = word ^=
				schedule.round[round - 2].word[column];
	}
}

// A last round of encryption and then a round of decryption leave InvMixColumns alone.
void invert(const Schedule &forward, Schedule &inverse)
{
	for (unsigned int round = 0; round <= rounds; round++) {
		Block &key = inverse.round[round] = forward.round[rounds - round];

		if (round != 0 && round != rounds) {
			key = aes_round<encrypt, true>(tables[encrypt], key, {});
			key = aes_round<decrypt, false>(tables[decrypt], key, {});
		}
	}
}

// The kernel, on the emulated device.
template <Direction direction>
void turn_sectors(const Request &request, const Schedules &keys, Block *blocks)
{
	for (uint32_t sector = 0; sector < request.sectors(); sector++) {
		const Block mask = aes<encrypt>(tables[encrypt], keys.tweak, request.tweak(sector));

		for (uint32_t place = 0; place < sector_blocks; place++)
			if (const uint32_t index = request.index(sector, place);
			    index < request.count)
				blocks[index] =
					xts<direction>(tables[direction], keys.data[direction],
						       mask, place, blocks[index]);
	}
}

class GpuCipher final : public Cipher {
public:
	GpuCipher(const Key &key, const char *domain)
		: task(domain, { .name = "cryptfs", .release = LGPU_BEST_EFFORT }),
		  pinned(task.buffer(sizeof(Memory), LGPU_BUFFER_HPIN))
	{
		for (int gpu = 0; gpu < LGPU_MAX_GPUS && !memory; gpu++)
			memory = static_cast<Memory *>(lgpu_buffer_host_address(pinned, gpu));
		for (const Direction direction : { encrypt, decrypt }) {
			current = { .direction = direction, .count = 1 };
			check_kernel(lgpu_task_warm_up(task, launch, this));
		}
		// Last, since nothing would wipe them if the constructor threw.
		expand(key.bytes, memory->keys.data[encrypt]);
		expand(key.bytes + sizeof(key) / 2, memory->keys.tweak);
		invert(memory->keys.data[encrypt], memory->keys.data[decrypt]);
	}

	~GpuCipher() override { explicit_bzero(memory, sizeof(*memory)); }

	unsigned char *buffer() override
	{
		return reinterpret_cast<unsigned char *>(memory->blocks);
	}
	void set_nice(int nice) override { check(lgpu_task_set_nice(task, nice)); }

	const char *hardware() const override
	{
		const lgpu_task_info info = task.info();

		return info.device == LGPU_DEVICE_EMULATED ? "the emulated GPU" : info.hardware;
	}

	void turn(const Request &request, const unsigned char *from) override
	{
		if (from != buffer())
			std::memcpy(buffer(), from, size_t(request.count) * block_bytes);
		current = request;
		if (check(lgpu_job_wait(task)) == LGPU_STOP)
			throw Failure("the run of the GPU's domain is over");
		check(lgpu_token_acquire(task));
		const int result = lgpu_execute(task, launch, this);

		check(lgpu_token_release(task));
		check_kernel(result);
		check(lgpu_job_finish(task));
	}

private:
	struct Memory {
		Block blocks[buffer_bytes / block_bytes];
		alignas(128) Schedules keys;
	};

	static int launch(const lgpu_launch *on, void *cipher)
	{
		auto &self = *static_cast<GpuCipher *>(cipher);
		auto *at = static_cast<Memory *>(lgpu_buffer_address(self.pinned, on->gpu));

		if (on->device == LGPU_DEVICE_EMULATED) {
			(self.current.direction == encrypt ?
				 turn_sectors<encrypt> :
				 turn_sectors<decrypt>)(self.current, at->keys, at->blocks);
			return 0;
		}
#ifdef CRYPTFS_HAVE_KERNEL
		self.why_no_launch = launch_xts(self.current, &at->keys, at->blocks, on->stream);
#else
		self.why_no_launch =
			"this build has none, as nvcc was not found; give --cipher cpu";
#endif
		return self.why_no_launch ? -EIO : 0;
	}

	void check_kernel(int result) const
	{
		if (result && why_no_launch)
			throw Failure(std::string("cannot launch the CUDA kernel: ") +
				      why_no_launch);
		check(result);
	}

	bench::Task task;
	lgpu_buffer *pinned;
	Memory *memory = nullptr;
	Request current{};
	const char *why_no_launch = nullptr;
};

} // namespace

std::unique_ptr<Cipher> make_gpu_cipher(const Key &key, const char *domain)
{
	return std::make_unique<GpuCipher>(key, domain);
}

} // namespace rtgpu::cryptfs
