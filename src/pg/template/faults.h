// Turns what is wrong with a template into an error that gives the place, the cause and the cure.
#pragma once

#include <string_view>

#include "core/checks.h"
#include "core/template/parser.h"
#include "core/template/printer.h"

#include "pg/server.h"

namespace serialgrain
{

static_assert(need_no_destructor<Template, FilledTemplate, TemplateFault>);

void parse_or_report(std::string_view source, TemplateRole role, Template &parsed);
void fill_or_report(const Template &parsed, const CalendarDate &date, FilledTemplate &filled);

// A copy for a message, whose arguments must end in a zero byte.
inline const char *
terminated(std::string_view text)
{
	return pnstrdup(text.data(), text.size());
}

} // namespace serialgrain
