// Reads the number back from a text that a template printed.
#pragma once

#include <optional>

#include "core/template/printer.h"

namespace serialgrain
{

// For a known date and scopes. The number may have fewer leading zeros than the template prints. It
// may not have more, as those digits are likely to be something else, such as a month.
std::optional<Number> read_number(const FilledTemplate &filled, std::string_view text,
								  Scopes scopes);

struct Reading
{
	enum Outcome
	{
		never_printed,
		found,
		// Scopes can hold what stands between them: {scope}-{#}-{scope:2} prints "a-1-2-b" both
		// for 1 and for 2. Also the outcome if there are too many ways to cut the text to try them
		// all. Neither happens to a template that has a single scope token, or none.
		ambiguous,
	};

	Outcome outcome;
	Number number;
	CalendarDate date; // one on which the template prints that text
};

// For any date and any scopes. The text must be exactly as printed.
Reading parse_number(const Template &parsed, std::string_view text);

// For any date, with the padding that read_number() allows. If the text does not have the whole
// year, the one nearest to `year` is taken.
Reading read_number_and_date(const Template &parsed, std::string_view text, Scopes scopes,
							 int year);

} // namespace serialgrain
