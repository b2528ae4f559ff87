// Templates such as INV-{YYYY}-{#####}: what they print, and which counter they draw from.
//
// Templates are read byte by byte. That suits every server encoding, since none of them has an
// ASCII byte inside a multibyte character.
#pragma once

#include <cstddef>
#include <string_view>

#include "core/limits.h"
#include "core/text.h"

namespace serialgrain
{

using TemplateText = Text<max_template_bytes>;
using CounterName = Text<max_name_bytes>;

// A date, taken apart by someone who knows the calendar.
struct CalendarDate
{
	int year;
	int month; // 1 to 12
	int day;
	int day_of_year;
	int iso_year;
	int iso_week;
};

enum class TemplateRole
{
	document, // needs a number
	counter,  // only names a counter
};

enum class TemplateProblem
{
	none,
	too_long,
	unclosed_brace,
	unopened_brace,
	unknown_token,
	bad_fiscal_year,
	no_number,
	second_number,
	week_with_calendar_year,
	year_out_of_range, // a fiscal year, at either end of the calendar
};

struct TemplateFault
{
	TemplateProblem problem = TemplateProblem::none;
	std::string_view where; // the part of the template that is at fault

	explicit operator bool() const { return problem != TemplateProblem::none; }
};

// A template with its dates filled in.
struct FilledTemplate
{
	TemplateText text;     // what is printed, less the number
	std::size_t number_at; // where in that the number goes
	std::size_t width;     // how many digits it is padded to
	Number ceiling;        // the largest that may be printed
	TemplateText stem;     // the counter's name, less the scope
};

TemplateFault fill_template(std::string_view source, TemplateRole role, const CalendarDate &date,
							FilledTemplate &filled);

// False if the name would be too long.
bool name_counter(std::string_view stem, std::string_view scope, CounterName &name);

// The number must not be negative. Returns the length; `out` needs room for printed_size_bound().
std::size_t print_number(const FilledTemplate &filled, Number number, char *out);
std::size_t printed_size_bound(const FilledTemplate &filled);

} // namespace serialgrain
