#include "pg/series/latest_rows.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace serialgrain
{
namespace
{

// RelationGetIndexPredicate() would run what it can of the predicate's functions.
bool
has_every_numbered_row(Relation index, AttrNumber number)
{
	bool is_whole = false;
	const Datum source =
		SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indpred, &is_whole);

	if (is_whole)
		return true;

	auto *predicate = static_cast<Node *>(stringToNode(TextDatumGetCString(source)));
	const NullTest *test = IsA(predicate, NullTest) ? castNode(NullTest, predicate) : nullptr;

	return test != nullptr && test->nulltesttype == IS_NOT_NULL && IsA(test->arg, Var) &&
		   castNode(Var, test->arg)->varattno == number;
}

// An operator class of another type may tell apart what the column's finds equal, as with citext.
bool
is_plain_key(Relation table, Relation index, int key)
{
	const AttrNumber column = index->rd_index->indkey.values[key];

	if (column <= 0)
		return false;

	const Oid type = getBaseType(TupleDescAttr(RelationGetDescr(table), column - 1)->atttypid);
	const Oid indexed = index->rd_opcintype[key];

	return indexed == type || indexed == ANYENUMOID || (type == VARCHAROID && indexed == TEXTOID);
}

bool
is_being_altered(Relation table, AttrNumber column)
{
	if (alter_table_began == InvalidCommandId ||
		!CheckRelationLockedByMe(table, AccessExclusiveLock, false))
		return false;

	HeapTuple row =
		SearchSysCache2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(table)), Int16GetDatum(column));

	if (row == nullptr)
		elog(ERROR, "could not find column %d of relation %u", column, RelationGetRelid(table));

	const bool is_changed =
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
		HeapTupleHeaderGetCmin(row->t_data) >= alter_table_began;

	ReleaseSysCache(row);
	return is_changed;
}

} // namespace

CommandId alter_table_began = InvalidCommandId;

bool
is_getting_first_default(Relation table, AttrNumber column)
{
	if (!is_being_altered(table, column))
		return false;

	Relation catalog = relation_open(AttributeRelationId, AccessShareLock);
	Snapshot before = RegisterSnapshot(GetLatestSnapshot());
	ScanKeyData keys[2];

	before->curcid = alter_table_began;
	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(table)));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
				Int16GetDatum(column));

	SysScanDesc scan = systable_beginscan(catalog, AttributeRelidNumIndexId, true, before, 2, keys);
	HeapTuple row = systable_getnext(scan);
	const bool had_default =
		row != nullptr && reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->atthasdef;

	systable_endscan(scan);
	UnregisterSnapshot(before);
	relation_close(catalog, AccessShareLock);
	return !had_default;
}

bool
may_be_half_altered(Relation table)
{
	for (AttrNumber column = 1; column <= RelationGetNumberOfAttributes(table); column++)
		if (is_being_altered(table, column))
			return true;
	return false;
}

const List *
with_partitions(Oid table, LOCKMODE mode)
{
	return get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
			   ? find_all_inheritors(table, mode, nullptr)
			   : list_make1_oid(table);
}

// The second case is a DELETE that is followed by restart().
bool
is_being_reworked(Oid table)
{
	return CheckRelationOidLockedByMe(table, AccessExclusiveLock, false) ||
		   (CheckRelationOidLockedByMe(table, ShareRowExclusiveLock, true) &&
			CheckRelationOidLockedByMe(table, RowExclusiveLock, false));
}

bool
UsableIndex::is_unique_on(int keys) const
{
	return relation->rd_index->indisunique && relation->rd_index->indnkeyatts == keys;
}

bool
UsableIndex::is_sorted_by(AttrNumber integer_column) const
{
	return column(0) == integer_column && relation->rd_opfamily[0] == INTEGER_BTREE_FAM_OID;
}

ScanDirection
UsableIndex::from_highest() const
{
	return (relation->rd_indoption[0] & INDOPTION_DESC) != 0 ? ForwardScanDirection
															 : BackwardScanDirection;
}

ScanKeyData
UsableIndex::equal_to(int key, Datum value) const
{
	const Oid type = relation->rd_opcintype[key];
	const Oid equality =
		get_opfamily_member(relation->rd_opfamily[key], type, type, BTEqualStrategyNumber);
	ScanKeyData scan_key;

	ScanKeyEntryInitialize(&scan_key, 0, static_cast<AttrNumber>(key + 1), BTEqualStrategyNumber,
						   InvalidOid, relation->rd_indcollation[key], get_opcode(equality), value);
	return scan_key;
}

Array<UsableIndex>
open_usable_indexes(Relation table, AttrNumber number)
{
	// The indexes of a partitioned table have no entries, and cannot be scanned.
	const List *oids =
		table->rd_rel->relkind == RELKIND_RELATION ? RelationGetIndexList(table) : NIL;
	Array<UsableIndex> usable;

	for (int at = 0; at < list_length(oids); at++)
	{
		UsableIndex index{index_open(list_nth_oid(oids, at), AccessShareLock), 0};

		if (index.relation->rd_rel->relam == BTREE_AM_OID && index.relation->rd_index->indisvalid &&
			has_every_numbered_row(index.relation, number))
			while (index.plain_keys < index.relation->rd_index->indnkeyatts &&
				   is_plain_key(table, index.relation, index.plain_keys))
				index.plain_keys++;
		if (index.plain_keys > 0)
			usable.append(index, CurrentMemoryContext);
		else
			index_close(index.relation, AccessShareLock);
	}
	return usable;
}

void
close_indexes(Array<UsableIndex> &indexes)
{
	for (const UsableIndex &index : indexes)
		index_close(index.relation, AccessShareLock);
	indexes = {};
}

// The server takes predicate locks for a scan with an MVCC snapshot, and one without can miss a row
// that is being updated. So we scan every version, and ask the snapshot ourselves.
LatestRows::LatestRows(Relation table, Relation index, ScanKey keys, int key_count, RowView view)
	: table_(table), row_(table_slot_create(table, nullptr))
{
	Snapshot snapshot = view.is_query ? view.snapshot : SnapshotAny;

	if (view.snapshot == nullptr)
	{
		shown_ = RegisterSnapshot(GetLatestSnapshot());

		// The command that is running may have written some of the rows.
		shown_->curcid = InvalidCommandId;
	}
	else if (!view.is_query)
		shown_ = RegisterSnapshot(view.snapshot);
	if (view.shows_own_deleted)
	{
		before_own_writes_ = RegisterSnapshot(GetLatestSnapshot());
		before_own_writes_->curcid = FirstCommandId;
	}
	if (index == nullptr)
	{
		table_scan_ = compat::begin_table_scan(table, snapshot);
		return;
	}
	index_scan_ = compat::begin_index_scan(table, index, snapshot, key_count);
	index_rescan(index_scan_, keys, key_count, nullptr, 0);
}

void
LatestRows::close()
{
	if (index_scan_ != nullptr)
		index_endscan(index_scan_);
	else
		table_endscan(table_scan_);
	ExecDropSingleTupleTableSlot(row_);
	UnregisterSnapshot(shown_);
	UnregisterSnapshot(before_own_writes_);
}

TupleTableSlot *
LatestRows::next(ScanDirection direction)
{
	while (index_scan_ != nullptr ? index_getnext_slot(index_scan_, direction, row_)
								  : table_scan_getnextslot(table_scan_, direction, row_))
	{
		CHECK_FOR_INTERRUPTS();
		if (shown_ == nullptr || table_tuple_satisfies_snapshot(table_, row_, shown_) ||
			(before_own_writes_ != nullptr &&
			 table_tuple_satisfies_snapshot(table_, row_, before_own_writes_)))
			return row_;
	}
	return nullptr;
}

} // namespace serialgrain
