// The SQL functions that take templates.
#include "pg/arguments.h"
#include "pg/counter/draw.h"
#include "pg/template/series.h"

extern "C"
{
#include "utils/builtins.h"
}

using namespace serialgrain;

namespace
{

DateADT
date_argument(FunctionCallInfo fcinfo)
{
	return DatumGetDateADT(required_argument(fcinfo, 2, "on_date"));
}

// Reads (template, scope, on_date, counter), and returns the counter's name.
std::string_view
select_series(FunctionCallInfo fcinfo, Series &series)
{
	std::string_view source = text_argument(fcinfo, 0, "template");
	std::string_view scope = text_argument(fcinfo, 1, "scope");
	DateADT date = date_argument(fcinfo);

	series.select(source, text_argument(fcinfo, 3, "counter"), date);
	return series.counter_name(scope);
}

struct TextSite
{
	Series series;
	DrawSite draws;
};

} // namespace

SQL_FUNCTION(serial_next_text)
{
	auto &site = call_site_state<TextSite>(fcinfo);
	std::string_view name = select_series(fcinfo, site.series);
	Number number = draw("serial_next_text()", site.draws, name, site.series.ceiling());

	PG_RETURN_TEXT_P(site.series.print(number));
}

SQL_FUNCTION(serialgrain_counter_name)
{
	std::string_view name = select_series(fcinfo, call_site_state<Series>(fcinfo));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(name.data(), static_cast<int>(name.size())));
}

SQL_FUNCTION(serialgrain_format_number)
{
	auto &series = call_site_state<Series>(fcinfo);
	std::string_view source = text_argument(fcinfo, 0, "template");
	Number number = DatumGetInt64(required_argument(fcinfo, 1, "n"));

	if (number < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a document number must not be negative"));
	series.select(source, "", date_argument(fcinfo));
	PG_RETURN_TEXT_P(series.print(number));
}

SQL_FUNCTION(serialgrain_today)
{
	PG_RETURN_DATEADT(today());
}
