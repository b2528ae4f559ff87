#include <algorithm>

#include "pg/rename/records.h"

#include "pg/arguments.h"
#include "pg/rename/affected_rows.h"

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
change_records(Table table, const Renaming &renaming, const List *changed)
{
	// A record can outlive its counter. A write-off then still keeps a table's numbers from being
	// issued again, so only that table's owner reaches it.
	const bool takes_all =
		table == Table::skips
			? renaming.deletes()
			: !renaming.series.empty() && (renaming.deletes() || renaming.from != renaming.to);

	if (!takes_all && changed == NIL)
		return;

	OwnTable records;

	records.open(table, require_table(table));

	TupleTableSlot *row = table_slot_create(records.relation(), nullptr);
	AffectedRows rows(records, renaming, SnapshotSelf);

	// The renaming does not apply to the rows that it has written, as no new name is among the old
	// ones. A write fails if another transaction has just deleted or changed that row, and we then
	// leave the row as that transaction wanted it.
	while (rows.next(row))
	{
		const std::string_view name = text_view(records.get(row, Column::name).value);

		if (!takes_all && !contains(changed, name))
			continue;
		if (renaming.deletes())
			records.erase(row->tts_tid);
		else
		{
			records.begin_row(row);
			records.set(Column::name, CStringGetTextDatum(renaming.new_name(name)));
			records.update(row->tts_tid);
		}
	}
	rows.close();
	ExecDropSingleTupleTableSlot(row);
	records.close();
	CommandCounterIncrement();
}

} // namespace serialgrain
