// Takes a template apart. Every rule on what a template may hold is here.
#pragma once

#include "core/template/template.h"

namespace serialgrain
{

enum class TemplateRole
{
	document, // needs a number
	counter,  // only names a counter
};

TemplateFault parse_template(std::string_view source, TemplateRole role, Template &parsed);

// True for a run of decimal digits whose value is at most max_number.
bool read_digits(std::string_view digits, Number &value);

} // namespace serialgrain
