#include "pg/gapless/restored_rows.h"

#include "pg/counter/monitor.h"
#include "pg/gapless/arrivals.h"
#include "pg/gapless/counter_rows.h"
#include "pg/serial/imports.h"
#include "pg/series/defaults.h"
#include "pg/series/held_numbers.h"
#include "pg/series/rights.h"

extern "C"
{
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

bool
is_behind(std::string_view name, Number highest)
{
	const Counter counter = peek(name);

	return counter.exists && counter.position < highest;
}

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
is_behind(std::string_view name, const Held &rows)
{
	const std::optional<GaplessPosition> stored = stored_position(name);

	return stored && (stored->last < rows.highest ||
					  (stored->last == rows.sealed_number && !stored->last_seal.empty() &&
					   rows.seal != nullptr && stored->last_seal != rows.seal));
}

void
note_rows_of(Relation part, const Trigger &trigger)
{
	Declaration declaration(part, trigger, Declaration::Use::reading);
	HeldNumbers held;
	bool has_arrived = false;

	held.add_table(part, declaration);
	held.for_each(
		[&](std::string_view counter, const Held &rows)
		{
			if (declaration.is_gapless())
				has_arrived = has_arrived || is_behind(counter, rows);
			else if (is_behind(counter, rows.highest))
				note_import(counter, rows.highest);
		});
	if (has_arrived)
		queue_arrival(part, trigger.tgoid, ItemPointerData{});
}

bool
has_series_of_its_own(const Trigger *trigger)
{
	TriggerOptions options;

	return trigger != nullptr && numbers_rows(job_of(trigger->tgfoid)) &&
		   options.read(trigger->tgnargs, trigger->tgargs) == nullptr &&
		   options.series[0] != '\0' && has_own_series(trigger->tgoid);
}

// A restore creates a table's triggers after its rows. The statement has locked the partitions.
void
note_new_trigger(Oid table, const char *name)
{
	Relation root = relation_open(table, NoLock);
	const bool counts = has_series_of_its_own(Triggers(root).named(name));
	const List *parts = root->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
							? find_all_inheritors(table, NoLock, nullptr)
							: list_make1_oid(table);

	relation_close(root, NoLock);
	for (int index = 0; counts && index < list_length(parts); index++)
	{
		Relation part = relation_open(list_nth_oid(parts, index), AccessShareLock);

		if (const Trigger *trigger = Triggers(part).named(name);
			trigger != nullptr && part->rd_rel->relkind == RELKIND_RELATION)
			note_rows_of(part, *trigger);
		relation_close(part, NoLock);
	}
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
	if (copy == nullptr)
		return note_new_trigger(table, create->trigname);
	for (const DrawnValue &drawn : highest_values_in(table))
		if (drawn.highest > 0 && strlen(drawn.counter) <= max_name_bytes &&
			is_behind(drawn.counter, drawn.highest))
			raise_to_default(drawn);
}

} // namespace serialgrain
