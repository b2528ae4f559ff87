// Reads a user's table as it was last committed, with this transaction's own writes.
//
// No query is run. So policies hide nothing, none of the owner's code runs, an old snapshot does
// not matter, and at SERIALIZABLE the read conflicts with nobody.
#pragma once

#include "pg/array.h"
#include "pg/compat.h"

namespace serialgrain
{

// A B-tree index that has every row with a number, and the plain columns that it begins with.
struct UsableIndex
{
	Relation relation;
	int plain_keys;

	AttrNumber column(int key) const { return relation->rd_index->indkey.values[key]; }
	bool is_unique_on(int keys) const;

	// Whether it begins with that integer column, in the usual order or its reverse.
	bool is_sorted_by(AttrNumber integer_column) const;
	ScanDirection from_highest() const;

	// For equality with a value of the column's type, beneath any domain.
	ScanKeyData equal_to(int key, Datum value) const;
};

// Opens and locks them. The table's `number` column may be the subject of an IS NOT NULL.
Array<UsableIndex> open_usable_indexes(Relation table, AttrNumber number);
void close_indexes(Array<UsableIndex> &indexes);

// ALTER TABLE evaluates defaults when the catalog has changed and the rows and indexes have not. A
// table whose columns it has changed cannot be read then. The first is valid while one runs.
extern CommandId alter_table_began;
bool may_be_half_altered(Relation table);

// Whether it is adding that column, or changing one that had no default before.
bool is_getting_first_default(Relation table, AttrNumber column);

// The table and its partitions at all levels, which get that lock.
const List *with_partitions(Oid table, LOCKMODE mode = NoLock);

// Whether this transaction may have taken rows out of the table, as by TRUNCATE or DETACH
// PARTITION, and also keeps all other writers out of it until it ends.
bool is_being_reworked(Oid table);

// Which rows a scan shows. By default they are the latest.
struct RowView
{
	// Those of a snapshot. Only the second can conflict at SERIALIZABLE, and it is faster.
	static RowView as_of(Snapshot snapshot) { return {snapshot, false}; }
	static RowView of_query(Snapshot snapshot) { return {snapshot, true}; }

	// The latest, and those that this transaction has deleted or updated, which a rollback
	// restores.
	static RowView with_own_deleted() { return {nullptr, false, true}; }

	Snapshot snapshot = nullptr;
	bool is_query = false;
	bool shows_own_deleted = false;
};

class LatestRows
{
public:
	// All rows, or with an index those that it has for the keys.
	explicit LatestRows(Relation table, Relation index = nullptr, ScanKey keys = nullptr,
						int key_count = 0, RowView view = {});
	void close();

	// Null after the last.
	TupleTableSlot *next(ScanDirection direction = ForwardScanDirection);

	// Calls visit(row) in a memory context that is emptied after each, and then closes the scan.
	template <typename Visitor>
	void for_each(Visitor visit)
	{
		MemoryContext caller = CurrentMemoryContext;
		MemoryContext memory = AllocSetContextCreate(caller, "row", ALLOCSET_DEFAULT_SIZES);

		while (TupleTableSlot *row = next())
		{
			MemoryContextSwitchTo(memory);
			visit(row);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(memory);
		}
		MemoryContextDelete(memory);
		close();
	}

private:
	Relation table_;
	Snapshot shown_ = nullptr; // null if the scan itself has the snapshot
	Snapshot before_own_writes_ = nullptr;
	TupleTableSlot *row_;
	IndexScanDesc index_scan_ = nullptr;
	TableScanDesc table_scan_ = nullptr;
};

} // namespace serialgrain
