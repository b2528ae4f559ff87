// The extension's own tables: what they must look like, and the one way to read and write them.
//
// Columns are found by name, because one library serves every version of the SQL and a superuser
// can add and drop columns. Rows are reached through the table access API, so no query is planned,
// no trigger fires, and no search path or operator has a say.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/checks.h"

#include "pg/compat.h"

namespace serialgrain
{

enum class Table : std::uint8_t
{
	counters, // "the store"
	gapless_counters,
	skips,      // since 0.2.0
	write_offs, // since 0.3.0
};

enum class Column : std::uint8_t
{
	name,
	reserved,
	used_at,
	leased_from,
	leased_by_publisher,
	last,
	first,
	last_date,
	rebuilt_at,
	last_seal,
	after,
	through,
	noticed_at,
	numbers,
	reason,
	written_by,
	written_at,
	sealed_numbers,
	seals,
};

constexpr std::size_t column_count = static_cast<std::size_t>(Column::seals) + 1;

// In this database. If it has no such table, the first gives InvalidOid and the second an error.
Oid find_table(Table table);
Oid require_table(Table table);

// Locks the table without waiting. InvalidOid if it cannot, or if there is no such table.
Oid try_lock_table(Table table, LOCKMODE mode);

// False unless that relation is one of the first three, which draws write.
bool identify_table(Oid relation, Table &table);

// Raises 55000 if the table has been altered so that it cannot keep the promises. It never waits:
// a table that someone is altering right now passes, and is checked by whoever opens it.
void check_table(Table table);

// The same check of a table that the caller has opened, without the error.
bool is_usable(Table table, Relation relation);

// A crash empties an unlogged table, so that one change cannot wait to be refused at the next use.
void refuse_unlogged_tables(); // after ALTER TABLE

// It gives every row a new xmin. The worker must take that for an edit that ends the row's lease,
// and a snapshot from before it sees no gapless counter at all.
void refuse_concurrent_repack(Node *statement); // before any utility statement

void forget_tables(Oid changed_relation); // on an invalidation; InvalidOid stands for all

// Where a table keeps what we need.
struct TableLayout
{
	Oid primary_key;
	Oid scope_index;         // InvalidOid if it has none
	bool has_no_other_index; // than these two, and the primary key holds nothing but the name
	std::array<AttrNumber, column_count> columns; // 0 for one that this version of the SQL lacks
};

// One of our tables, open within a transaction and in the memory context that it was opened in.
class OwnTable
{
public:
	// The caller has locked `relation`. Raises the error of check_table().
	void open(Table table, Oid relation);
	void close();

	Relation relation() const { return relation_; }
	Oid primary_key() const { return layout_.primary_key; }
	AttrNumber number_of(Column column) const
	{
		return layout_.columns[static_cast<std::size_t>(column)];
	}
	bool has(Column column) const { return number_of(column) != InvalidAttrNumber; }

	// A column that the table lacks reads as null.
	NullableDatum get(TupleTableSlot *row, Column column) const;

	// These build the row that the next write stores. It starts as a copy of `old_row`, which must
	// stay in its slot until then, or else as nulls. Setting a column that is lacking does nothing.
	void begin_row(TupleTableSlot *old_row = nullptr);
	void set(Column column, NullableDatum value);
	void set(Column column, Datum value) { set(column, NullableDatum{value, false}); }

	// A copy of that row, for a trigger to return.
	HeapTuple built_row() const;

	void insert();

	// INSERT ... ON CONFLICT (name) DO NOTHING.
	void insert_unless_taken();

	// These wait for a lock on that version of the row, and are false if it is not the latest.
	bool update(ItemPointerData version);
	bool erase(ItemPointerData version);

	// Where the last write put its row.
	ItemPointerData written_version() const { return new_row_->tts_tid; }

private:
	bool new_row_has_scope() const;
	void insert_key();
	void index_new_row(bool update, compat::IndexUpdate which, bool *conflict = nullptr);

	Relation relation_;
	TableLayout layout_;
	MemoryContext memory_;
	TupleTableSlot *new_row_;
	EState *executor_;
	ResultRelInfo *indexes_;
};

static_assert(need_no_destructor<OwnTable>);

} // namespace serialgrain
