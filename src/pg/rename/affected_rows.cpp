#include "pg/rename/affected_rows.h"

#include "pg/arguments.h"

extern "C"
{
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace serialgrain
{

namespace
{

// The table's index on the first scope in its names, or on the whole name. Null if it has none that
// can be searched.
Relation
open_index(Relation table, const Renaming &renaming)
{
	if (!renaming.is_by_name() && !renaming.is_by_first_scope())
		return nullptr;

	const Oid id = get_relname_relid(
		psprintf("%s_%s", RelationGetRelationName(table), renaming.is_by_name() ? "name" : "scope"),
		RelationGetNamespace(table));

	if (!list_member_oid(RelationGetIndexList(table), id))
		return nullptr;

	Relation index = index_open(id, AccessShareLock);

	if (index->rd_index->indisvalid && index->rd_rel->relam == BTREE_AM_OID &&
		index->rd_opcintype[0] == TEXTOID)
		return index;
	index_close(index, AccessShareLock);
	return nullptr;
}

} // namespace

AffectedRows::AffectedRows(const OwnTable &table, const Renaming &renaming, Snapshot snapshot)
	: table_(table), renaming_(renaming), index_(open_index(table.relation(), renaming))
{
	if (index_ == nullptr)
	{
		table_scan_ = compat::begin_table_scan(table.relation(), snapshot);
		return;
	}

	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(pnstrdup(renaming.from.data(), renaming.from.size())));
	key.sk_collation = index_->rd_indcollation[0];
	index_scan_ = compat::begin_index_scan(table.relation(), index_, snapshot, 1);
	index_rescan(index_scan_, &key, 1, nullptr, 0);
}

void
AffectedRows::close()
{
	if (index_ == nullptr)
		return table_endscan(table_scan_);
	index_endscan(index_scan_);
	index_close(index_, AccessShareLock);
}

bool
AffectedRows::next(TupleTableSlot *row)
{
	while (index_ != nullptr ? index_getnext_slot(index_scan_, ForwardScanDirection, row)
							 : table_scan_getnextslot(table_scan_, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (renaming_.applies_to(text_view(table_.get(row, Column::name).value)))
			return true;
	}
	return false;
}

} // namespace serialgrain
