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

// Without its brackets, if it has any.
std::string_view bare(std::string_view unit)
{
	const bool has_brackets = (unit.starts_with('(') && unit.ends_with(')')) ||
				  (unit.starts_with('[') && unit.ends_with(']'));
	return has_brackets ? trim(unit.substr(1, unit.size() - 2)) : unit;
}

const Unit *find_unit(const Column &column, std::string_view text)
{
	const auto unit = std::ranges::find(column.units, to_lower(bare(trim(text))), &Unit::name);
	return unit == column.units.end() ? nullptr : &*unit;
}

// The unit of "time (ms)" or "time_ms", which may be unknown or empty. Nothing for another column.
std::optional<std::string_view> unit_in(std::string_view heading, const Column &column)
{
	if (!heading.starts_with(column.name))
		return {};
	const std::string_view rest = trim(heading.substr(column.name.size()));
	if (rest.starts_with('_') && find_unit(column, rest.substr(1)))
		return rest.substr(1);
	if (rest.empty() || bare(rest) != rest)
		return bare(rest);
	return {};
}

struct Header {
	const Columns *kind;
	char separator;
	std::vector<std::string> names;
	std::array<size_t, 4> places;
	std::array<const Unit *, 4> units;
};

// A column's plain name goes before any other heading that would do.
size_t locate(const std::vector<std::string> &names, const Column &column)
{
	auto found = std::ranges::find(names, column.name);
	if (found == names.end())
		found = std::ranges::find_if(
			names, [&](const auto &name) { return unit_in(name, column).has_value(); });
	return found - names.begin();
}

std::optional<Header> parse_header(std::string_view line, std::span<const Columns> kinds)
{
	if (line.starts_with('#'))
		line.remove_prefix(1);
	for (const char separator : { ',', ';', '\t', '|', ' ' }) {
		Header header{
			nullptr, separator, split_fields(to_lower(line), separator), {}, {}
		};
		for (const Columns &kind : kinds) {
			header.kind = &kind;
			for (size_t i = 0; i < kind.size(); i++)
				header.places[i] = locate(header.names, kind[i]);
			if (std::ranges::max(header.places) < header.names.size())
				return header;
		}
	}
	return {};
}

void read_units_of_headings(Header &header, const std::string &place)
{
	for (size_t i = 0; i < header.places.size(); i++) {
		const Column &column = (*header.kind)[i];
		const std::string &heading = header.names[header.places[i]];
		if (std::ranges::count(header.names, heading) > 1)
			throw BadInput(place + "two columns are named " + quote(heading) +
				       "; rename one");
		const std::string_view unit = unit_in(heading, column).value_or("");
		header.units[i] = find_unit(column, unit);
		if (header.units[i] || unit.empty())
			continue;
		std::string problem = quote(heading) + " has an unknown unit; give ";
		for (const Unit &each : column.units)
			problem.append(each.name).append(", ");
		throw BadInput(place + problem.append(column.units.empty() ? "none" : "or none"));
	}
}

// False unless @fields have a unit for each column that takes one, and no other than its heading's.
bool read_row_of_units(Header &header, std::vector<std::string> fields)
{
	std::array<const Unit *, 4> units{};
	fields.resize(header.names.size());
	for (size_t i = 0; i < units.size(); i++) {
		const Column &column = (*header.kind)[i];
		units[i] = find_unit(column, fields[header.places[i]]);
		if ((!units[i] && !column.units.empty()) ||
		    (header.units[i] && header.units[i] != units[i]))
			return false;
	}
	header.units = units;
	return true;
}

std::optional<double> parse_cell(std::string_view cell, const Column &column, const Unit *unit,
				 char separator)
{
	const size_t length = cell.find_last_of("0123456789.") + 1;
	if (length != cell.size())
		unit = find_unit(column, cell.substr(length));
	if (length != cell.size() && !unit)
		return {};
	std::string digits(cell.substr(0, length));
	// Where commas separate the cells, 1,500 is more likely to be thousands.
	const bool may_group = separator == ',' && digits.find(',') == digits.size() - 4 &&
			       !digits.starts_with("0,") && !digits.starts_with("-0,");
	if (!may_group)
		std::ranges::replace(digits, ',', '.');
	const std::optional<double> value = parse_number(digits);
	return value && unit ? *value / unit->per_base_unit : value;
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
		const Column &column = (*header.kind)[i];
		const std::string &field = fields[header.places[i]];
		const std::optional<double> value =
			parse_cell(field, column, header.units[i], header.separator);
		if (!value)
			throw BadInput(place + std::string(column.name) + " is " +
				       (field.empty() ? "missing" : quote(field)) +
				       "; write a number such as 0.25, or take the row out");
		values[i] = *value;
	}
	return values;
}

std::string list_headers(std::span<const Columns> kinds)
{
	std::string list;
	for (const Columns &columns : kinds) {
		list += list.empty() ? "" : " or ";
		for (const Column &column : columns)
			list.append(column.name).append(&column == &columns.back() ? "" : ",");
	}
	return list;
}

} // namespace

Table read_table(const std::string &path, std::span<const Columns> kinds)
{
	const std::string text =
		read_text(path, most_bytes,
			  "is larger than 256 MiB; keep only the rows that the frames need");
	const std::vector<std::string_view> lines = split(text, '\n');
	const auto place = [&](size_t line) { return path + ":" + std::to_string(line) + ": "; };

	size_t line = 0;
	std::optional<Header> header;
	while (!header && line < std::min(lines.size(), most_lines_before_header))
		header = parse_header(lines[line++], kinds);
	if (!header)
		throw BadInput(path + ": no line names the columns; begin the file with " +
			       list_headers(kinds));
	read_units_of_headings(*header, place(line));

	Table table{ size_t(header->kind - kinds.data()), {} };
	while (line < lines.size()) {
		std::vector<std::string> fields = split_fields(lines[line++], header->separator);
		if (fields.empty() || is_comment(fields[0]) ||
		    (table.rows.empty() && read_row_of_units(*header, fields)))
			continue;
		table.rows.push_back({ line, parse_row(std::move(fields), *header, place(line)) });
	}
	if (table.rows.empty())
		throw BadInput(path + ": has no rows below its header; add the measurements");
	return table;
}

} // namespace rtgpu::klt
