// The template code with std::string results, for the unit tests and the fuzzer.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/template/names.h"
#include "core/template/parser.h"
#include "core/template/reader.h"

namespace serialgrain
{

class ScopeList
{
public:
	ScopeList(const std::vector<std::string> &values) : views_(values.begin(), values.end()) {}
	operator Scopes() const { return {views_.data(), views_.size()}; }

private:
	std::vector<std::string_view> views_;
};

inline std::string
text_of(const FilledTemplate &filled, Number number, const std::vector<std::string> &scopes = {})
{
	// A vector has no spare byte, so a sanitizer sees if the bound is too low.
	std::vector<char> room(printed_size_bound(filled, ScopeList(scopes)));

	return {room.data(), print_number(filled, number, ScopeList(scopes), room.data())};
}

inline std::optional<std::string>
name_of(const FilledTemplate &filled, const std::vector<std::string> &scopes = {},
		std::string_view series = {})
{
	CounterName name;

	if (!name_counter(series, filled.stem.view(), ScopeList(scopes), name))
		return std::nullopt;
	return std::string(name.view());
}

inline bool
splits_into(std::string_view name, std::string_view series, const FilledTemplate &filled,
			const std::vector<std::string> &scopes)
{
	NameParts parts;

	return split_name(name, parts) && parts.series.view() == series &&
		   parts.stem == filled.stem.view() &&
		   std::equal(scopes.begin(), scopes.end(), parts.scopes, parts.scopes + parts.scope_count,
					  [](const std::string &given, const CounterName &found)
					  { return given == found.view(); });
}

// Whether read_number_and_date() finds that number, and a date on which it is printed so.
inline bool
reads_back_with_date(const Template &parsed, const std::string &text,
					 const std::vector<std::string> &scopes, Number number, int year)
{
	const Reading reading = read_number_and_date(parsed, text, ScopeList(scopes), year);
	FilledTemplate filled;

	return reading.outcome == Reading::found && reading.number == number &&
		   !fill_template(parsed, reading.date, filled) && text_of(filled, number, scopes) == text;
}

} // namespace serialgrain
