// The SQL functions that draw from a gapless counter at once, or move one.
#include <algorithm>

#include "pg/gapless/counters.h"

#include "pg/arguments.h"
#include "pg/counter/new_counter.h"
#include "pg/gapless/commit_hook.h"
#include "pg/gapless/numberer.h"
#include "pg/series/rights.h"
#include "pg/template/dated_template.h"

extern "C"
{
#include "funcapi.h"
}

using namespace serialgrain;

namespace
{

void
start_counter(GaplessPosition &position, std::string_view name)
{
	if (const SeriesKey series(series_in(name)); !series.text.empty() && !roots_of(series).empty())
	{
		HeldNumbers held;

		rebuild(position, name, series, held);
	}
	else if (has_ordinary_counter(name))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%.*s\" is the name of an ordinary counter", static_cast<int>(name.size()),
					   name.data()),
				errdetail("A gapless counter beside it would give the same numbers."),
				errhint("Use another name, or serialgrain.add_gapless(), which can go on from an "
						"ordinary counter."));
}

// Holds the counter that a caller has named.
GaplessPosition &
position_named(const char *function, std::string_view name)
{
	GaplessCounter &counter = counter_to_change(function, name);

	require_kind(name, true);
	require_unprotected_or_own(name);

	GaplessPosition &position = hold_position(counter);

	if (unlikely(position.is_blank()))
		start_counter(position, name);
	return position;
}

// A counter that has issued nothing begins above its position.
void
advance(GaplessPosition &position, Number last)
{
	const bool has_issued = position.has_issued();

	// The numbers that it passes over may have come with rows, and those with seals.
	if (last > position.last)
		position.last_seal = {};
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
	GaplessPosition &position = position_named("serial_gapless_next()", name);

	PG_RETURN_INT64(position.take(name, 1, range.minvalue, range.maxvalue));
}

SQL_FUNCTION(serial_gapless_batch)
{
	if (SRF_IS_FIRSTCALL())
	{
		const std::string_view name = text_argument(fcinfo, 0, "name");
		const Number count = batch_size_argument(fcinfo, 1);
		const Range range = range_arguments(fcinfo, 2);
		const char *function = "serial_gapless_batch()";
		Number first = 0;

		// An empty batch starts no counter.
		if (count == 0)
			counter_to_change(function, name);
		else
			first =
				position_named(function, name).take(name, count, range.minvalue, range.maxvalue);
		begin_batch(fcinfo, first, count);
	}
	return next_of_batch(fcinfo, 1);
}

SQL_FUNCTION(serial_gapless_text)
{
	auto &dated = call_site_state<DatedTemplate>(fcinfo);
	const std::string_view scope = select_template(fcinfo, dated);

	dated.check_counter();

	const std::string_view name = dated.counter_name(scope);
	GaplessPosition &position = position_named("serial_gapless_text()", name);

	// The end of the range is left to the template, whose error gives the number back.
	PG_RETURN_TEXT_P(dated.print(position.take(name, 1, dated.floor(), max_number), {&scope, 1}));
}

SQL_FUNCTION(serialgrain_gapless_advance)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Number last = position_argument(fcinfo, 1);
	GaplessPosition &position = position_named("serialgrain.gapless_advance()", name);

	if (position.is_blank())
		refuse_unfilled_template(name);
	advance(position, last);

	const Number result = position.last;

	save_gapless_counters();
	PG_RETURN_INT64(result);
}

SQL_FUNCTION(serialgrain_save_gapless_counters)
{
	save_gapless_counters();
	PG_RETURN_VOID();
}
