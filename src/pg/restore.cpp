// A dump carries counters in a COPY. If one of its names were in the table already, the primary key
// would refuse them all, the restore would go on without them, and numbers would repeat.
#include "pg/store.h"
#include "pg/table_shape.h"

extern "C"
{
#include "access/genam.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

using namespace serialgrain;

namespace
{

// In both tables.
constexpr AttrNumber name_column = 1;
constexpr AttrNumber position_column = 2;

// An INSERT is left alone, as it can say for itself what to do ON CONFLICT.
bool
client_is_copying_into(Relation table)
{
	if (ActivePortal == nullptr || ActivePortal->commandTag != CMDTAG_COPY)
		return false;

	const auto *copy = castNode(CopyStmt, PortalGetPrimaryStmt(ActivePortal)->utilityStmt);

	return copy->is_from && strcmp(copy->relation->relname, RelationGetRelationName(table)) == 0;
}

// Most restores meet no name, and so plan no query.
bool
has_name(Relation table, Datum name)
{
	const Oid index = RelationGetRelid(table) == find_store()
						  ? checked_primary_key(table, {TEXTOID, INT8OID, TIMESTAMPTZOID})
						  : checked_primary_key(table, {TEXTOID, INT8OID});
	ScanKeyData key;

	ScanKeyInit(&key, name_column, BTEqualStrategyNumber, F_TEXTEQ, name);

	SysScanDesc scan = systable_beginscan(table, index, true, SnapshotSelf, 1, &key);
	const bool found = systable_getnext(scan) != nullptr;

	systable_endscan(scan);
	return found;
}

// A row that is higher already is written too: its lease may be issuing numbers below ours.
bool
raise_position(Relation table, Datum name, Datum position)
{
	const char *column = quote_identifier(SPI_fname(RelationGetDescr(table), position_column));
	const char *update = psprintf(
		"UPDATE serialgrain.%s SET %s = greatest(%s, $2) WHERE name OPERATOR(pg_catalog.=) $1",
		quote_identifier(RelationGetRelationName(table)), column, column);
	Oid types[] = {TEXTOID, INT8OID};
	Datum values[] = {name, position};

	SPI_connect();
	SPI_execute_with_args(update, lengthof(types), types, values, nullptr, false, 0);

	const bool raised = SPI_processed == 1;

	SPI_finish();
	return raised;
}

} // namespace

// Fires before each row is inserted.
SQL_FUNCTION(serialgrain_merge_copy)
{
	const TriggerData &event = own_trigger(fcinfo);
	Relation table = event.tg_relation;
	TupleTableSlot *row = event.tg_trigslot;

	if (client_is_copying_into(table))
	{
		slot_getallattrs(row);

		const Datum name = row->tts_values[name_column - 1];
		const Datum position = row->tts_values[position_column - 1];

		// A bad row is left to the table's constraints.
		if (!row->tts_isnull[name_column - 1] && !row->tts_isnull[position_column - 1] &&
			has_name(table, name) && raise_position(table, name, position))
			return PointerGetDatum(nullptr);
	}
	return PointerGetDatum(event.tg_trigtuple);
}
