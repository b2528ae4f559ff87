// A dump carries counters in a COPY. If one of its names were in the table already, the primary key
// would refuse them all, the restore would go on without them, and numbers would repeat.
#include "pg/tables/row_lock.h"
#include "pg/tables/store.h"
#include "pg/tables/table_shape.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
}

using namespace serialgrain;

namespace
{

// An INSERT is left alone, as it can say for itself what to do ON CONFLICT.
bool
client_is_copying_into(Relation table)
{
	if (ActivePortal == nullptr || ActivePortal->commandTag != CMDTAG_COPY)
		return false;

	const auto *copy = castNode(CopyStmt, PortalGetPrimaryStmt(ActivePortal)->utilityStmt);

	return copy->is_from &&
		   RangeVarGetRelid(copy->relation, NoLock, true) == RelationGetRelid(table);
}

bool
is_store(Relation table)
{
	return RelationGetRelid(table) == find_store();
}

// Most restores meet no name, and so plan no query.
bool
lock_existing(Relation table, Oid primary_key, Datum name)
{
	TupleTableSlot *existing = table_slot_create(table, nullptr);

	// This COPY may have brought the name itself.
	CommandCounterIncrement();

	const bool found = lock_row_named(table, primary_key, TextDatumGetCString(name), existing);

	ExecDropSingleTupleTableSlot(existing);
	return found;
}

// A row that is higher already is written too: its lease may be issuing numbers below ours. The
// worker may have written it since this transaction's snapshot was taken.
bool
merge_into_existing(Relation table, TupleTableSlot *row)
{
	const char *update =
		is_store(table) ? "UPDATE serialgrain.counters"
						  " SET reserved = greatest(reserved, $2), used_at = greatest(used_at, $3)"
						  " WHERE name OPERATOR(pg_catalog.=) $1"
						: "UPDATE serialgrain.gapless_counters SET last = greatest(last, $2)"
						  " WHERE name OPERATOR(pg_catalog.=) $1";
	Oid types[] = {TEXTOID, INT8OID, TIMESTAMPTZOID};

	SPI_connect();

	SPIPlanPtr plan = SPI_prepare(update, row->tts_nvalid, types);
	const int status = SPI_execute_snapshot(plan, row->tts_values, nullptr, GetLatestSnapshot(),
											InvalidSnapshot, false, true, 0);
	const bool merged = status == SPI_OK_UPDATE && SPI_processed == 1;

	SPI_finish();
	return merged;
}

} // namespace

// Fires before each row is inserted.
SQL_FUNCTION(serialgrain_merge_copy)
{
	const TriggerData &event = own_trigger(fcinfo);
	Relation table = event.tg_relation;
	TupleTableSlot *row = event.tg_trigslot;

	if (!TRIGGER_FIRED_FOR_ROW(event.tg_event) || !client_is_copying_into(table))
		return PointerGetDatum(event.tg_trigtuple);

	const Oid primary_key = is_store(table)
								? checked_primary_key(table, {TEXTOID, INT8OID, TIMESTAMPTZOID})
								: checked_primary_key(table, {TEXTOID, INT8OID});

	slot_getallattrs(row);

	// A bad row is left to the table's constraints.
	if (HeapTupleHasNulls(event.tg_trigtuple) ||
		DatumGetInt64(row->tts_values[position_column - 1]) < 0)
		return PointerGetDatum(event.tg_trigtuple);
	if (lock_existing(table, primary_key, row->tts_values[name_column - 1]) &&
		merge_into_existing(table, row))
		return PointerGetDatum(nullptr);
	return PointerGetDatum(event.tg_trigtuple);
}
