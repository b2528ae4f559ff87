// The SQL functions that draw from a gapless counter at once, or move one.
#include <algorithm>

#include "pg/gapless/counters.h"

#include "pg/arguments.h"
#include "pg/gapless/commit_hook.h"
#include "pg/template/dated_template.h"

extern "C"
{
#include "funcapi.h"
#include "tcop/utility.h"
}

using namespace serialgrain;

namespace
{

GaplessCounter &
counter_to_change(const char *function, std::string_view name)
{
	require_gapless_server();
	check_name(name);
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	return gapless_counter(name);
}

// A counter that has issued nothing begins above its position.
void
advance(GaplessPosition &position, Number last)
{
	const bool has_issued = position.last > 0 && position.first <= position.last;

	position.last = std::max(position.last, last);
	if (!has_issued)
		position.first =
			position.last < max_number ? std::optional(position.last + 1) : std::nullopt;
}

} // namespace

SQL_FUNCTION(serial_gapless_now)
{
	PG_RETURN_INT64(number_rows_now());
}

SQL_FUNCTION(serial_gapless_next)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Range range = range_arguments(fcinfo, 1);
	GaplessCounter &counter = counter_to_change("serial_gapless_next()", name);

	PG_RETURN_INT64(take_gapless(counter, 1, range.minvalue, range.maxvalue));
}

SQL_FUNCTION(serial_gapless_batch)
{
	if (SRF_IS_FIRSTCALL())
	{
		const std::string_view name = text_argument(fcinfo, 0, "name");
		const Number count = batch_size_argument(fcinfo, 1);
		const Range range = range_arguments(fcinfo, 2);
		GaplessCounter &counter = counter_to_change("serial_gapless_batch()", name);

		begin_batch(fcinfo,
					count > 0 ? take_gapless(counter, count, range.minvalue, range.maxvalue) : 0,
					count);
	}
	return next_of_batch(fcinfo, 1);
}

SQL_FUNCTION(serial_gapless_text)
{
	auto &dated = call_site_state<DatedTemplate>(fcinfo);
	const std::string_view scope = select_template(fcinfo, dated);

	dated.check_counter();

	GaplessCounter &counter = counter_to_change("serial_gapless_text()", dated.counter_name(scope));

	// The end of the range is left to the template, whose error gives the number back.
	PG_RETURN_TEXT_P(dated.print(take_gapless(counter, 1, dated.floor(), max_number), {&scope, 1}));
}

SQL_FUNCTION(serialgrain_gapless_advance)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Number last = position_argument(fcinfo, 1);
	GaplessPosition &position =
		hold_position(counter_to_change("serialgrain.gapless_advance()", name));

	advance(position, last);

	const Number result = position.last;

	save_gapless_counters();
	if (is_unfilled_template(name))
		ereport(
			WARNING,
			errmsg("\"%.*s\" is a template, and not the name of its counter",
				   static_cast<int>(name.size()), name.data()),
			errhint(
				"Take the name from serialgrain.gapless_status or serialgrain.counter_name()."));
	PG_RETURN_INT64(result);
}

// (name, first, last, last_date), for catch_up().
SQL_FUNCTION(serialgrain_gapless_raise)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Number last = position_argument(fcinfo, 2);

	if (PG_NARGS() < 4)
		report_foreign_sql();

	GaplessPosition &position = hold_position(counter_to_change("serialgrain.catch_up()", name));
	const bool rises = last > position.last;

	position.last = std::max(position.last, last);
	if (!PG_ARGISNULL(1))
		position.first = std::min(position.first.value_or(max_number), PG_GETARG_INT64(1));
	position.last_date = PG_ARGISNULL(3) ? std::nullopt : std::optional(PG_GETARG_DATEADT(3));
	save_gapless_counters();
	PG_RETURN_BOOL(rises);
}

SQL_FUNCTION(serialgrain_save_gapless_counters)
{
	save_gapless_counters();
	PG_RETURN_VOID();
}
