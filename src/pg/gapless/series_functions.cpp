// The SQL functions with which a table's owner reaches the counters of its series, of either kind:
// see sql/extension/native/series.sql.
#include <algorithm>

#include "pg/counter/draw.h"
#include "pg/counter/monitor.h"
#include "pg/gapless/counters.h"
#include "pg/records.h"
#include "pg/series/held_numbers.h"
#include "pg/series/rights.h"
#include "pg/tables/write_offs.h"

extern "C"
{
#include "utils/timestamp.h"
}

using namespace serialgrain;

namespace
{

std::string_view
own_counter_argument(FunctionCallInfo fcinfo, int position)
{
	const std::string_view name = text_argument(fcinfo, position, "name");

	check_name(name);

	// A name that only looks as if it had a series must not pass for one that has none.
	if (has_series(name) && series_in(name).empty())
		report_bad_name(name);
	require_owner(series_in(name));
	return name;
}

bool
is_ordinary(std::string_view name)
{
	Array<Member> members = rightful_members(SeriesKey(series_in(name)));

	return !members.empty() && !members[0].is_gapless;
}

} // namespace

SQL_FUNCTION(serialgrain_ordinary_position)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Counter counter = may_read_counters(series_in(name)) ? peek(name) : Counter{};

	if (!counter.exists)
		PG_RETURN_NULL();
	PG_RETURN_INT64(counter.position);
}

SQL_FUNCTION(serialgrain_hold_counter)
{
	const std::string_view name = own_counter_argument(fcinfo, 0);
	GaplessPosition position;

	if (!is_ordinary(name))
		position = hold_position(counter_to_change("a change of a counter", name));

	const std::optional<Held> rows = HeldNumbers().find_used(name, SeriesKey(series_in(name)));

	return record_of(fcinfo, {field(position.first), field(position.last),
							  rows ? field(rows->lowest) : null_field,
							  rows ? field(rows->highest) : null_field,
							  rows ? field(rows->latest_day) : null_field});
}

// (name, first, last, last_date, is_rebuilt, last_seal)
SQL_FUNCTION(serialgrain_gapless_raise)
{
	const char *function = "serialgrain.catch_up()";
	const bool is_rebuilt = DatumGetBool(required_argument(fcinfo, 4, "is_rebuilt"));
	const std::string_view name = own_counter_argument(fcinfo, 0);
	const Number last = position_argument(fcinfo, 2);

	if (is_ordinary(name))
	{
		const Counter before = peek(name);

		run_command(function, name, {Verb::advance, last});
		PG_RETURN_BOOL(last > before.position);
	}

	GaplessCounter &counter = counter_to_change(function, name);
	GaplessPosition &position = hold_position(counter);
	WriteOffs written_off(name);
	const Number before = position.last;

	position.last = std::max({before, last, written_off.empty() ? 0 : written_off.highest()});
	if (!written_off.empty())
		position.first = std::min(position.first.value_or(max_number), written_off.lowest());

	const bool rises = position.last > before;

	if (rises)
		position.last_seal = {};
	if (!PG_ARGISNULL(1))
		position.first = std::min(position.first.value_or(max_number), PG_GETARG_INT64(1));
	position.last_date = PG_ARGISNULL(3) ? std::nullopt : std::optional(PG_GETARG_DATEADT(3));
	if (is_rebuilt)
		position.rebuilt_at = GetCurrentTimestamp();
	if (const std::optional<std::string_view> seal = optional_text_argument(fcinfo, 5))
		set_last_seal(counter, *seal);
	save_gapless_counters();
	PG_RETURN_BOOL(rises);
}
