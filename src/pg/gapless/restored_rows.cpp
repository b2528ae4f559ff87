#include <algorithm>

#include "pg/gapless/restored_rows.h"

#include "pg/gapless/arrivals.h"
#include "pg/gapless/counters.h"
#include "pg/serial/imports.h"
#include "pg/series/defaults.h"
#include "pg/series/held_numbers.h"
#include "pg/series/restoring.h"
#include "pg/series/rights.h"
#include "pg/tables/incoming.h"

extern "C"
{
#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

// A default can name any counter, so owning its table is not enough: a role that may only draw
// could exhaust the counter of another.
void
raise_to_default(const DrawnValue &drawn)
{
	if (!may_call("advance"))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to raise counter \"%s\"", drawn.counter),
				errdetail("It is behind the restored rows, and would issue their numbers again."),
				errhint("GRANT EXECUTE ON FUNCTION serialgrain.advance TO %s;",
						quote_identifier(GetUserNameFromId(GetUserId(), false))));
	note_import(drawn.counter, drawn.highest);
}

// The older copy may have come as far with other documents, and then has another seal.
bool
is_gapless_behind(std::string_view name, const Held &rows)
{
	const std::optional<GaplessPosition> stored = stored_position(name);

	return stored && !stored->is_blank() &&
		   (stored->last < rows.highest ||
			(stored->last == rows.sealed_number && !stored->last_seal.empty() &&
			 rows.seal != nullptr && stored->last_seal != rows.seal));
}

// They are locked in the order of their names, as another job may be raising the same ones. They
// are saved at once, as the dump's own counters may follow in this transaction.
void
raise_gapless_counters(HeldNumbers &held)
{
	struct Behind
	{
		std::string_view counter;
		const Held *rows;
	};

	Array<Behind> behind;

	held.for_each(
		[&](std::string_view counter, const Held &rows)
		{
			if (is_gapless_behind(counter, rows))
				behind.append({counter, &rows}, CurrentMemoryContext);
		});
	if (behind.empty())
		return;
	exclude_incoming_counters();
	std::sort(behind.begin(), behind.end(),
			  [](const Behind &one, const Behind &other) { return one.counter < other.counter; });
	for (const auto &[counter, rows] : behind)
		hold_position(gapless_counter(counter))
			.cover(rows->lowest, rows->highest, rows->latest_day);
	save_gapless_counters();
}

bool
has_series_of_its_own(const Trigger &trigger)
{
	TriggerOptions options;

	return options.read(trigger.tgnargs, trigger.tgargs) == nullptr && options.series[0] != '\0' &&
		   has_own_series(trigger.tgoid);
}

// Those of the trigger with that name, or else of every series that the table has.
void
raise_counters_of_series(Oid table, const char *name = nullptr)
{
	HeldNumbers gapless;
	HeldNumbers ordinary;

	for_each_numbering_trigger(
		table,
		[&](Relation part, const Trigger &trigger)
		{
			if ((name != nullptr && strcmp(trigger.tgname, name) != 0) ||
				!has_series_of_its_own(trigger))
				return;

			Declaration declaration(part, trigger, Declaration::Use::reading);

			(declaration.is_gapless() ? gapless : ordinary).add_table(part, declaration);
		});
	raise_gapless_counters(gapless);
	ordinary.for_each(
		[](std::string_view counter, const Held &rows)
		{
			if (is_behind(counter, rows.highest))
				note_import(counter, rows.highest);
		});
}

} // namespace

// A restore turns check_function_bodies off. So can a mere writer, who must not move a counter.
void
note_restored_rows(const Node *statement)
{
	const auto *copy =
		IsA(statement, CopyStmt) ? reinterpret_cast<const CopyStmt *>(statement) : nullptr;
	const auto *create = reinterpret_cast<const CreateTrigStmt *>(statement);

	if (check_function_bodies || IsBinaryUpgrade || (copy != nullptr && !copy->is_from) ||
		!OidIsValid(find_table(Table::counters)))
		return;
	CommandCounterIncrement();

	const Oid table =
		RangeVarGetRelid(copy != nullptr ? copy->relation : create->relation, NoLock, true);

	if (!OidIsValid(table) || !has_privs_of_role(GetUserId(), owner_of(table)))
		return;

	// The rows come before the triggers, or else the triggers of a partition have let them pass.
	if (copy == nullptr)
		return raise_counters_of_series(table, create->trigname);
	if (get_rel_relispartition(table) && get_rel_relkind(table) == RELKIND_RELATION &&
		is_copy_of_dump(statement))
		raise_counters_of_series(table);
	for (const DrawnValue &drawn : highest_values_in(table))
		if (drawn.highest > 0 && strlen(drawn.counter) <= max_name_bytes &&
			is_behind(drawn.counter, drawn.highest))
			raise_to_default(drawn);
}

void
note_restored_row(Relation relation, AttrNumber column, TupleTableSlot *row)
{
	const Trigger *stamp = Triggers(relation).numbering(relation, column);

	if (stamp == nullptr)
		return;

	Declaration declaration(relation, *stamp, Declaration::Use::reading);
	HeldNumbers held;

	held.add(declaration, row);
	held.for_each(
		[&](std::string_view counter, const Held &numbers)
		{
			if (!is_gapless_behind(counter, numbers) || !has_series_of_its_own(*stamp))
				return;
			exclude_incoming_counters();
			queue_arrival(relation, stamp->tgoid, row->tts_tid);
		});
}

} // namespace serialgrain
