// SPDX-License-Identifier: MIT
// The kernels that all variants share, on both devices. Each takes its inputs, then its outputs,
// then 32-bit constants. Matrices are n by n in rows, and n is a power of two from 64 on.
#pragma once

#include <cmath>

#include "simt.hpp"

namespace micro::kernels {

template <typename T>
using In = const T *__restrict__;
template <typename T>
using Out = T *__restrict__;

// One 16-byte access.
struct alignas(16) Quad {
	float x, y, z, w;
};

DEVICE Quad operator+(Quad a, Quad b)
{
	return { a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w };
}

DEVICE Quad operator*(float a, Quad b)
{
	return { a * b.x, a * b.y, a * b.z, a * b.w };
}

DEVICE float dot(Quad a, Quad b)
{
	return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

// gemm, madd and mcopy

// A block makes a tile of 64 by 64, and a thread 4 by 4 of it. While one slice of 16 terms is
// multiplied, the next is on its way into the other half of shared memory.
KERNEL gemm(In<Quad> a, In<Quad> b, Out<Quad> c, uint32_t n)
{
	SHARED Quad a_slice[2][gemm_tile][4 + 1], b_slice[2][16][gemm_tile / 4];
	Private<Quad[4]> sums;
	const uint32_t pitch = n / 4, tiles = n / gemm_tile;
	const uint32_t top = block() / tiles * gemm_tile, left = block() % tiles * (gemm_tile / 4);
	const auto load_slice = [&](uint32_t t, uint32_t k) {
		load_ahead(a_slice[k / 16 % 2][t / 4][t % 4],
			   a[(top + t / 4) * pitch + k / 4 + t % 4]);
		load_ahead(b_slice[k / 16 % 2][t / 16][t % 16],
			   b[(k + t / 16) * pitch + left + t % 16]);
	};

	phase([&](uint32_t t) {
		load_slice(t, 0);
		UNROLL
		for (Quad &sum : sums[t])
			sum = {};
		await_loads();
	});
	for (uint32_t k = 0; k < n; k += 16)
		phase([&](uint32_t t) {
			const uint32_t now = k / 16 % 2;

			if (k + 16 < n)
				load_slice(t, k + 16);
			UNROLL
			for (uint32_t q = 0; q < 4; q++) {
				const auto *rows = &b_slice[now][4 * q];
				const Quad b0 = rows[0][t % 16], b1 = rows[1][t % 16];
				const Quad b2 = rows[2][t % 16], b3 = rows[3][t % 16];

				UNROLL
				for (uint32_t i = 0; i < 4; i++) {
					const Quad f = a_slice[now][t / 16 * 4 + i][q];

					sums[t][i] = sums[t][i] + f.x * b0 + f.y * b1 + f.z * b2 +
						     f.w * b3;
				}
			}
			await_loads();
		});
	last_phase([&](uint32_t t) {
		UNROLL
		for (uint32_t i = 0; i < 4; i++)
			c[(top + t / 16 * 4 + i) * pitch + left + t % 16] = sums[t][i];
	});
}

KERNEL madd(In<Quad> a, In<Quad> b, Out<Quad> c)
{
	each_element([&](uint32_t i) { c[i] = a[i] + b[i]; });
}

KERNEL mcopy(In<Quad> from, Out<Quad> to)
{
	each_element([&](uint32_t i) { to[i] = from[i]; });
}

// sort

// Merges bitonic runs of @first keys, then of twice as many, up to @last, which fit in a tile.
// A run descends if its index has the bit (run * @scale) & @mask.
KERNEL bitonic(In<uint32_t> from, Out<uint32_t> to, uint32_t first, uint32_t last, uint32_t scale,
	       uint32_t mask)
{
	SHARED uint32_t keys[sort_tile];
	const uint32_t base = block() * sort_tile;

	phase([&](uint32_t t) {
		UNROLL
		for (uint32_t i = 0; i < sort_tile; i += threads)
			keys[i + t] = from[base + i + t];
	});
	for (uint32_t run = first; run <= last; run *= 2)
		for (uint32_t gap = run / 2; gap; gap /= 2)
			phase([&](uint32_t t) {
				UNROLL
				for (uint32_t i = 0; i < sort_tile / 2; i += threads) {
					const uint32_t low = 2 * (i + t) - ((i + t) & (gap - 1));
					const uint32_t x = keys[low], y = keys[low + gap];
					const bool descends = (base + low) & run * scale & mask;
					const bool swaps = (x > y) != descends;

					keys[low] = swaps ? y : x;
					keys[low + gap] = swaps ? x : y;
				}
			});
	last_phase([&](uint32_t t) {
		UNROLL
		for (uint32_t i = 0; i < sort_tile; i += threads)
			to[base + i + t] = keys[i + t];
	});
}

KERNEL transpose(In<uint32_t> from, Out<uint32_t> to, uint32_t rows, uint32_t columns)
{
	constexpr uint32_t side = transpose_tile;
	SHARED uint32_t tile[side][side + 1];
	const uint32_t across = (columns + side - 1) / side;
	const uint32_t top = block() / across * side, left = block() % across * side;

	phase([&](uint32_t t) {
		UNROLL
		for (uint32_t i = 0; i < side; i += threads / side)
			if (const uint32_t y = i + t / side, x = t % side;
			    top + y < rows && left + x < columns)
				tile[y][x] = from[(top + y) * columns + left + x];
	});
	last_phase([&](uint32_t t) {
		UNROLL
		for (uint32_t i = 0; i < side; i += threads / side)
			if (const uint32_t x = i + t / side, y = t % side;
			    top + y < rows && left + x < columns)
				to[(left + x) * rows + top + y] = tile[y][x];
	});
}

// fdtd: one component of a field on Yee's grid, from the other field's components along the next
// two axes, u and v. @u and @v are the bits of a cell's index that hold those coordinates. The
// walls conduct, so the electric field along them is 0; the far ones lie just outside the arrays.

KERNEL magnetic(In<float> h, In<float> e_u, In<float> e_v, Out<float> next, uint32_t u, uint32_t v)
{
	each_element([&](uint32_t i) {
		const float along_u = ((i & u) == u ? 0 : e_v[i + (u & -u)]) - e_v[i];
		const float along_v = ((i & v) == v ? 0 : e_u[i + (v & -v)]) - e_u[i];

		next[i] = h[i] - courant * (along_u - along_v);
	});
}

KERNEL electric(In<float> e, In<float> h_u, In<float> h_v, Out<float> next, uint32_t u, uint32_t v)
{
	each_element([&](uint32_t i) {
		if (i & u && i & v)
			next[i] = e[i] + courant * (h_v[i] - h_v[i - (u & -u)] -
						    (h_u[i] - h_u[i - (v & -v)]));
		else
			next[i] = 0;
	});
}

// pca

constexpr uint32_t strip_quads = strip / 4;

// Leaves the weighted sums of the block's strip of columns at the start of @sums.
template <typename Weight>
DEVICE void sum_columns(const Quad *matrix, uint32_t n, Quad (&sums)[threads], Weight weight)
{
	phase([&](uint32_t t) {
		const Quad *top = matrix + block() * strip_quads + t % strip_quads;
		Quad sum = {};

		UNROLL_8
		for (uint32_t row = t / strip_quads; row < n; row += threads / strip_quads)
			sum = sum + weight(row) * top[row * (n / 4)];
		sums[t] = sum;
	});
	fold(sums, strip_quads);
}

// Leaves the product in @sums[0].
DEVICE void inner_product(const Quad *a, const Quad *b, uint32_t n, float (&sums)[threads])
{
	phase([&](uint32_t t) {
		float sum = 0;

		for (uint32_t i = t; i < n / 4; i += threads)
			sum += dot(a[i], b[i]);
		sums[t] = sum;
	});
	fold(sums, 1);
}

// Takes from each column its mean.
KERNEL centre(In<Quad> matrix, Out<Quad> centred, uint32_t n)
{
	SHARED Quad sums[threads];
	const float weight = -1 / static_cast<float>(n);

	sum_columns(matrix, n, sums, [&](uint32_t) { return weight; });
	last_phase([&](uint32_t t) {
		for (uint32_t row = t / strip_quads; row < n; row += threads / strip_quads) {
			const uint32_t i = row * (n / 4) + block() * strip_quads + t % strip_quads;

			centred[i] = matrix[i] + sums[t % strip_quads];
		}
	});
}

KERNEL column(In<float> matrix, Out<float> vector, uint32_t n, uint32_t which)
{
	each_element([&](uint32_t i) {
		if (i < n)
			vector[i] = matrix[i * n + which];
	});
}

KERNEL times_transposed(In<Quad> matrix, In<float> vector, Out<Quad> product, uint32_t n)
{
	SHARED Quad sums[threads];

	sum_columns(matrix, n, sums, [&](uint32_t row) { return vector[row]; });
	last_phase([&](uint32_t t) {
		if (t < strip_quads)
			product[block() * strip_quads + t] = sums[t];
	});
}

// A warp for each row.
KERNEL times_vector(In<Quad> matrix, In<Quad> vector, Out<float> product, uint32_t n)
{
	constexpr uint32_t lanes = threads / strip;
	SHARED float sums[threads];

	phase([&](uint32_t t) {
		const Quad *row = matrix + (block() * strip + t / lanes) * (n / 4);
		float sum = 0;

		UNROLL_8
		for (uint32_t i = t % lanes; i < n / 4; i += lanes)
			sum += dot(row[i], vector[i]);
		sums[t % lanes * strip + t / lanes] = sum;
	});
	fold(sums, strip);
	last_phase([&](uint32_t t) {
		if (t < strip)
			product[block() * strip + t] = sums[t];
	});
}

// Gram and Schmidt's step: what is left of @vector at right angles to unit vectors. One block.
KERNEL reject_one(In<Quad> vector, In<Quad> p, Out<Quad> rest, uint32_t n)
{
	SHARED float on_p[threads];

	inner_product(vector, p, n, on_p);
	last_phase([&](uint32_t t) {
		for (uint32_t i = t; i < n / 4; i += threads)
			rest[i] = vector[i] + -on_p[0] * p[i];
	});
}

KERNEL reject_two(In<Quad> vector, In<Quad> p, In<Quad> q, Out<Quad> rest, uint32_t n)
{
	SHARED float on_p[threads], on_q[threads];

	inner_product(vector, p, n, on_p);
	inner_product(vector, q, n, on_q);
	last_phase([&](uint32_t t) {
		for (uint32_t i = t; i < n / 4; i += threads)
			rest[i] = vector[i] + -on_p[0] * p[i] + -on_q[0] * q[i];
	});
}

// One block.
KERNEL length(In<Quad> vector, Out<float> result, uint32_t n)
{
	SHARED float sums[threads];

	inner_product(vector, vector, n, sums);
	last_phase([&](uint32_t t) {
		if (t == 0)
			*result = sqrtf(sums[0]);
	});
}

KERNEL divide(In<float> vector, In<float> by, Out<float> result, uint32_t n)
{
	each_element([&](uint32_t i) {
		if (i < n)
			result[i] = vector[i] / *by;
	});
}

KERNEL multiply(In<float> vector, In<float> by, Out<float> result, uint32_t n)
{
	each_element([&](uint32_t i) {
		if (i < n)
			result[i] = vector[i] * *by;
	});
}

KERNEL deflate(In<Quad> matrix, In<float> scores, In<Quad> loadings, Out<Quad> rest, uint32_t n)
{
	each_element([&](uint32_t i) {
		rest[i] = matrix[i] + -scores[i / (n / 4)] * loadings[i % (n / 4)];
	});
}

// grpby: find the keys that occur, number them, and sort by that number with one counting pass.

// The block's chunk of the @count items, for thread @t. @count is a multiple of 4 * chunks.
template <typename Body>
DEVICE void each_item(const uint32_t *items, uint32_t count, uint32_t t, Body body)
{
	const uint32_t quarter = count / chunks / 4;
	const uint32_t *chunk = items + block() * 4 * quarter;

	for (uint32_t i = t; i < quarter; i += threads) {
		const uint32_t loaded[] = { chunk[i], chunk[i + quarter], chunk[i + 2 * quarter],
					    chunk[i + 3 * quarter] };

		UNROLL
		for (const uint32_t item : loaded)
			body(item);
	}
}

DEVICE uint32_t group_of(const KeyWord *dictionary, uint32_t item)
{
	const uint32_t key = item >> key_shift;
	const KeyWord word = dictionary[key / 32];

	return word.before + count_bits(word.present & ((1U << key % 32) - 1));
}

// A bitmap of keys for each chunk.
KERNEL mark_keys(In<uint32_t> items, Out<uint32_t> bitmaps, uint32_t count)
{
	SHARED uint32_t bitmap[key_words];

	phase([&](uint32_t t) {
		for (uint32_t i = t; i < key_words; i += threads)
			bitmap[i] = 0;
	});
	phase([&](uint32_t t) {
		each_item(items, count, t, [&](uint32_t item) {
			const uint32_t key = item >> key_shift;

			set_bits(bitmap[key / 32], 1U << key % 32);
		});
	});
	last_phase([&](uint32_t t) {
		for (uint32_t i = t; i < key_words; i += threads)
			bitmaps[block() * key_words + i] = bitmap[i];
	});
}

KERNEL merge_keys(In<uint32_t> bitmaps, Out<uint32_t> bitmap)
{
	SHARED uint32_t parts[threads];
	const uint32_t first = block() * merged_words;

	phase([&](uint32_t t) {
		uint32_t bits = 0;

		UNROLL
		for (uint32_t chunk = 0; chunk < chunks; chunk += threads / merged_words)
			bits |= bitmaps[(chunk + t / merged_words) * key_words + first +
					t % merged_words];
		parts[t] = bits;
	});
	last_phase([&](uint32_t t) {
		uint32_t bits = 0;

		if (t >= merged_words)
			return;
		for (uint32_t i = t; i < threads; i += merged_words)
			bits |= parts[i];
		bitmap[first + t] = bits;
	});
}

// One block.
KERNEL rank_keys(In<uint32_t> bitmap, Out<KeyWord> dictionary)
{
	constexpr uint32_t each = key_words / threads;
	SHARED uint32_t sums[2][threads];

	phase([&](uint32_t t) {
		uint32_t keys = 0;

		for (uint32_t i = 0; i < each; i++)
			keys += count_bits(bitmap[t * each + i]);
		sums[0][t] = keys;
	});
	scan(sums);
	last_phase([&](uint32_t t) {
		uint32_t before = t ? sums[0][t - 1] : 0;

		for (uint32_t i = t * each; i < (t + 1) * each; i++) {
			dictionary[i] = { bitmap[i], before };
			before += count_bits(bitmap[i]);
		}
	});
}

// @counts has a row for each group, and a column for each chunk.
KERNEL count_groups(In<uint32_t> items, In<KeyWord> dictionary, Out<uint32_t> counts,
		    uint32_t count, uint32_t groups)
{
	SHARED uint32_t seen[most_groups];

	phase([&](uint32_t t) { seen[t] = seen[t + threads] = 0; });
	phase([&](uint32_t t) {
		each_item(items, count, t,
			  [&](uint32_t item) { fetch_add(seen[group_of(dictionary, item)], 1); });
	});
	last_phase([&](uint32_t t) {
		for (uint32_t group = t; group < groups; group += threads)
			counts[group * chunks + block()] = seen[group];
	});
}

// A block for each group: where in it each chunk's items begin, and its size.
KERNEL scan_groups(In<uint32_t> counts, Out<uint32_t> offsets, Out<uint32_t> sizes)
{
	SHARED uint32_t sums[2][threads];

	phase([&](uint32_t t) { sums[0][t] = counts[block() * chunks + t]; });
	scan(sums);
	last_phase([&](uint32_t t) {
		offsets[block() * chunks + t] = t ? sums[0][t - 1] : 0;
		if (t == 0)
			sizes[block()] = sums[0][chunks - 1];
	});
}

// One block. A thread sums the sizes of two groups, and then lists the keys of its words.
KERNEL list_groups(In<KeyWord> dictionary, In<uint32_t> sizes, Out<Group> list, uint32_t groups)
{
	SHARED uint32_t sums[2][threads];
	const auto size = [&](uint32_t group) { return group < groups ? sizes[group] : 0; };

	phase([&](uint32_t t) { sums[0][t] = size(2 * t) + size(2 * t + 1); });
	scan(sums);
	last_phase([&](uint32_t t) {
		for (uint32_t i = t; i < key_words; i += threads) {
			uint32_t group = dictionary[i].before;

			for (uint32_t bits = dictionary[i].present; bits;
			     bits &= bits - 1, group++) {
				const uint32_t end =
					sums[0][group / 2] - (group % 2 ? 0 : size(group + 1));

				list[group] = { i * 32 + count_bits(~bits & (bits - 1)),
						end - size(group), size(group) };
			}
		}
	});
}

KERNEL scatter(In<uint32_t> items, In<KeyWord> dictionary, In<Group> list, In<uint32_t> offsets,
	       Out<uint32_t> grouped, uint32_t count, uint32_t groups)
{
	SHARED uint32_t next[most_groups];

	phase([&](uint32_t t) {
		for (uint32_t group = t; group < groups; group += threads)
			next[group] = list[group].start + offsets[group * chunks + block()];
	});
	last_phase([&](uint32_t t) {
		each_item(items, count, t, [&](uint32_t item) {
			grouped[fetch_add(next[group_of(dictionary, item)], 1)] = item;
		});
	});
}

} // namespace micro::kernels
