#include <algorithm>

#include "pg/rename/skips.h"

#include "pg/arguments.h"
#include "pg/rename/affected_rows.h"
#include "pg/tables/tables.h"

extern "C"
{
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

namespace
{

bool
contains(const List *sorted_names, std::string_view name)
{
	const ListCell *first = list_head(sorted_names);
	const ListCell *last = first + list_length(sorted_names);
	const ListCell *found = std::partition_point(
		first, last, [=](const ListCell &cell) { return name_in(cell) < name; });

	return found != last && name_in(*found) == name;
}

} // namespace

void
change_skips(const Renaming &renaming, const List *renamed)
{
	if (!renaming.deletes() && renamed == NIL)
		return;

	OwnTable skips;

	skips.open(Table::skips, require_table(Table::skips));

	TupleTableSlot *row = table_slot_create(skips.relation(), nullptr);
	AffectedRows rows(skips, renaming, SnapshotSelf);

	// The renaming does not apply to the rows that it has written, as no new name is among the old
	// ones. A write fails if another transaction has just deleted or changed that row, and we then
	// leave the row as that transaction wanted it.
	while (rows.next(row))
	{
		const std::string_view name = text_view(skips.get(row, Column::name).value);

		if (renaming.deletes())
			skips.erase(row->tts_tid);
		else if (contains(renamed, name))
		{
			skips.begin_row(row);
			skips.set(Column::name, CStringGetTextDatum(renaming.new_name(name)));
			skips.update(row->tts_tid);
		}
	}
	rows.close();
	ExecDropSingleTupleTableSlot(row);
	skips.close();
	CommandCounterIncrement();
}

} // namespace serialgrain
