#include "pg/rename/skips.h"

#include "pg/arguments.h"
#include "pg/tables/tables.h"

extern "C"
{
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

void
change_skips(const Renaming &renaming)
{
	// The scan sees the rows that it writes, and would rename them for ever.
	if (renaming.from == renaming.to)
		return;

	const Oid relation = require_table(Table::skips);
	OwnTable skips;

	LockRelationOid(relation, RowExclusiveLock);
	skips.open(Table::skips, relation);

	TupleTableSlot *row = table_slot_create(skips.relation(), nullptr);
	TableScanDesc scan = compat::begin_table_scan(skips.relation(), SnapshotSelf);

	// A write that fails has met a row that its owner has just deleted or changed. That stands.
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		const std::string_view name = text_view(skips.get(row, Column::name).value);

		CHECK_FOR_INTERRUPTS();
		if (!renaming.applies_to(name))
			continue;
		if (renaming.deletes())
			skips.erase(row->tts_tid);
		else
		{
			skips.begin_row(row);
			skips.set(Column::name, CStringGetTextDatum(renaming.new_name(name)));
			skips.update(row->tts_tid);
		}
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	skips.close();
	CommandCounterIncrement();
}

} // namespace serialgrain
