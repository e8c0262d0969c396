// SPDX-License-Identifier: MIT
/* The table behind LGPU_METHOD_AUTO, and its file: two fixed lines, then a line for each size. */
#include "device/transfer_table.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TITLE "# rtgpu transfer table, format 1"
#define COLUMNS "bytes,dma_in_ns,dma_out_ns,iorw_in_ns,iorw_out_ns"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_VALUE (UINT64_C(1) << 48)
#define CURE "run rtgpu calibrate again, or delete the file"

/* An H100 on PCIe 5. IORW wins inbound up to about 128 KiB, and outbound up to about 6 KiB. */
static const struct transfer_table built_in = {
	3,
	{ { 1024, { 7600, 6400 }, { 1400, 1200 } },
	  { 65536, { 9700, 7600 }, { 6000, 68000 } },
	  { MIB, { 28000, 26000 }, { 72000, 1100000 } } },
};

static bool is_value(uint64_t value)
{
	return value && value < MAX_VALUE;
}

static bool row_is_sound(const struct lgpu_transfer_row *rows, unsigned int i)
{
	const struct lgpu_transfer_row *row = &rows[i];

	return is_value(row->bytes) && (!i || row[-1].bytes < row->bytes) &&
	       is_value(row->dma_ns[LGPU_IN]) && is_value(row->dma_ns[LGPU_OUT]) &&
	       is_value(row->iorw_ns[LGPU_IN]) && is_value(row->iorw_ns[LGPU_OUT]);
}

static bool rows_are_sound(const struct lgpu_transfer_row *rows, unsigned int count)
{
	if (!rows || !count || count > LGPU_MAX_TRANSFER_ROWS)
		return false;
	for (unsigned int i = 0; i < count; i++)
		if (!row_is_sound(rows, i))
			return false;
	return true;
}

bool transfer_table_is_sound(const struct transfer_table *table)
{
	return rows_are_sound(table->rows, table->count);
}

static double iorw_saving_ns(const struct lgpu_transfer_row *row, enum lgpu_direction direction)
{
	return (double)row->dma_ns[direction] - (double)row->iorw_ns[direction];
}

/* Both times are taken as linear between two rows. Outside the table, the nearest row decides. */
bool transfer_table_prefers_iorw(const struct transfer_table *table, enum lgpu_direction direction,
				 size_t size)
{
	const struct lgpu_transfer_row *above = table->rows, *last = above + table->count - 1;

	while (above < last && above->bytes < size)
		above++;
	if (above == table->rows || above->bytes <= size)
		return iorw_saving_ns(above, direction) > 0;
	return iorw_saving_ns(above - 1, direction) * (double)(above->bytes - size) +
		       iorw_saving_ns(above, direction) * (double)(size - above[-1].bytes) >
	       0;
}

static const char *setting(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

int lgpu_transfer_table_path(const char *hardware, char *path, size_t size)
{
	const char *file = setting("LGPU_TRANSFER_TABLE"), *data = setting("XDG_DATA_HOME");
	char model[LGPU_NAME_SIZE];
	int length;

	if (!hardware || !path)
		return refuse(EINVAL);
	if (!file && !data && !setting("HOME"))
		return fail(ENOENT,
			    "the transfer table has no place: set HOME or LGPU_TRANSFER_TABLE");
	snprintf(model, sizeof(model), "%s", hardware);
	for (char *c = model; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '-';
	length = file ? snprintf(path, size, "%s", file) :
			snprintf(path, size, "%s%s/rtgpu/transfers-%s.csv", data ?: setting("HOME"),
				 data ? "" : "/.local/share", model);
	return (size_t)length < size ? 0 :
				       fail(ENAMETOOLONG, "the transfer table's path is too long");
}

static bool parse_row(const char *text, struct lgpu_transfer_row *row)
{
	uint64_t *values[] = { &row->bytes, &row->dma_ns[LGPU_IN], &row->dma_ns[LGPU_OUT],
			       &row->iorw_ns[LGPU_IN], &row->iorw_ns[LGPU_OUT] };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		char *end;

		if (i && *text++ != ',')
			return false;
		text += strspn(text, " \t");
		if (!isdigit((unsigned char)*text))
			return false;
		*values[i] = strtoull(text, &end, 10);
		text = end + strspn(end, " \t");
	}
	return !*text;
}

static char *trim(char *line)
{
	size_t length = strlen(line);

	while (length && isspace((unsigned char)line[length - 1]))
		line[--length] = '\0';
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	return line + strspn(line, " \t");
}

static int parse(struct transfer_table *table, FILE *file, const char *path)
{
	static const char *const heading[] = { TITLE, COLUMNS };
	unsigned int number = 0, headed = 0;
	char line[LGPU_TEXT_SIZE];

	for (table->count = 0; fgets(line, sizeof(line), file);) {
		const char *text = trim(line);

		number++;
		if (!*text)
			continue;
		if (headed < ARRAY_SIZE(heading)) {
			if (strcmp(text, heading[headed]) != 0)
				return fail(EINVAL, "%s:%u: expected '%s'; " CURE, path, number,
					    heading[headed]);
			headed++;
		} else if (table->count == LGPU_MAX_TRANSFER_ROWS) {
			return fail(EINVAL, "%s:%u: more than %d sizes; " CURE, path, number,
				    LGPU_MAX_TRANSFER_ROWS);
		} else if (!parse_row(text, &table->rows[table->count]) ||
			   !row_is_sound(table->rows, table->count)) {
			return fail(EINVAL,
				    "%s:%u: expected a size above the one before and four times, "
				    "all whole and positive; " CURE,
				    path, number);
		} else {
			table->count++;
		}
	}
	if (ferror(file))
		return fail_errno("cannot read %s", path);
	return table->count ? 0 : fail(EINVAL, "%s: the transfer table has no rows; " CURE, path);
}

int transfer_table_load(struct transfer_table *table, const char *hardware)
{
	char path[PATH_MAX];
	struct stat status;
	FILE *file;
	int err;

	*table = built_in;
	/* A home that cannot be entered, as a service's often is, holds no table either. */
	if (lgpu_transfer_table_path(hardware, path, sizeof(path)) || stat(path, &status))
		return 0;
	if (!S_ISREG(status.st_mode))
		return fail(EINVAL, "%s: the transfer table is not a plain file", path);
	file = fopen(path, "re");
	if (!file)
		return fail_errno("cannot read %s", path);
	err = parse(table, file, path);
	fclose(file);
	return err;
}

/* A failure shows when the file is made. */
static void make_folders_of(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
}

static bool print(int fd, const struct lgpu_transfer_row *rows, unsigned int count)
{
	bool printed = dprintf(fd, TITLE "\n" COLUMNS "\n") > 0;

	for (const struct lgpu_transfer_row *row = rows; printed && row < rows + count; row++)
		printed =
			dprintf(fd, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
				row->bytes, row->dma_ns[LGPU_IN], row->dma_ns[LGPU_OUT],
				row->iorw_ns[LGPU_IN], row->iorw_ns[LGPU_OUT]) > 0;
	return printed && !fsync(fd);
}

int lgpu_transfer_table_store(const char *hardware, const struct lgpu_transfer_row *rows,
			      unsigned int count)
{
	char path[PATH_MAX], draft[PATH_MAX + 16];
	int err = lgpu_transfer_table_path(hardware, path, sizeof(path)), fd;
	struct stat status;

	if (err)
		return err;
	if (!rows_are_sound(rows, count))
		return fail(EINVAL, "a transfer table has 1 to %d ascending sizes, and no zero",
			    LGPU_MAX_TRANSFER_ROWS);
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return fail(EINVAL, "%s: the transfer table is not a plain file", path);
	make_folders_of(path);
	snprintf(draft, sizeof(draft), "%s.%d", path, gettid());
	fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
	if (fd < 0)
		return fail_errno("cannot write %s", path);
	if (!print(fd, rows, count) || rename(draft, path)) {
		err = fail_errno("cannot write %s", path);
		unlink(draft);
	}
	close(fd);
	return err;
}
