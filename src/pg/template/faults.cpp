#include "pg/template/faults.h"

extern "C"
{
#include "mb/pg_wchar.h"
}

namespace serialgrain
{
namespace
{

struct Explanation
{
	const char *cause; // completes a sentence that begins with the faulty part
	const char *cure;
};

Explanation
explain(TemplateProblem problem)
{
	switch (problem)
	{
		case TemplateProblem::unclosed_brace:
			return {"lacks its closing brace", "Close the token with }, or write {{ for a brace."};
		case TemplateProblem::unopened_brace:
			return {"lacks its opening brace", "Open the token with {, or write }} for a brace."};
		case TemplateProblem::bad_fiscal_year:
			return {
				"is not a fiscal year",
				"Write {YYYY:apr} or {YY:apr+1}, with three letters of the year's first month."};
		case TemplateProblem::bad_fiscal_day:
			return {"does not start on a day that every year has",
					"Write the day after the month, as in {YYYY:apr6}."};
		case TemplateProblem::bad_range:
			return {"has a bad range",
					"Write {####:1000..} or {###:501..503}. A range starts at 1 or more, does not "
					"end before its start, and must fit the width if the number has a \"!\"."};
		case TemplateProblem::bad_scope_column:
			return {"is not a scope column", "Write {scope}, or {scope:2} to {scope:8}."};
		case TemplateProblem::runs_together:
			return {
				"varies in width, as does a token before it, so two documents could print alike",
				"Put a character that is not a digit between them, or give one a fixed width: "
				"{MM}, {DD}, {####!}."};
		case TemplateProblem::second_number:
			return {"is a second number", "Keep one {####}."};
		case TemplateProblem::week_with_calendar_year:
			return {"is an ISO week, which around New Year belongs to another year than the "
					"calendar's",
					"Write {IYYY} for the year."};
		case TemplateProblem::no_number:
			return {nullptr, "Write {####} for the number, in single braces."};
		default:
			return {
				"is not a token",
				"The tokens are {####}, {####!}, {####:1000..1999}, {YYYY}, {YY}, {Q}, {MM}, {M}, "
				"{MON}, {RM}, {DD}, {D}, {DDD}, {IYYY}, {IW}, {YYYY:apr}, {YY:apr6+1}, {YYYY+543}, "
				"{scope} and {scope:2}. Write {{ and }} for braces."};
	}
}

// A Chinese or Japanese keyboard gives full-width braces, digits and letters. This replaces them
// within tokens only, since the text around those is printed as it is written.
TemplateText
narrow_tokens(std::string_view utf8)
{
	constexpr pg_wchar full_width_offset = 0xFF01 - '!';
	TemplateText narrowed;
	bool in_token = false;

	while (!utf8.empty())
	{
		const auto *bytes = reinterpret_cast<const unsigned char *>(utf8.data());
		const std::string_view character = utf8.substr(0, pg_utf_mblen(bytes));
		const pg_wchar code = utf8_to_unicode(bytes) - full_width_offset;
		const char narrow = code >= '!' && code <= '~' ? static_cast<char>(code) : character[0];

		in_token = in_token || narrow == '{';
		narrowed.append(in_token && !IS_HIGHBIT_SET(narrow) ? std::string_view(&narrow, 1)
															: character);
		in_token = in_token && narrow != '}';
		utf8.remove_prefix(character.size());
	}
	return narrowed;
}

const char *
hint_for(std::string_view source, TemplateRole role, const TemplateFault &fault)
{
	if (GetDatabaseEncoding() == PG_UTF8)
	{
		const TemplateText narrowed = narrow_tokens(source);
		Template parsed;

		if (!parse_template(narrowed.view(), role, parsed))
			return psprintf("Tokens take no full-width characters. Did you mean \"%s\"?",
							terminated(narrowed.view()));
	}
	return explain(fault.problem).cure;
}

[[noreturn]] void
report_fault(std::string_view source, TemplateRole role, const TemplateFault &fault)
{
	const char *argument = role == TemplateRole::document ? "template" : "counter";

	if (fault.problem == TemplateProblem::too_long)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("%s is too long", argument),
				errdetail("It has %zu bytes, and the limit is %zu.", source.size(),
						  max_template_bytes));

	const char *hint = hint_for(source, role, fault);
	int characters_before =
		pg_mbstrlen_with_len(source.data(), static_cast<int>(fault.where.data() - source.data()));

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s \"%s\"", argument, terminated(source)),
			fault.problem == TemplateProblem::no_number
				? errdetail("It has no place for the number.")
				: errdetail("\"%s\" at character %d %s.", terminated(fault.where),
							characters_before + 1, explain(fault.problem).cause),
			errhint("%s", hint));
}

[[noreturn]] void
report_year_out_of_range(std::string_view token)
{
	const bool is_fiscal = token.find(':') != std::string_view::npos;

	ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			is_fiscal ? errmsg("fiscal year %s is outside the years %d to %d", terminated(token),
							   min_year, max_year)
					  : errmsg("year %s is below %d on that date", terminated(token), min_year));
}

} // namespace

void
parse_or_report(std::string_view source, TemplateRole role, Template &parsed)
{
	if (TemplateFault fault = parse_template(source, role, parsed))
		report_fault(source, role, fault);
}

void
fill_or_report(const Template &parsed, const CalendarDate &date, FilledTemplate &filled)
{
	if (TemplateFault fault = fill_template(parsed, date, filled))
		report_year_out_of_range(fault.where);
}

} // namespace serialgrain
