// SPDX-License-Identifier: MIT
#include "times.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define RECENT_SHAPES 1024
#define MOST_DIGITS 64
#define CARRY_DIGITS 3 /* that a factor can add */
#define MOST_POWER 9999 /* any more changes nothing, and might overflow */

struct listed_shape {
	const char *text;
	uint64_t number;
};

/* digits * 10^power, with the most significant digit first. */
struct decimal {
	uint8_t digits[CARRY_DIGITS + MOST_DIGITS];
	long count;
	long power;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* The next text that is not blank, or @end. */
static const char *next_text(const char *text, const char *end)
{
	for (const char *at = text; at < end && (*at == ' ' || *at == '\0'); at++)
		if (*at == '\0')
			text = at + 1;
	return text;
}

/* Returns its bytes, with the NUL. */
static size_t write_shape(const char *text, char *shape)
{
	const size_t bytes = strlen(text) + 1;
	const char *first = text;

	for (size_t i = 0; i < bytes; i++)
		shape[i] = (char)(is_digit(text[i]) ? '1' : text[i]);
	while (*first && !is_digit(*first))
		first++;
	if (*first == '0')
		shape[first - text] = '0';
	return bytes;
}

static uint32_t hash(const char *shape)
{
	uint32_t sum = 0;

	while (*shape)
		sum = sum * 33 + (uint8_t)*shape++;
	return sum;
}

size_t times_find_shapes(const char *texts, size_t size, char *shapes, size_t *shapes_size,
			 uint64_t *values)
{
	struct listed_shape recent[RECENT_SHAPES] = { 0 };
	const char *end = texts + size;
	size_t count = 0, listed = 0;

	*shapes_size = 0;
	for (const char *text = next_text(texts, end); text < end; text = next_text(text, end)) {
		char *shape = shapes + *shapes_size;
		const size_t bytes = write_shape(text, shape);
		struct listed_shape *known = &recent[hash(shape) % RECENT_SHAPES];

		if (!known->text || strcmp(known->text, shape) != 0) {
			*known = (struct listed_shape){ shape, listed++ };
			*shapes_size += bytes;
		}
		values[count++] = known->number;
		text += bytes;
	}
	return count;
}

/* The e of a unit, as in "sec", reads as an exponent of 0. */
static bool read_decimal(const char *text, struct decimal *number)
{
	memset(number->digits, 0, CARRY_DIGITS);
	number->count = CARRY_DIGITS;
	for (; *text && *text != 'e' && *text != 'E'; text++) {
		if (!is_digit(*text))
			continue;
		if (number->count == CARRY_DIGITS + MOST_DIGITS)
			return false;
		number->digits[number->count++] = (uint8_t)(*text - '0');
	}
	number->power = *text ? strtol(text + 1, NULL, 10) : 0;
	return number->power >= -MOST_POWER && number->power <= MOST_POWER;
}

static void multiply(struct decimal *number, struct times_scale scale)
{
	unsigned int carry = 0;

	number->power += scale.power;
	if (scale.factor == 1) /* all but minutes and hours */
		return;
	for (long i = number->count - 1; i >= 0; i--) {
		carry += number->digits[i] * scale.factor;
		number->digits[i] = (uint8_t)(carry % 10);
		carry /= 10;
	}
}

static uint64_t rounded(const struct decimal *number, uint64_t rounds_from, uint64_t largest)
{
	const long point = number->count + number->power;
	uint64_t whole = 0;
	uint8_t tenths = 0, later = 0;

	for (long i = 0; i < point; i++) {
		if (whole > largest / 10 || (!whole && i == number->count))
			return 0;
		whole = whole * 10 + (i < number->count ? number->digits[i] : 0);
	}
	if (!whole)
		return 0;
	if (point < number->count)
		tenths = number->digits[point];
	for (long i = point + 1; i < number->count; i++)
		later |= number->digits[i];

	if (!tenths && !later)
		return whole <= largest ? whole : 0;
	if (whole < rounds_from || whole >= largest)
		return 0;
	return whole + (tenths > 5 || (tenths == 5 && (later || whole % 2)));
}

void times_convert(const char *texts, size_t size, const struct times_scale *scales,
		   uint64_t rounds_from, uint64_t largest, uint64_t *values)
{
	const char *end = texts + size;

	for (const char *text = next_text(texts, end); text < end; text = next_text(text, end)) {
		struct decimal number;

		if (read_decimal(text, &number)) {
			multiply(&number, scales[*values]);
			*values++ = rounded(&number, rounds_from, largest);
		} else {
			*values++ = 0;
		}
		text += strlen(text);
	}
}
