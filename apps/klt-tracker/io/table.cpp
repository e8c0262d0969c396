// SPDX-License-Identifier: MIT
#include "io/table.h"

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"

#include <algorithm>

namespace rtgpu::klt {
namespace {

constexpr size_t most_bytes = size_t(256) << 20;
constexpr size_t most_lines_before_header = 1000;

std::string read_bytes(const std::string &path)
{
	const File file = open_input(path);
	std::string bytes;
	char block[4096];
	while (const size_t count = std::fread(block, 1, sizeof(block), file.get())) {
		bytes.append(block, count);
		if (bytes.size() > most_bytes)
			throw BadInput(
				path +
				": is larger than 256 MiB; keep only the rows that the frames need");
	}
	if (std::ferror(file.get()))
		throw BadInput(path + ": cannot be read (" + describe_errno(errno) +
			       "); name a CSV file");
	return bytes;
}

// Names and numbers are ASCII, so of UTF-16 nothing else needs to survive.
std::string narrow(std::string_view utf16, bool is_big_endian)
{
	std::string text;
	for (size_t i = 2; i + 1 < utf16.size(); i += 2) {
		const char low = utf16[i + is_big_endian];
		text += utf16[i + !is_big_endian] == 0 && (low & 0x80) == 0 ? low : '?';
	}
	return text;
}

// Without a byte-order mark, and with one kind of line end and of space.
std::string read_text(const std::string &path)
{
	std::string bytes = read_bytes(path);
	if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
		bytes = narrow(bytes, bytes[0] == '\xfe');

	constexpr std::pair<std::string_view, std::string_view> replacements[] = {
		{ "\xef\xbb\xbf", "" }, { "\r\n", "\n" },	 { "\r", "\n" },
		{ "\xc2\xa0", " " },	{ "\xe2\x88\x92", "-" }, { "\x1a", "" },
	};
	std::string text;
	for (std::string_view rest = bytes; !rest.empty();) {
		const auto *found = std::ranges::find_if(replacements, [&](const auto &pair) {
			return rest.starts_with(pair.first);
		});
		const bool is_replaced = found != std::end(replacements);
		text += is_replaced ? found->second : rest.substr(0, 1);
		rest.remove_prefix(is_replaced ? found->first.size() : 1);
	}
	return text;
}

std::vector<std::string> split_fields(std::string_view line, char separator)
{
	std::vector<std::string> fields(1);
	bool is_quoted = false;
	for (const char c : line) {
		if (c == '"')
			is_quoted = !is_quoted;
		else if (c != separator || is_quoted)
			fields.back() += c;
		else if (c != ' ' || !fields.back().empty())
			fields.emplace_back();
	}
	for (std::string &field : fields)
		field = std::string(trim(field));
	while (!fields.empty() && fields.back().empty())
		fields.pop_back();
	return fields;
}

// A spreadsheet's errors, such as #DIV/0!, begin as comments do.
bool is_comment(std::string_view first_field)
{
	const bool is_error = first_field == "#N/A" ||
			      (first_field.find(' ') == first_field.npos &&
			       (first_field.ends_with('!') || first_field.ends_with('?')));
	return first_field.starts_with('#') && !is_error;
}

struct Header {
	size_t kind;
	char separator;
	std::vector<std::string> names;
	std::array<size_t, 4> columns;
};

std::optional<Header> parse_header(std::string_view line, std::span<const ColumnNames> kinds)
{
	if (line.starts_with('#'))
		line.remove_prefix(1);
	for (const char separator : { ',', ';', '\t', '|', ' ' }) {
		Header header{ 0, separator, split_fields(to_lower(line), separator), {} };
		for (; header.kind < kinds.size(); header.kind++) {
			const auto locate = [&](std::string_view name) {
				return std::ranges::find(header.names, name) - header.names.begin();
			};
			std::ranges::transform(kinds[header.kind], header.columns.begin(), locate);
			if (std::ranges::max(header.columns) < header.names.size())
				return header;
		}
	}
	return {};
}

std::array<double, 4> parse_row(std::vector<std::string> fields, const Header &header,
				const std::string &place)
{
	if (fields.size() > header.names.size())
		throw BadInput(
			place +
			"there are more values than the header has names; write decimals with a point, and name every column");
	fields.resize(header.names.size());

	std::array<double, 4> values{};
	for (size_t i = 0; i < values.size(); i++) {
		const std::string &field = fields[header.columns[i]];
		std::string digits = field;
		if (header.separator != ',')
			std::ranges::replace(digits, ',', '.');
		const std::optional<double> value = parse_number(digits);
		if (!value)
			throw BadInput(place + header.names[header.columns[i]] + " is " +
				       (field.empty() ? "missing" : quote(field)) +
				       "; write a number such as 0.25, or take the row out");
		values[i] = *value;
	}
	return values;
}

std::string list_headers(std::span<const ColumnNames> kinds)
{
	std::string list;
	for (const ColumnNames &names : kinds) {
		list += list.empty() ? "" : " or ";
		for (const std::string_view &name : names)
			list.append(name).append(&name == &names.back() ? "" : ",");
	}
	return list;
}

} // namespace

Table read_table(const std::string &path, std::span<const ColumnNames> kinds)
{
	const std::string text = read_text(path);
	const std::vector<std::string_view> lines = split(text, '\n');
	const auto place = [&](size_t line) { return path + ":" + std::to_string(line) + ": "; };

	size_t line = 0;
	std::optional<Header> header;
	while (!header && line < std::min(lines.size(), most_lines_before_header))
		header = parse_header(lines[line++], kinds);
	if (!header)
		throw BadInput(path + ": no line names the columns; begin the file with " +
			       list_headers(kinds));
	for (const std::string_view name : kinds[header->kind])
		if (std::ranges::count(header->names, name) > 1)
			throw BadInput(place(line) + "two columns are named " + quote(name) +
				       "; rename one");

	Table table{ header->kind, {} };
	while (line < lines.size()) {
		std::vector<std::string> fields = split_fields(lines[line++], header->separator);
		if (!fields.empty() && !is_comment(fields[0]))
			table.rows.push_back(
				{ line, parse_row(std::move(fields), *header, place(line)) });
	}
	if (table.rows.empty())
		throw BadInput(path + ": has no rows below its header; add the measurements");
	return table;
}

} // namespace rtgpu::klt
