// SPDX-License-Identifier: MIT
// AES-256 (FIPS 197) in XTS mode (IEEE 1619), for the CUDA kernel and the emulated device alike.
// A word is a column of the state, with the first row in its low byte.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define XTS_FN __host__ __device__ __forceinline__
#define XTS_UNROLL _Pragma("unroll")
#else
#define XTS_FN inline
#define XTS_UNROLL _Pragma("GCC unroll 4")
#endif

namespace rtgpu::cryptfs {

struct alignas(16) Block {
	uint32_t word[4];
};

constexpr unsigned int block_bytes = sizeof(Block);
constexpr unsigned int sector_blocks = 256; // a sector is XTS's data unit
constexpr unsigned int sector_bytes = sector_blocks * block_bytes;
constexpr unsigned int rounds = 14;

enum Direction { encrypt, decrypt };

// Random for each file. A sector's tweak is this, with the sector's number added to @low.
struct Nonce {
	uint64_t low, high;
};

struct Schedule {
	Block round[rounds + 1];
};

struct Schedules {
	Schedule data[2]; // by Direction
	Schedule tweak;
};

// What a byte in the first row gives to its column in a round. The other rows rotate it.
struct Table {
	uint32_t entry[256];

	XTS_FN uint32_t operator()(uint32_t byte) const { return entry[byte]; }
};

// In GF(2^8).
constexpr uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; b; b >>= 1, a = a << 1 ^ (a >> 7) * 0x11b)
		product ^= (b & 1) * a;
	return product;
}

constexpr Table make_table(Direction direction)
{
	Table table{};
	uint32_t x = 0, inverse = 0;

	// After 0, x takes each power of the generator 3, whose inverse is 0xf6.
	for (int i = 0; i < 256; i++) {
		const uint32_t spread =
			inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
		const uint32_t s = (spread ^ spread >> 8 ^ 0x63) & 0xff;

		if (direction == encrypt)
			table.entry[x] = multiply(s, 2) | s << 8 | s << 16 | multiply(s, 3) << 24;
		else
			table.entry[s] = multiply(x, 14) | multiply(x, 9) << 8 |
					 multiply(x, 13) << 16 | multiply(x, 11) << 24;
		x = i ? multiply(x, 3) : 1;
		inverse = i ? multiply(inverse, 0xf6) : 1;
	}
	return table;
}

// The S-box, or its inverse: the four factors of either table's entries add up to 1.
XTS_FN uint32_t substitution_of(uint32_t entry)
{
	entry ^= entry >> 16;
	return (entry ^ entry >> 8) & 0xff;
}

XTS_FN uint32_t to_row(uint32_t word, unsigned int row)
{
	return word << 8 * row | word >> (32 - 8 * row) % 32;
}

XTS_FN Block operator^(const Block &a, const Block &b)
{
	return { { a.word[0] ^ b.word[0], a.word[1] ^ b.word[1], a.word[2] ^ b.word[2],
		   a.word[3] ^ b.word[3] } };
}

template <Direction direction, bool is_last, typename Lookup>
XTS_FN Block aes_round(const Lookup &table, const Block &state, Block key)
{
	XTS_UNROLL
	for (unsigned int column = 0; column < 4; column++) {
		XTS_UNROLL
		for (unsigned int row = 0; row < 4; row++) {
			const unsigned int from =
				direction == encrypt ? column + row : column - row;
			const uint32_t entry = table(state.word[from % 4] >> 8 * row & 0xff);

			key.word[column] ^= to_row(is_last ? substitution_of(entry) : entry, row);
		}
	}
	return key;
}

// Decryption is the "equivalent inverse cipher" of FIPS 197, section 5.3.5.
template <Direction direction, typename Lookup>
XTS_FN Block aes(const Lookup &table, const Schedule &keys, Block state)
{
	state = state ^ keys.round[0];
	for (unsigned int round = 1; round < rounds; round++)
		state = aes_round<direction, false>(table, state, keys.round[round]);
	return aes_round<direction, true>(table, state, keys.round[rounds]);
}

XTS_FN Block block_of(uint64_t low, uint64_t high)
{
	return { { uint32_t(low), uint32_t(low >> 32), uint32_t(high), uint32_t(high >> 32) } };
}

XTS_FN Block tweak_of(Nonce nonce, uint64_t sector)
{
	return block_of(nonce.low + sector, nonce.high);
}

// @mask times x^@power in GF(2^128), in steps of up to 56 so that one reduction does for each.
// No block of a sector thus waits for the one before it.
XTS_FN Block advance(const Block &mask, unsigned int power)
{
	uint64_t low = mask.word[0] | uint64_t(mask.word[1]) << 32;
	uint64_t high = mask.word[2] | uint64_t(mask.word[3]) << 32;

	while (power) {
		const unsigned int step = power < 56 ? power : 56;
		const uint64_t carry = high >> (64 - step);

		high = high << step | low >> (64 - step);
		low = low << step ^ carry << 7 ^ carry << 2 ^ carry << 1 ^ carry;
		power -= step;
	}
	return block_of(low, high);
}

// Stored zeros were never written, and read as zeros. Data encrypts to them once in 2^128 blocks.
XTS_FN bool is_hole(const Block &stored)
{
	return !(stored.word[0] | stored.word[1] | stored.word[2] | stored.word[3]);
}

// Consecutive blocks of a file, to be turned in place.
struct Request {
	Direction direction;
	Nonce nonce;
	uint64_t first; // the first block's number in the file
	uint32_t count;

	// Sectors are counted from that of the first block.
	XTS_FN uint32_t sectors() const
	{
		return (first % sector_blocks + count + sector_blocks - 1) / sector_blocks;
	}

	XTS_FN Block tweak(uint32_t sector) const
	{
		return tweak_of(nonce, first / sector_blocks + sector);
	}

	// @count or more for a @place of the first or last sector that is not asked for.
	XTS_FN uint32_t index(uint32_t sector, uint32_t place) const
	{
		return sector * sector_blocks + place - uint32_t(first % sector_blocks);
	}
};

// The block at @place in a sector whose encrypted tweak is @sector_mask.
template <Direction direction, typename Lookup>
XTS_FN Block xts(const Lookup &table, const Schedule &keys, const Block &sector_mask,
		 unsigned int place, const Block &block)
{
	if (direction == decrypt && is_hole(block))
		return block;
	const Block mask = advance(sector_mask, place);

	return aes<direction>(table, keys, block ^ mask) ^ mask;
}

} // namespace rtgpu::cryptfs
