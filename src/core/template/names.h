// The names of the counters that templates draw from. They are stored, so this format must never
// change:
//
//   {=series}  stem  {+second scope}  {+third scope} ...  {@first scope}
//
// The stem is the template with its dates filled in, its literal braces still doubled, and its
// other tokens spelled {#}, {scope}, {scope:2} and so on. The series and the first scope are left
// out when they are empty, and the further scopes are not.
//
// No two series or scopes share a name, because a name can be read back from the left:
// - Braces are doubled in the series and in the further scopes too, so a single brace is always
//   one of ours. The first single "{@" begins the first scope, which runs to the end of the name
//   and so needs no escaping.
// - In "{=a}}}x", any of the three braces could close the series. So between a series and a stem
//   that begins with "}" stands an empty "{}".
#pragma once

#include "core/template/template.h"

namespace serialgrain
{

using CounterName = Text<max_name_bytes>;

// For the number or a scope.
std::string_view spelling_in_stem(const Part &part);

// All of a name but its first scope. Only name_counter() needs this.
bool begin_name(std::string_view series, std::string_view stem, Scopes scopes, CounterName &name);

// False if the name would be too long. This runs for every draw, so the usual case is inline.
inline bool
name_counter(std::string_view series, std::string_view stem, Scopes scopes, CounterName &name)
{
	if (!(series.empty() && scopes.count <= 1 ? name.assign(stem)
											  : begin_name(series, stem, scopes, name)))
		return false;
	return scopes.count == 0 || scopes.values[0].empty() ||
		   (name.append("{@") && name.append(scopes.values[0]) && name.append("}"));
}

// Finds the first scope in any name, as a view into it. False if it has none.
bool scope_of(std::string_view name, std::string_view &scope);

// What name_counter() was given. Every name has a first scope here, which may be empty.
struct NameParts
{
	CounterName series;
	std::string_view stem; // a view into the name
	CounterName scopes[max_scope_columns];
	std::size_t scope_count;

	// False if the name would be too long.
	bool join(CounterName &name) const;
};

// False if name_counter() could not have made that name.
bool split_name(std::string_view name, NameParts &parts);

inline bool
has_series(std::string_view name)
{
	return starts_with(name, "{=");
}

// True if the name has a token that would have been filled in or respelled had a template made it,
// as in T-{####} or T-{YYYY}-{#}. Whoever passes such a name probably meant the template's counter.
bool is_unfilled_template(std::string_view name);

} // namespace serialgrain
