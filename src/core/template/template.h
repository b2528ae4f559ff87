// Templates such as INV-{YYYY}-{#####}. This file has what the others in its folder share:
//
//   parser.h   takes a template apart, or says what is wrong with it
//   printer.h  fills in a date, and then scopes and a number
//   reader.h   reads the number back from a printed text
//   names.h    the name of the counter that a template draws from
//   periods.h  whether a separate `counter` restarts only when the printed date changes
//
// Templates are read byte by byte. That suits every server encoding, since none of them has an
// ASCII byte inside a multibyte character.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "core/limits.h"
#include "core/template/date.h"
#include "core/text.h"

namespace serialgrain
{

using TemplateText = Text<max_template_bytes>;

constexpr std::size_t max_scope_columns = 8;
constexpr std::size_t max_number_digits = std::numeric_limits<Number>::digits10 + 1;

// The values of a document's scope columns.
struct Scopes
{
	const std::string_view *values;
	std::size_t count;
};

// What the number token says.
struct NumberFormat
{
	std::size_t width; // the digits that it is padded to; 0 if the template has no number
	Number lowest;     // the start of its range, or 0
	Number highest;    // the end of its range, or the most that a fixed width holds
	bool has_end;      // it is the end of a range

	// Counters start at 1. Only format_number() prints a 0.
	Number floor() const { return lowest > 0 ? lowest : 1; }
	bool can_print(Number number) const { return number >= lowest && number <= highest; }
};

enum class PartKind : std::uint8_t
{
	text,
	brace, // written twice, printed once
	date,
	scope,
	number,
};

struct Part
{
	std::uint16_t at; // its place in the source
	std::uint16_t size;
	PartKind kind;
	std::uint8_t column; // of a scope, from 0
	DateToken date;
};

static_assert(max_template_bytes <= std::numeric_limits<std::uint16_t>::max());

// A template that the parser has accepted. It is valid for as long as its source is.
struct Template
{
	std::string_view source;
	NumberFormat number;
	bool has_date;
	std::size_t scopes_needed;
	std::size_t part_count;
	Part parts[max_template_bytes];

	const Part *begin() const { return parts; }
	const Part *end() const { return parts + part_count; }

	std::string_view written(const Part &part) const { return source.substr(part.at, part.size); }

	// What a text or a brace prints.
	std::string_view literal(const Part &part) const
	{
		return source.substr(part.at, part.kind == PartKind::brace ? 1 : part.size);
	}
};

enum class TemplateProblem
{
	none,
	too_long,
	unclosed_brace,
	unopened_brace,
	unknown_token,
	bad_fiscal_year,
	bad_fiscal_day,
	bad_range,
	bad_scope_column,
	no_number,
	second_number,
	runs_together, // two parts of varying width, with nothing to tell them apart
	week_with_calendar_year,
	year_out_of_range, // found when a date is filled in
};

struct TemplateFault
{
	TemplateProblem problem = TemplateProblem::none;
	std::string_view where; // the part of the template that is at fault

	explicit operator bool() const { return problem != TemplateProblem::none; }
};

} // namespace serialgrain
