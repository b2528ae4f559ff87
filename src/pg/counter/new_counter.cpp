#include <algorithm>
#include <new>

#include "pg/counter/new_counter.h"

#include "core/template/names.h"

#include "pg/counter/direct.h"
#include "pg/counter/draw.h"
#include "pg/name_set.h"
#include "pg/series/defaults.h"
#include "pg/series/departures.h"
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
	SubTransactionId subtransaction;
	TimestampTz statement;
	bool with_own_deleted;
} readings;

NameSet forgotten; // at this transaction's request

HeldNumbers &
held_numbers(RowView view)
{
	const CommandId command = GetCurrentCommandId(false);
	const SubTransactionId subtransaction = GetCurrentSubTransactionId();
	const TimestampTz statement = GetCurrentStatementStartTimestamp();

	if (readings.held != nullptr && readings.command == command &&
		readings.subtransaction == subtransaction && readings.statement == statement &&
		readings.with_own_deleted == view.shows_own_deleted)
		return *readings.held;
	if (readings.memory == nullptr)
		readings.memory =
			AllocSetContextCreate(TopTransactionContext, "new counters", ALLOCSET_DEFAULT_SIZES);
	readings.held = nullptr;
	MemoryContextReset(readings.memory);

	MemoryContext caller = MemoryContextSwitchTo(readings.memory);

	readings = {readings.memory, new (palloc(sizeof(HeldNumbers))) HeldNumbers(view),
				command,         subtransaction,
				statement,       view.shows_own_deleted};
	MemoryContextSwitchTo(caller);
	return *readings.held;
}

Number
highest_in_series(std::string_view name, RowView view)
{
	HeldNumbers &held = held_numbers(view);

	// An error must not leave a half-read table behind for a savepoint to survive.
	readings.held = nullptr;

	const std::optional<Held> found = held.find(name, SeriesKey(series_in(name)));

	readings.held = &held;
	return found ? found->highest : 0;
}

bool
has_table_being_reworked(std::string_view name)
{
	if (!has_series(name))
		return is_default_being_reworked(name);

	Array<Member> members = members_of(SeriesKey(series_in(name)));

	return std::any_of(members.begin(), members.end(),
					   [](const Member &member) { return is_being_reworked(member.relation); });
}

// The rows that a new counter must continue after. None if it is no longer new.
std::optional<RowView>
prepare_for_rollback(std::string_view name)
{
	const Oid store = require_table(Table::counters);

	if (is_direct(store, name))
	{
		direct_note_reading(store, name);
		return RowView{};
	}
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return RowView{};
	if (has_lost_a_table(name) || has_table_being_reworked(name))
		return direct_create(store, name) ? std::optional(RowView{}) : std::nullopt;
	return forgotten.contains(name) ? RowView{} : RowView::with_own_deleted();
}

// False if check_new_counter() would refuse, as when the series has since been made gapless.
bool
may_advance(std::string_view name)
{
	Array<Member> roots = has_series(name) ? roots_of(SeriesKey(series_in(name))) : Array<Member>{};

	return !is_unfilled_template(name) && !has_row_named(Table::gapless_counters, name) &&
		   std::none_of(roots.begin(), roots.end(),
						[](const Member &root) { return root.is_gapless; });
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

std::optional<Number>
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

	const std::optional<RowView> view = prepare_for_rollback(name);

	if (!view)
		return std::nullopt;
	return is_of_table ? highest_in_series(name, *view) : highest_value_by_default(name, *view);
}

bool
is_free_to_start(std::string_view name, Verb verb)
{
	return !has_series(name) && is_known_to_have_no_default(name) && !has_lost_a_table(name) &&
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
note_forgotten(std::string_view name)
{
	forgotten.add(name);
}

void
cover_restored_rows(const char *function, std::string_view name)
{
	if (direct_must_read_again(name) && may_advance(name))
		run_command(function, name, {Verb::advance, 0});
}

void
keep_stranded_counters()
{
	const List *names = direct_names();

	for (int index = 0; index < list_length(names); index++)
	{
		const auto *name = static_cast<const char *>(list_nth(names, index));

		cover_restored_rows("COMMIT", name);
		if (const Number last = direct_stranded_position(name); last > 0 && may_advance(name))
			run_command("COMMIT", name, {Verb::advance, last});
	}
}

void
forget_new_counters()
{
	readings = {};
	forgotten.forget();
}

} // namespace serialgrain
