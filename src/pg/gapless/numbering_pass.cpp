// The order of the steps is what keeps transactions from deadlocking:
//
// 1. Find the rows that need a number, and take every other lock that stamping them will need.
// 2. Lock their counters, in the order of their names.
// 3. Stamp the rows, in the order in which they were written.
// 4. Write the counters, once each.
#include "pg/gapless/numbering_pass.h"

#include "pg/gapless/counters.h"
#include "pg/gapless/table.h"
#include "pg/hash_table.h"

extern "C"
{
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// All the queued writes of one row, for one trigger.
struct Row
{
	GaplessTable *table;
	const GaplessWrite *last_write;
	ItemPointerData version; // the latest that is known
	bool is_new;             // and so hidden from every other transaction
	bool had_number;
	Datum old_number;
};

struct TableEntry
{
	Oid trigger;
	GaplessTable *table;
};

// Whole words, since padding would be hashed too.
struct VersionKey
{
	Oid trigger;
	BlockNumber block;
	uint32 offset;
};

struct VersionEntry
{
	VersionKey key;
	Row *row;
};

class NumberingPass
{
public:
	NumberingPass()
		: tables_(create_hash_table<Oid, TableEntry>("gapless tables")),
		  versions_(create_hash_table<VersionKey, VersionEntry>("gapless rows")),
		  row_memory_(
			  AllocSetContextCreate(CurrentMemoryContext, "gapless row", ALLOCSET_DEFAULT_SIZES))
	{
	}

	void add(const GaplessWrite &write);
	int64 number(bool committing);
	const char *close_tables();

private:
	GaplessTable *table_for(const GaplessWrite &write);
	Row *&row_with(Oid trigger, ItemPointerData version);

	template <typename Work>
	void for_each_unnumbered(Work work);

	HTAB *tables_;
	HTAB *versions_;
	MemoryContext row_memory_;
	List *rows_ = NIL;
};

GaplessTable *
NumberingPass::table_for(const GaplessWrite &write)
{
	bool found;
	auto *entry =
		static_cast<TableEntry *>(hash_search(tables_, &write.trigger, HASH_ENTER, &found));

	if (!found)
		entry->table = GaplessTable::open(write);
	return entry->table;
}

// Null, to be set, if that version has not been seen.
Row *&
NumberingPass::row_with(Oid trigger, ItemPointerData version)
{
	VersionKey key = {trigger, ItemPointerGetBlockNumber(&version),
					  ItemPointerGetOffsetNumber(&version)};
	bool found;
	auto *entry = static_cast<VersionEntry *>(hash_search(versions_, &key, HASH_ENTER, &found));

	if (!found)
		entry->row = nullptr;
	return entry->row;
}

void
NumberingPass::add(const GaplessWrite &write)
{
	GaplessTable *table = table_for(write);

	if (table == nullptr)
		return;
	table->check_write(write);

	// A row is known by its latest version. Looking for the old one first spares a row that was
	// updated many times from having its chain of versions walked as many times.
	bool is_update = ItemPointerIsValid(&write.old_version);
	Row *row = is_update ? row_with(write.trigger, write.old_version) : nullptr;

	if (row == nullptr)
	{
		ItemPointerData latest = write.new_version;

		if (table->fetch_latest(latest) == nullptr)
			return table->release_rows();

		Row *&known = row_with(write.trigger, latest);

		if (known == nullptr)
		{
			known = static_cast<Row *>(palloc(sizeof(Row)));
			*known = {table, &write, latest, !is_update, false, 0};
			rows_ = lappend(rows_, known);
		}
		row = known;
	}

	row_with(write.trigger, write.new_version) = row;
	row->last_write = &write;
	if (is_update && table->read_number(write.old_version, row->old_number))
		row->had_number = true;
	table->release_rows();
}

// Each row is looked at afresh, as the triggers of an earlier stamp may have changed it. One that
// had a number gets it back whether or not it still meets WHEN: the series would lack it otherwise.
template <typename Work>
void
NumberingPass::for_each_unnumbered(Work work)
{
	MemoryContext caller = MemoryContextSwitchTo(row_memory_);
	ErrorContextCallback context = {error_context_stack, GaplessTable::describe, nullptr};

	for (int index = 0; index < list_length(rows_); index++)
	{
		Row &row = *static_cast<Row *>(list_nth(rows_, index));

		context.arg = row.table;
		error_context_stack = &context;
		CHECK_FOR_INTERRUPTS();

		TupleTableSlot *values = row.table->fetch_latest(row.version);

		if (values != nullptr && row.table->lacks_number(values) &&
			(row.had_number || row.table->meets_condition(values, *row.last_write)))
			work(row, values);
		row.table->release_rows();
		MemoryContextReset(row_memory_);
	}
	error_context_stack = context.previous;
	MemoryContextSwitchTo(caller);
}

int64
NumberingPass::number(bool committing)
{
	if (rows_ == NIL)
		return 0;

	GaplessCounters counters;
	int64 filled = 0;

	for_each_unnumbered(
		[&](Row &row, TupleTableSlot *values)
		{
			if (!row.had_number)
				counters.announce(row.table->declaration().counter_of(values));
			if (!row.is_new)
				row.table->lock_for_stamp(row.version, committing);
		});

	counters.lock_announced();

	for_each_unnumbered(
		[&](Row &row, TupleTableSlot *values)
		{
			GaplessDeclaration &declaration = row.table->declaration();
			Datum number = row.old_number;

			if (!row.had_number)
				number = declaration.value_for(counters.next(declaration.counter_of(values)));
			row.table->stamp(row.version, number);
			filled++;
		});

	counters.save_and_close();
	return filled;
}

// Returns a search_path that is safe for the triggers of all of them, or null for the session's.
const char *
NumberingPass::close_tables()
{
	HASH_SEQ_STATUS scan;
	const char *common = nullptr;

	hash_seq_init(&scan, tables_);
	while (auto *entry = static_cast<TableEntry *>(hash_seq_search(&scan)))
	{
		if (entry->table == nullptr)
			continue;
		if (const char *path = entry->table->pinned_path())
			common = common == nullptr || strcmp(common, path) == 0 ? path : "public, pg_temp";
		entry->table->close();
	}
	return common;
}

} // namespace

PassResult
number_queued_rows(bool committing)
{
	MemoryContext memory =
		AllocSetContextCreate(CurTransactionContext, "gapless pass", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	// A commit has no snapshot, and a caller's may not yet show the rows that it wrote.
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	NumberingPass pass;
	List *writes = take_queued_writes();

	for (int index = 0; index < list_length(writes); index++)
	{
		CHECK_FOR_INTERRUPTS();
		pass.add(*static_cast<GaplessWrite *>(list_nth(writes, index)));
	}

	int64 filled = pass.number(committing);
	const char *path = pass.close_tables();

	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	if (path != nullptr)
		path = MemoryContextStrdup(CurTransactionContext, path);
	MemoryContextDelete(memory);
	return {filled, path};
}

} // namespace serialgrain
