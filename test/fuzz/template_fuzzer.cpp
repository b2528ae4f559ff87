// Feeds arbitrary bytes to the template parser: a year, a month, then the template.
#include <cassert>
#include <cstdint>
#include <string>

#include "core/template/advice.h"
#include "core/template/template.h"

using namespace serialgrain;

namespace
{

void
check_fault(std::string_view source, const TemplateFault &fault, const CalendarDate &date)
{
	assert(fault.where.begin() >= source.begin() && fault.where.end() <= source.end());

	// A hint must not teach another misspelling.
	FilledTemplate filled;
	TemplateProblem problem =
		fill_template(guess_spelling(fault).view(), TemplateRole::counter, date, filled).problem;

	assert(problem != TemplateProblem::unknown_token);
	assert(problem != TemplateProblem::unclosed_brace);
	assert(problem != TemplateProblem::unopened_brace);
}

void
check_filled(std::string_view source, const FilledTemplate &filled, const CalendarDate &date)
{
	assert(filled.stem.size() <= source.size());

	std::string printed(printed_size_bound(filled), '?');

	assert(print_number(filled, 1, printed.data()) == filled.text.size() + filled.width);
	assert(print_number(filled, filled.ceiling, printed.data()) <= printed.size());

	// A stem reads back as the template that it came from, so no other text can have that stem.
	FilledTemplate again;

	assert(!fill_template(filled.stem.view(), TemplateRole::document, date, again));
	assert(again.text.view() == filled.text.view() && again.number_at == filled.number_at);

	CounterName name;

	if (name_counter(filled.stem.view(), source, name))
		assert(name.size() == filled.stem.size() + source.size() + 3);
}

} // namespace

extern "C" int
LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size)
{
	if (size < 2)
		return 0;

	int year = min_year + data[0] * (max_year - min_year) / UINT8_MAX;
	CalendarDate date = {year, 1 + data[1] % 12, 28, 366, year, 53};
	std::string_view source(reinterpret_cast<const char *>(data) + 2, size - 2);
	FilledTemplate filled;

	if (TemplateFault fault = fill_template(source, TemplateRole::document, date, filled))
		check_fault(source, fault, date);
	else
		check_filled(source, filled, date);
	return 0;
}
