// SPDX-License-Identifier: MIT
/* The table behind LGPU_METHOD_AUTO, and its file: a title, the columns' names, and a row a size.
 */
#include "device/transfer_table.h"

#include <ctype.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util.h"

#define FORMAT 1
#define TITLE "rtgpu transfer table"
#define COLUMNS "bytes,dma_in_ns,dma_out_ns,iorw_in_ns,iorw_out_ns"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PADDING " \t\""
#define SEPARATORS ",;\t"
#define MAX_FILE_BYTES 65536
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

/* A spreadsheet may have changed the separator, quoted the cells, and added empty rows and cells.
 */
struct parser {
	const char *path;
	unsigned int line;
	bool has_title;
	char separator[2]; /* empty above the columns' names */
	struct transfer_table *table;
};

#define bad_line(parser, problem, ...) \
	fail(EINVAL, "%s:%u: " problem "; " CURE, (parser)->path, (parser)->line, ##__VA_ARGS__)

static bool is_empty(const char *rest)
{
	return !rest || !rest[strspn(rest, PADDING SEPARATORS)];
}

/* With the space, as a spreadsheet's errors are such as #DIV/0!. */
static bool is_comment(const char *line)
{
	return !strncmp(line + strspn(line, PADDING), "# ", 2);
}

static char *next_cell(char **rest, const char *separator)
{
	char *cell = strsep(rest, separator), *end;

	if (!cell)
		return NULL;
	cell += strspn(cell, PADDING);
	for (end = cell + strlen(cell); end > cell && strchr(PADDING, end[-1]); end--)
		end[-1] = '\0';
	return cell;
}

/* Decimals must be zeros, and not three of them, which could be thousands. */
static bool parse_whole(const char *cell, uint64_t *value)
{
	size_t zeros;
	char *end;

	if (!cell || !isdigit((unsigned char)*cell))
		return false;
	*value = strtoull(cell, &end, 10);
	if (*end != '.' && *end != ',')
		return !*end;
	zeros = strspn(++end, "0");
	return !end[zeros] && zeros != 3;
}

static int parse_row(struct parser *parser, char *line)
{
	struct transfer_table *table = parser->table;
	struct lgpu_transfer_row *row = &table->rows[table->count];
	bool is_whole = true;

	if (table->count == LGPU_MAX_TRANSFER_ROWS)
		return bad_line(parser, "more than %d sizes", LGPU_MAX_TRANSFER_ROWS);

	uint64_t *values[] = { &row->bytes, &row->dma_ns[LGPU_IN], &row->dma_ns[LGPU_OUT],
			       &row->iorw_ns[LGPU_IN], &row->iorw_ns[LGPU_OUT] };

	for (size_t i = 0; is_whole && i < ARRAY_SIZE(values); i++)
		is_whole = parse_whole(next_cell(&line, parser->separator), values[i]);
	if (!is_whole || !is_empty(line) || !row_is_sound(table->rows, table->count))
		return bad_line(parser, "expected a size above the one before and four times, "
					"all whole and positive");
	table->count++;
	return 0;
}

/* Any other line above the columns' names is the user's own title. */
static int parse_heading(struct parser *parser, char *line)
{
	const char *title = strstr(line, TITLE), *version = title ? strstr(title, "format ") : NULL;
	char separator[] = { line[strcspn(line, SEPARATORS)], '\0' };
	char columns[] = COLUMNS, *names = columns, *name;

	if (version) {
		unsigned long format = strtoul(version + strlen("format "), NULL, 10);

		if (format > FORMAT)
			return bad_line(parser, "format %lu is of a later release of rtgpu",
					format);
		parser->has_title = format == FORMAT;
		return 0;
	}
	if (strcasecmp(next_cell(&line, separator), strsep(&names, ",")) != 0)
		return 0;
	if (!parser->has_title)
		return bad_line(parser, "expected '# " TITLE ", format %d' above this", FORMAT);
	while ((name = strsep(&names, ",")))
		if (strcasecmp(next_cell(&line, separator) ?: "", name) != 0)
			return bad_line(parser, "expected the columns " COLUMNS);
	parser->separator[0] = separator[0];
	return 0;
}

static int parse(struct transfer_table *table, char *text, const char *path)
{
	struct parser parser = { .path = path, .table = table };

	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	for (table->count = 0; *text;) {
		char *line = text, *end = line + strcspn(line, "\r\n");
		int err = 0;

		text = end + (end[0] == '\r' && end[1] == '\n') + (*end != '\0');
		*end = '\0';
		parser.line++;
		if (!parser.separator[0])
			err = parse_heading(&parser, line);
		else if (!is_empty(line) && !is_comment(line))
			err = parse_row(&parser, line);
		if (err)
			return err;
	}
	if (!table->count)
		return fail(EINVAL, "%s: the transfer table has no rows under " COLUMNS "; " CURE,
			    path);
	return 0;
}

/* Gives the length of @text, which has @room bytes, or -1. */
static ssize_t from_utf16(char *text, size_t room, char *bytes, size_t size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *end = text;

	if ((intptr_t)converter == -1)
		return -1;
	iconv(converter, &bytes, &size, &end, &room);
	iconv_close(converter);
	return size ? -1 : end - text;
}

static int read_table(struct transfer_table *table, FILE *file, const char *path)
{
	struct {
		char bytes[MAX_FILE_BYTES + 1], utf8[MAX_FILE_BYTES / 2 * 3 + 1];
	} *buffers = calloc(1, sizeof(*buffers));
	ssize_t length;
	char *text;
	int err;

	if (!buffers)
		return fail_errno("cannot read %s", path);
	text = buffers->bytes;
	length = (ssize_t)fread(text, 1, MAX_FILE_BYTES, file);
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2)) {
		text = buffers->utf8;
		length = from_utf16(text, sizeof(buffers->utf8) - 1, buffers->bytes, length);
	}
	if (ferror(file))
		err = fail_errno("cannot read %s", path);
	else if (!feof(file) || length != (ssize_t)strlen(text))
		err = fail(EINVAL, "%s: the transfer table is not text of under 64 KiB; " CURE,
			   path);
	else
		err = parse(table, text, path);
	free(buffers);
	return err;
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
	err = read_table(table, file, path);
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
	bool printed = dprintf(fd, "# " TITLE ", format %d\n" COLUMNS "\n", FORMAT) > 0;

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
