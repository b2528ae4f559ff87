// Feeds arbitrary bytes to the template code. An input is a year, a month and a day, a byte each,
// then a template, and after a newline a text, which serves as a number to read and as a scope.
#include <cassert>
#include <cstdint>

#include "../unit/template_support.h"

using namespace serialgrain;

namespace
{

void
check_fault(std::string_view source, const TemplateFault &fault)
{
	assert(fault.where.begin() >= source.begin() && fault.where.end() <= source.end());
}

void
check_name(const FilledTemplate &filled, const std::vector<std::string> &scopes)
{
	// A stem reads back as the template that it came from, so no other text can have that stem.
	// Its number has lost any "!", which can leave it too close to a scope.
	Template parsed;
	FilledTemplate again;

	if (TemplateFault fault = parse_template(filled.stem.view(), TemplateRole::document, parsed))
		assert(fault.problem == TemplateProblem::runs_together);
	else
	{
		assert(!parsed.has_date && !fill_template(parsed, {1, 1, 1}, again));
		assert(again.text.view() == filled.text.view() && again.stem.view() == filled.stem.view());
	}

	if (const auto name = name_of(filled, scopes, scopes[0]))
	{
		std::string_view scope;

		assert(scope_of(*name, scope) == !scopes[0].empty() && scope == scopes[0]);
		assert(!is_unfilled_template(*name));
		assert(splits_into(*name, scopes[0], filled, scopes));
	}
}

// Whatever is split keeps its first scope, and can be given another.
void
check_split(std::string_view name)
{
	NameParts parts;
	CounterName renamed;
	std::string_view scope;

	if (!split_name(name, parts))
		return;
	scope_of(name, scope);
	assert(parts.scopes[0].view() == scope);
	parts.scopes[0].assign("");
	assert(parts.join(renamed) && starts_with(name, renamed.view()));
}

// A text is read for any date exactly if it is read for some date.
void
check_any_text(const Template &parsed, const FilledTemplate &filled, int year,
			   std::string_view text, const std::vector<std::string> &scopes)
{
	const std::optional<Number> number = read_number(filled, text, ScopeList(scopes));
	const Reading reading = read_number_and_date(parsed, text, ScopeList(scopes), year);
	FilledTemplate then;

	if (number)
	{
		assert(text.size() <= text_of(filled, *number, scopes).size());
		assert(reading.outcome != Reading::never_printed);
	}
	if (reading.outcome == Reading::found)
		assert(!fill_template(parsed, reading.date, then) &&
			   read_number(then, text, ScopeList(scopes)) == reading.number);
}

void
check_reading(const Template &parsed, const FilledTemplate &filled, int year, Number number,
			  const std::vector<std::string> &scopes)
{
	const std::string text = text_of(filled, number, scopes);
	const Reading reading = parse_number(parsed, text);

	assert(read_number(filled, text, ScopeList(scopes)) == number);
	assert(reads_back_with_date(parsed, text, scopes, number, year));
	if (reading.outcome == Reading::ambiguous)
		assert(filled.blank_count > 2);
	else
		assert(reading.outcome == Reading::found && reading.number == number);
}

} // namespace

extern "C" int
LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size)
{
	if (size < 3)
		return 0;

	const int year = min_year + data[0] * (max_year - min_year) / UINT8_MAX;
	const int month = 1 + data[1] % 12;
	const CalendarDate date = {year, month, 1 + data[2] % days_in_month(year, month)};
	const std::string_view input(reinterpret_cast<const char *>(data) + 3, size - 3);
	const std::string_view source = input.substr(0, input.find('\n'));
	const std::string_view text = input.substr(std::min(source.size() + 1, input.size()));
	std::string_view scope;
	Template parsed;
	FilledTemplate filled;

	if (scope_of(input, scope))
		assert(!scope.empty() && scope.end() + 1 == input.end());
	is_unfilled_template(input);
	check_split(input);

	if (TemplateFault fault = parse_template(source, TemplateRole::document, parsed))
	{
		check_fault(source, fault);
		return 0;
	}

	const Reading reading = parse_number(parsed, text);

	assert(reading.outcome != Reading::found || parsed.number.can_print(reading.number));
	if (fill_template(parsed, date, filled))
		return 0;

	const std::vector<std::string> scopes(std::max<std::size_t>(parsed.scopes_needed, 1),
										  std::string(text.substr(0, max_name_bytes)));

	check_any_text(parsed, filled, year, text, scopes);
	check_name(filled, scopes);
	check_reading(parsed, filled, year, parsed.number.floor(), scopes);
	check_reading(parsed, filled, year, parsed.number.highest, scopes);
	return 0;
}
