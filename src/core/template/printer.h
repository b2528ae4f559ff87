// Prints a template in two steps: the date, which seldom changes, and then scopes and a number.
#pragma once

#include "core/template/template.h"

namespace serialgrain
{

// A template with its dates filled in. No date token prints more bytes than it is written in, so
// the text fits. A scope can be longer than its token, and is left out until the second step.
struct FilledTemplate
{
	// A place in the text for a scope or for the number.
	struct Blank
	{
		std::uint16_t at;
		bool is_number;
		std::uint8_t column;
	};

	static constexpr std::size_t max_blanks =
		max_template_bytes / std::string_view("{scope}").size() + 1;

	NumberFormat number;
	std::size_t blank_count;
	Blank blanks[max_blanks];
	TemplateText text;
	TemplateText stem; // the template's share of the counter's name: see names.h
};

// Fails if the date gives a year that its token cannot print.
TemplateFault fill_template(const Template &parsed, const CalendarDate &date,
							FilledTemplate &filled);

// The number must not be negative, and there must be as many scopes as the template needs.
// Returns the length; `out` needs room for printed_size_bound().
std::size_t print_number(const FilledTemplate &filled, Number number, Scopes scopes, char *out);

inline std::size_t
printed_size_bound(const FilledTemplate &filled, Scopes scopes)
{
	std::size_t size = filled.text.size() + std::max(filled.number.width, max_number_digits);

	// One of the blanks is the number's, so most templates have nothing to add.
	if (filled.blank_count > 1)
		for (std::size_t index = 0; index < filled.blank_count; index++)
			if (!filled.blanks[index].is_number)
				size += scopes.values[filled.blanks[index].column].size();
	return size;
}

} // namespace serialgrain
