#include "core/template/advice.h"

#include "pg/template/series.h"

extern "C"
{
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
}

namespace serialgrain
{
namespace
{

// For messages, whose arguments end at a zero byte.
const char *
terminated(std::string_view text)
{
	return pnstrdup(text.data(), text.size());
}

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
				"The tokens are {####}, {####!}, {YYYY}, {YY}, {MM}, {DD}, {DDD}, {IYYY}, {IW}, "
				"{YYYY:apr} and {YY:apr+1}. Write {{ and }} for braces."};
	}
}

const char *
hint_for(std::string_view source, TemplateRole role, const CalendarDate &date,
		 const TemplateFault &fault)
{
	// A Chinese or Japanese keyboard gives full-width braces. Only UTF8 can be normalized.
	if (GetDatabaseEncoding() == PG_UTF8)
	{
		Datum typed = CStringGetTextDatum(terminated(source));
		char *narrow = TextDatumGetCString(
			DirectFunctionCall2(unicode_normalize_func, typed, CStringGetTextDatum("NFKC")));
		FilledTemplate filled;

		if (!fill_template(narrow, role, date, filled))
			return psprintf("Tokens take no full-width characters. Did you mean \"%s\"?", narrow);
	}

	TemplateText guess = guess_spelling(fault);

	if (guess.size() > 0)
		return psprintf("Did you mean \"%s\"?", terminated(guess.view()));
	return explain(fault.problem).cure;
}

[[noreturn]] void
report_fault(std::string_view source, TemplateRole role, const CalendarDate &date,
			 const TemplateFault &fault)
{
	const char *argument = role == TemplateRole::document ? "template" : "counter";

	if (fault.problem == TemplateProblem::too_long)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("%s is too long", argument),
				errdetail("It has %zu bytes, and the limit is %zu.", source.size(),
						  max_template_bytes));
	if (fault.problem == TemplateProblem::year_out_of_range)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("fiscal year %s is outside the years %d to %d", terminated(fault.where),
					   min_year, max_year));

	const char *hint = hint_for(source, role, date, fault);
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

void
fill_or_report(std::string_view source, TemplateRole role, const CalendarDate &date,
			   FilledTemplate &filled)
{
	if (TemplateFault fault = fill_template(source, role, date, filled))
		report_fault(source, role, date, fault);
}

} // namespace

void
Series::fill(std::string_view source, std::string_view counter, DateADT date)
{
	// A call site can outlive an error, in a PL/pgSQL block that catches it.
	selected_ = false;

	CalendarDate parts = calendar_date(date);

	fill_or_report(source, TemplateRole::document, parts, document_);
	if (!counter.empty())
	{
		FilledTemplate replacement;

		fill_or_report(counter, TemplateRole::counter, parts, replacement);
		document_.stem.assign(replacement.stem.view());
	}

	source_.assign(source);
	counter_.assign(counter);
	date_ = date;
	selected_ = true;
}

std::string_view
Series::counter_name(std::string_view scope)
{
	if (unlikely(!name_counter(document_.stem.view(), scope, name_)))
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("counter name is too long"),
				errdetail("\"%s\" with a scope of %zu bytes makes a name of more than %zu bytes.",
						  terminated(document_.stem.view()), scope.size(), max_name_bytes),
				errhint("Shorten the scope, or name a shorter counter."));
	return name_.view();
}

text *
Series::print(Number number) const
{
	if (unlikely(number > ceiling()))
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("number %lld does not fit template \"%s\"", static_cast<long long>(number),
					   terminated(source_.view())),
				errhint("Give the number more digits, or remove its \"!\" to let it widen."));

	auto *result = static_cast<text *>(palloc(VARHDRSZ + printed_size_bound(document_)));
	std::size_t size = print_number(document_, number, VARDATA(result));

	SET_VARSIZE(result, VARHDRSZ + size);
	return result;
}

} // namespace serialgrain
