// The SQL functions that take templates.
#include "core/template/reader.h"

#include "pg/arguments.h"
#include "pg/counter/draw.h"
#include "pg/template/faults.h"
#include "pg/template/series.h"

extern "C"
{
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
}

using namespace serialgrain;

namespace
{

Scopes
scopes_argument(FunctionCallInfo fcinfo, int position,
				std::string_view (&values)[max_scope_columns])
{
	ArrayType *array = DatumGetArrayTypeP(required_argument(fcinfo, position, "scopes"));
	Datum *elements;
	int count;

	// Given no place for null flags, this raises 22004 for a null.
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, nullptr, &count);
	if (static_cast<std::size_t>(count) > max_scope_columns)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a scope has at most %zu columns", max_scope_columns));
	std::transform(elements, elements + count, values, text_view);
	return {values, static_cast<std::size_t>(count)};
}

Datum
text_datum(std::string_view value)
{
	return PointerGetDatum(cstring_to_text_with_len(value.data(), static_cast<int>(value.size())));
}

struct TextSite
{
	Series series;
	DrawSite draws;
};

// Keeps the template that it parsed last. Zeroed memory is a valid one.
class ParsedTemplate
{
public:
	const Template &of(std::string_view source, TemplateRole role)
	{
		if (!is_parsed_ || source != source_.view())
		{
			is_parsed_ = false;
			parse_or_report(source, role, parsed_);
			source_.assign(source);
			parsed_.source = source_.view();
			is_parsed_ = true;
		}
		return parsed_;
	}

private:
	bool is_parsed_;
	TemplateText source_;
	Template parsed_;
};

struct FactsSite
{
	ParsedTemplate document;
	ParsedTemplate counter;
	TupleDesc columns;
};

constexpr int fact_count = 5;

TupleDesc
fact_columns(FunctionCallInfo fcinfo)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	TupleDesc columns;

	if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE ||
		columns->natts != fact_count)
		report_foreign_sql();
	columns = BlessTupleDesc(columns);
	MemoryContextSwitchTo(caller);
	return columns;
}

} // namespace

SQL_FUNCTION(serial_next_text)
{
	auto &site = call_site_state<TextSite>(fcinfo);
	const std::string_view scope = select_series(fcinfo, site.series);
	const Scopes scopes = {&scope, 1};
	Number number = draw("serial_next_text()", site.draws, site.series.counter_name(scopes),
						 site.series.ceiling(), site.series.floor(),
						 site.series.range_has_end() ? Bound::range : Bound::width);

	PG_RETURN_TEXT_P(site.series.print(number, scopes));
}

SQL_FUNCTION(serialgrain_counter_name)
{
	auto &series = call_site_state<Series>(fcinfo);

	return text_datum(series.counter_name(select_series(fcinfo, series)));
}

SQL_FUNCTION(serialgrain_format_number)
{
	auto &series = call_site_state<Series>(fcinfo);
	std::string_view source = text_argument(fcinfo, 0, "template");
	Number number = DatumGetInt64(required_argument(fcinfo, 1, "n"));

	if (number < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a document number must not be negative"));
	series.select(source, "", date_argument(fcinfo, 2));
	PG_RETURN_TEXT_P(series.print(number));
}

SQL_FUNCTION(serialgrain_parse_number)
{
	std::string_view source = text_argument(fcinfo, 0, "template");
	std::string_view printed = text_argument(fcinfo, 1, "number");
	const Reading reading = parse_number(
		call_site_state<ParsedTemplate>(fcinfo).of(source, TemplateRole::document), printed);

	if (reading.outcome == Reading::ambiguous)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot tell which number \"%s\" has under template \"%s\"",
					   terminated(printed), terminated(source)),
				errdetail("The text can be cut into scopes in more than one way."),
				errhint("Write the values of the scopes into the template in place of their "
						"tokens."));
	if (reading.outcome == Reading::never_printed)
		PG_RETURN_NULL();
	PG_RETURN_INT64(reading.number);
}

SQL_FUNCTION(serialgrain_today)
{
	PG_RETURN_DATEADT(today());
}

// The rest serve the extension's own SQL.

SQL_FUNCTION(serialgrain_series_name)
{
	auto &series = call_site_state<Series>(fcinfo);
	std::string_view values[max_scope_columns];
	std::string_view name = text_argument(fcinfo, 0, "series");
	std::string_view source = text_argument(fcinfo, 1, "template");
	Scopes scopes = scopes_argument(fcinfo, 2, values);
	DateADT date = date_argument(fcinfo, 3);

	series.select(source, text_argument(fcinfo, 4, "counter"), date);
	return text_datum(series.counter_name(scopes, name));
}

SQL_FUNCTION(serialgrain_read_number)
{
	auto &series = call_site_state<Series>(fcinfo);
	std::string_view values[max_scope_columns];
	std::string_view source = text_argument(fcinfo, 0, "template");
	std::string_view printed = text_argument(fcinfo, 1, "number");
	Scopes scopes = scopes_argument(fcinfo, 2, values);

	series.select(source, "", date_argument(fcinfo, 3));
	if (std::optional<Number> number = series.read(printed, scopes))
		PG_RETURN_INT64(*number);
	PG_RETURN_NULL();
}

SQL_FUNCTION(serialgrain_template_facts)
{
	auto &site = call_site_state<FactsSite>(fcinfo);
	std::string_view source = text_argument(fcinfo, 0, "template");
	std::string_view counter_source = text_argument(fcinfo, 1, "counter");
	const Template &document = site.document.of(source, TemplateRole::document);
	const Template &counter = site.counter.of(counter_source, TemplateRole::counter);
	Datum values[fact_count] = {
		Int64GetDatum(document.number.floor()),
		Int64GetDatum(document.number.highest),
		BoolGetDatum(document.has_date || counter.has_date),
		Int32GetDatum(static_cast<int32>(std::max(document.scopes_needed, counter.scopes_needed))),
		BoolGetDatum(counter_is_safe(document, counter)),
	};
	bool nulls[fact_count] = {};

	if (site.columns == nullptr)
		site.columns = fact_columns(fcinfo);
	return HeapTupleGetDatum(heap_form_tuple(site.columns, values, nulls));
}

SQL_FUNCTION(serialgrain_scope_of)
{
	std::string_view scope;

	if (!scope_of(text_argument(fcinfo, 0, "name"), scope))
		PG_RETURN_NULL();
	return text_datum(scope);
}
