#include "core/template/names.h"

#include <iterator>

#include "core/checks.h"
#include "core/template/parser.h"

namespace serialgrain
{
namespace
{

constexpr std::string_view scope_spellings[] = {"{scope}",   "{scope:2}", "{scope:3}", "{scope:4}",
												"{scope:5}", "{scope:6}", "{scope:7}", "{scope:8}"};

static_assert(std::size(scope_spellings) == max_scope_columns);

// Appends `opening`, the value with its braces doubled, and a closing brace.
bool
append_escaped(std::string_view opening, std::string_view value, CounterName &name)
{
	std::size_t done = 0;

	if (value.size() > max_name_bytes || !name.append(opening))
		return false;

	// Few values have a brace, and these searches are much quicker than the loop.
	for (std::size_t at = std::min(value.find('{'), value.find('}')); at < value.size(); at++)
		if (value[at] == '{' || value[at] == '}')
		{
			if (!name.append(value.substr(done, at + 1 - done)))
				return false;
			done = at; // the next piece begins with the same brace
		}
	return name.append(value.substr(done)) && name.append("}");
}

// Where the first "{" that is not doubled is followed by `mark`.
std::size_t
find_opening(std::string_view name, char mark)
{
	for (std::size_t at = 0; at + 1 < name.size(); at++)
		if (name[at] == '{' && name[++at] == mark)
			return at - 1;
	return std::string_view::npos;
}

// Takes off the front of `text` what append_escaped() wrote. False if that is not there.
bool
take_escaped(std::string_view opening, std::string_view &text, CounterName &value)
{
	value.clear();
	if (!starts_with(text, opening))
		return false;
	for (std::size_t at = opening.size(); at < text.size(); at++)
	{
		const bool is_doubled =
			starts_with(text.substr(at), "{{") || starts_with(text.substr(at), "}}");

		if (text[at] == '}' && !is_doubled)
		{
			text.remove_prefix(at + 1);
			return true;
		}
		value.append(text.substr(at, 1));
		at += is_doubled ? 1 : 0;
	}
	return false;
}

// Takes the series and the stem off the front of a name, and returns the stem.
std::string_view
take_stem(std::string_view &name, CounterName &series)
{
	if (take_escaped("{=", name, series) && starts_with(name, "{}"))
		name.remove_prefix(2);

	const std::string_view stem =
		name.substr(0, std::min(find_opening(name, '+'), find_opening(name, '@')));

	name.remove_prefix(stem.size());
	return stem;
}

} // namespace

std::string_view
spelling_in_stem(const Part &part)
{
	assert(part.kind == PartKind::number || part.kind == PartKind::scope);
	return part.kind == PartKind::number ? "{#}" : scope_spellings[part.column];
}

bool
begin_name(std::string_view series, std::string_view stem, Scopes scopes, CounterName &name)
{
	name.clear();
	if (!series.empty() &&
		!(append_escaped("{=", series, name) && name.append(starts_with(stem, "}") ? "{}" : "")))
		return false;
	if (!name.append(stem))
		return false;
	for (std::size_t column = 1; column < scopes.count; column++)
		if (!append_escaped("{+", scopes.values[column], name))
			return false;
	return true;
}

bool
scope_of(std::string_view name, std::string_view &scope)
{
	const std::size_t opening = find_opening(name, '@');

	if (opening == std::string_view::npos || name.back() != '}' || name.size() - opening <= 3)
		return false;
	scope = name.substr(opening + 2, name.size() - opening - 3);
	return true;
}

bool
NameParts::join(CounterName &name) const
{
	std::string_view values[max_scope_columns];

	for (std::size_t column = 0; column < scope_count; column++)
		values[column] = scopes[column].view();
	return name_counter(series.view(), stem, {values, scope_count}, name);
}

bool
split_name(std::string_view name, NameParts &parts)
{
	std::string_view rest = name;
	std::string_view first_scope;
	CounterName joined;

	parts.stem = take_stem(rest, parts.series);
	parts.scope_count = 1;
	while (parts.scope_count < max_scope_columns &&
		   take_escaped("{+", rest, parts.scopes[parts.scope_count]))
		parts.scope_count++;
	scope_of(rest, first_scope);
	parts.scopes[0].assign(first_scope);
	return parts.join(joined) && joined.view() == name;
}

bool
is_unfilled_template(std::string_view name)
{
	Template parsed;
	CounterName series;

	if (parse_template(take_stem(name, series), TemplateRole::counter, parsed))
		return false;
	for (const Part &part : parsed)
		if ((part.kind == PartKind::number || part.kind == PartKind::scope) &&
			parsed.written(part) != spelling_in_stem(part))
			return true;
	return parsed.has_date;
}

} // namespace serialgrain
