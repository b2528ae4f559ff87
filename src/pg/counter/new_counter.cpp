#include <new>

#include "pg/counter/new_counter.h"

#include "core/template/names.h"

#include "pg/counter/direct.h"
#include "pg/series/defaults.h"
#include "pg/series/held_numbers.h"
#include "pg/series/rights.h"
#include "pg/tables/row_lock.h"

extern "C"
{
#include "access/xact.h"
}

namespace serialgrain
{
namespace
{

// The rows that the running command has read. One INSERT can start a counter for each of many days.
struct Readings
{
	MemoryContext memory;
	HeldNumbers *held;
	CommandId command;
	TimestampTz statement;
} readings;

HeldNumbers &
held_numbers()
{
	const CommandId command = GetCurrentCommandId(false);
	const TimestampTz statement = GetCurrentStatementStartTimestamp();

	if (readings.held != nullptr && readings.command == command && readings.statement == statement)
		return *readings.held;
	if (readings.memory == nullptr)
		readings.memory =
			AllocSetContextCreate(TopTransactionContext, "new counters", ALLOCSET_DEFAULT_SIZES);
	readings.held = nullptr;
	MemoryContextReset(readings.memory);

	MemoryContext caller = MemoryContextSwitchTo(readings.memory);

	readings = {readings.memory, new (palloc(sizeof(HeldNumbers))) HeldNumbers, command, statement};
	MemoryContextSwitchTo(caller);
	return *readings.held;
}

Number
highest_in_series(std::string_view name)
{
	HeldNumbers &held = held_numbers();

	// An error must not leave a half-read table behind for a savepoint to survive.
	readings.held = nullptr;

	const std::optional<Held> found = held.find(name, SeriesKey(series_in(name)));

	readings.held = &held;
	return found ? found->highest : 0;
}

void
refuse_gapless_name(std::string_view name, Verb verb)
{
	if (!has_row_named(Table::gapless_counters, name))
		return;
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%.*s\" is the name of a gapless counter", static_cast<int>(name.size()),
				   name.data()),
			errdetail("An ordinary counter beside it would give the same numbers."),
			verb == Verb::draw
				? errhint("Draw with a serial_gapless function, or use another name.")
			: verb == Verb::advance ? errhint("Use serialgrain.gapless_advance().")
									: errhint("Change its row in serialgrain.gapless_counters."));
}

} // namespace

bool
has_ordinary_counter(std::string_view name)
{
	const Oid store = require_table(Table::counters);

	return is_direct(store, name) ? direct_counter(store, name).exists
								  : has_row_named(Table::counters, name);
}

Number
check_new_counter(std::string_view name, Verb verb)
{
	const bool is_of_table = has_series(name) && !roots_of(SeriesKey(series_in(name))).empty();

	if (verb != Verb::draw)
		refuse_unfilled_template(name);
	if (is_of_table)
		require_kind(name, false);
	else
		refuse_gapless_name(name, verb);

	// The other two are meant to go back.
	if (verb != Verb::draw && verb != Verb::advance)
		return 0;
	return is_of_table ? highest_in_series(name) : highest_value_by_default(name);
}

bool
is_free_to_start(std::string_view name, Verb verb)
{
	return !has_series(name) && is_known_to_have_no_default(name) &&
		   (verb == Verb::draw || !is_unfilled_template(name)) &&
		   !has_row_named(Table::gapless_counters, name);
}

void
refuse_unfilled_template(std::string_view name)
{
	if (is_unfilled_template(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%.*s\" is a template, and not the name of its counter",
					   static_cast<int>(name.size()), name.data()),
				errhint("For a numbered table, use serialgrain.start_at(). Otherwise pass "
						"serialgrain.counter_name(template, scope, on_date) as the name."));
}

void
forget_new_counters()
{
	readings = {};
}

} // namespace serialgrain
