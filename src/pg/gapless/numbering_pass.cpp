// The order of the steps is what keeps transactions from deadlocking:
//
// 1. Find the rows that need a number, and take every other lock that stamping them will need.
// 2. Lock their counters, in the order of their names.
// 3. Raise the counters past the numbers that have arrived from outside.
// 4. Stamp the rows, in the order in which they were written or else by day.
// 5. Write the counters, once each.
//
// Others wait for us from step 2 on, so whatever can be done before it is.
#include <algorithm>

#include "pg/gapless/numbering_pass.h"

#include "pg/array.h"
#include "pg/gapless/counters.h"
#include "pg/gapless/table.h"
#include "pg/hash_table.h"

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

// All the queued writes of one row, for one trigger.
struct PendingRow
{
	GaplessTable *table;
	Datum old_number;
	WriteIndex last_write;
	DateADT day;
	ItemPointerData version; // the latest that is known
	bool is_new : 1;         // and so hidden from every other transaction
	bool had_number : 1;
	bool is_checked : 1; // no deferred check of this version is still to come
	bool goes_by_day : 1;
	bool is_prepared : 1;
};

static_assert(sizeof(PendingRow) <= 32, "a transaction may have millions");

using RowIndex = uint32;
constexpr RowIndex no_pending_row = PG_UINT32_MAX;

struct TableEntry
{
	Oid trigger;
	GaplessTable *table;
};

// Whole words, since padding would be hashed too.
struct VersionKey
{
	Oid owner; // a trigger or a table
	BlockNumber block;
	uint32 offset;
};

VersionKey
key_of(Oid owner, ItemPointerData version)
{
	return {owner, ItemPointerGetBlockNumber(&version), ItemPointerGetOffsetNumber(&version)};
}

struct VersionEntry
{
	VersionKey key;
	RowIndex row;
};

// Keeps the latest day of a series, and refuses to go back from it if the table asks for that.
void
note_day(GaplessPosition &position, const Declaration &declaration)
{
	std::optional<DateADT> &latest = position.last_date;

	if (!latest || declaration.day() >= *latest)
		latest = declaration.day();
	else if (declaration.options().in_date_order)
		ereport(
			ERROR, errcode(ERRCODE_CHECK_VIOLATION),
			errmsg("cannot number a row that is dated before the latest one of its series"),
			errdetail("The series is numbered in date order, and has reached %s.",
					  DatumGetCString(DirectFunctionCall1(date_out, DateADTGetDatum(*latest)))),
			errhint("Give column \"%s\" that day or a later one.", declaration.date_column().name));
}

// A trigger that a stamp defers may run as the role that stamped. That role must not get the
// session's path, nor another writer's. If it runs as the session's role, it needs that one's path.
void
note_path(const Identity &writer, PassResult &result)
{
	if (!compat::deferred_triggers_keep_their_role || writer.role == GetUserId())
		return;

	const bool agrees =
		result.search_path == nullptr || strcmp(result.search_path, writer.search_path) == 0;

	result.search_path = agrees ? writer.search_path : "pg_catalog, pg_temp";
}

class NumberingPass
{
public:
	explicit NumberingPass(bool committing)
		: committing_(committing), memory_(CurrentMemoryContext),
		  row_memory_(AllocSetContextCreate(memory_, "gapless row", ALLOCSET_DEFAULT_SIZES))
	{
	}

	void add(WriteIndex index, const GaplessWrite &write);
	int64 number();
	void close_tables(PassResult &result);

private:
	GaplessTable *table_for(const GaplessWrite &write);
	RowIndex &row_with(Oid trigger, ItemPointerData version);
	RowIndex append_row(GaplessTable *table, ItemPointerData latest, bool is_new);
	void note_checked_stamp(Oid relation, ItemPointerData version);
	bool is_checked_stamp(Oid relation, ItemPointerData version);
	void sort_by_day();
	void number_row(PendingRow &row, const GaplessWrite &last_write);

	template <typename Work>
	void for_each_arrived_counter(Work work);

	template <typename Work>
	void for_each_unnumbered(Work work);

	bool committing_;
	MemoryContext memory_;
	MemoryContext row_memory_;
	Array<PendingRow> rows_;
	Array<TableEntry> tables_;
	HeldNumbers held_;
	HTAB *table_by_trigger_ = nullptr; // once there is a second
	HTAB *versions_ = nullptr;         // of the rows that were updated
	HTAB *checked_stamps_ = nullptr;
};

static_assert(need_no_destructor<NumberingPass>);

GaplessTable *
NumberingPass::table_for(const GaplessWrite &write)
{
	// Most commits have one table, and are spared the hash table.
	if (tables_.empty())
		tables_.append({write.trigger, GaplessTable::open(write)}, memory_);
	if (tables_[0].trigger == write.trigger)
		return tables_[0].table;
	if (table_by_trigger_ == nullptr)
		table_by_trigger_ = create_hash_table<Oid, TableEntry>("gapless tables", memory_);

	bool found = false;
	auto *entry = static_cast<TableEntry *>(
		hash_search(table_by_trigger_, &write.trigger, HASH_ENTER, &found));

	if (!found)
	{
		entry->table = GaplessTable::open(write);
		tables_.append(*entry, memory_);
	}
	return entry->table;
}

// no_pending_row, to be set, if that version has not been seen.
RowIndex &
NumberingPass::row_with(Oid trigger, ItemPointerData version)
{
	if (versions_ == nullptr)
		versions_ = create_hash_table<VersionKey, VersionEntry>("gapless rows", memory_);

	const VersionKey key = key_of(trigger, version);
	bool found = false;
	auto *entry = static_cast<VersionEntry *>(hash_search(versions_, &key, HASH_ENTER, &found));

	if (!found)
		entry->row = no_pending_row;
	return entry->row;
}

RowIndex
NumberingPass::append_row(GaplessTable *table, ItemPointerData latest, bool is_new)
{
	PendingRow row{};

	row.table = table;
	row.version = latest;
	row.is_new = is_new;

	// A commit has just fired every deferred trigger, and with them every deferred check.
	row.is_checked = committing_;
	rows_.append(row, memory_);
	return static_cast<RowIndex>(rows_.size() - 1);
}

void
NumberingPass::add(WriteIndex index, const GaplessWrite &write)
{
	GaplessTable *table = table_for(write);

	// The table or its trigger is gone. If an arrival found that out, no error was raised. Opening
	// it again raises one for a row that awaits its number.
	if (table == nullptr)
	{
		GaplessTable::open(write);
		return;
	}
	if (write.is_arrival())
	{
		MemoryContext caller = MemoryContextSwitchTo(row_memory_);

		table->note_arrival(write);
		table->release_rows();
		MemoryContextSwitchTo(caller);
		return MemoryContextReset(row_memory_);
	}
	if (!table->still_has(write))
		return table->release_rows();

	// A row is known by its latest version. Looking for the old one first spares a row that was
	// updated many times from having its chain of versions walked as many times.
	const bool is_update = ItemPointerIsValid(&write.old_version);
	RowIndex row = is_update ? row_with(write.trigger, write.old_version) : no_pending_row;
	ItemPointerData latest = write.new_version;

	if (row == no_pending_row && table->fetch_latest(latest) == nullptr)
		return table->release_rows();

	// No other write can lead to a row that was inserted and left alone, so it needs no entry.
	if (!is_update && ItemPointerEquals(&latest, const_cast<ItemPointer>(&write.new_version)))
		row = append_row(table, latest, true);
	else
	{
		if (row == no_pending_row)
		{
			RowIndex &known = row_with(write.trigger, latest);

			if (known == no_pending_row)
				known = append_row(table, latest, !is_update);
			row = known;
		}
		row_with(write.trigger, write.new_version) = row;
	}

	rows_[row].last_write = index;
	if (is_update && table->read_number(write.old_version, rows_[row].old_number))
		rows_[row].had_number = !table->asks_for_new_number(write);
	table->release_rows();
}

// A row with two numbers has a new version when its second stamp comes, and yet is still checked.
void
NumberingPass::note_checked_stamp(Oid relation, ItemPointerData version)
{
	if (tables_.size() == 1 || !ItemPointerIsValid(&version))
		return;
	if (checked_stamps_ == nullptr)
		checked_stamps_ = create_hash_table<VersionKey, VersionKey>("gapless stamps", memory_);

	const VersionKey key = key_of(relation, version);

	hash_search(checked_stamps_, &key, HASH_ENTER, nullptr);
}

bool
NumberingPass::is_checked_stamp(Oid relation, ItemPointerData version)
{
	const VersionKey key = key_of(relation, version);

	return checked_stamps_ != nullptr &&
		   hash_search(checked_stamps_, &key, HASH_FIND, nullptr) != nullptr;
}

// Each row is looked at afresh, as the triggers of an earlier stamp may have changed it. One that
// had a number gets it back whether or not it still meets WHEN: the series would lack it otherwise.
template <typename Work>
void
NumberingPass::for_each_unnumbered(Work work)
{
	MemoryContext caller = MemoryContextSwitchTo(row_memory_);
	ErrorContextCallback context = {error_context_stack, GaplessTable::describe, nullptr};
	GaplessTable *previous_table = nullptr;

	for (PendingRow &row : rows_)
	{
		assert(row.table != nullptr);

		// A row with two numbers is written twice, and the second write must see the first.
		if (row.table != previous_table)
			CommandCounterIncrement();

		// A table's next row is mostly on the same page, which is cheaper to pin if it is pinned.
		if (row.table != previous_table && previous_table != nullptr)
			previous_table->release_rows();
		context.arg = previous_table = row.table;
		error_context_stack = &context;
		CHECK_FOR_INTERRUPTS();

		ItemPointerData known_version = row.version;
		TupleTableSlot *values = row.table->fetch_latest(row.version);
		const GaplessWrite last_write = taken_write(row.last_write);

		if (!ItemPointerEquals(&known_version, &row.version))
			row.is_checked = is_checked_stamp(last_write.relation, row.version);
		if (values != nullptr && row.table->lacks_number() &&
			(row.had_number || row.table->meets_condition(last_write)))
		{
			if (!row.had_number)
				row.table->declaration().select_row(values, last_write.writer->zone);
			work(row, last_write);
		}
		MemoryContextReset(row_memory_);
	}
	if (previous_table != nullptr)
		previous_table->release_rows();
	error_context_stack = context.previous;
	MemoryContextSwitchTo(caller);
}

// The rows that go by day trade places among themselves, and the others stay where they are.
void
NumberingPass::sort_by_day()
{
	Array<RowIndex> places;
	Array<PendingRow> sorted;

	for (RowIndex index = 0; index < rows_.size(); index++)
		if (rows_[index].goes_by_day)
			places.append(index, memory_);

	const auto earlier = [&](RowIndex one, RowIndex other)
	{ return std::pair(rows_[one].day, one) < std::pair(rows_[other].day, other); };

	if (std::is_sorted(places.begin(), places.end(), earlier))
		return;
	std::sort(places.begin(), places.end(), earlier);
	for (const RowIndex place : places)
		sorted.append(rows_[place], memory_);

	const PendingRow *next = sorted.begin();

	for (PendingRow &row : rows_)
		if (row.goes_by_day)
			row = *next++;
}

template <typename Work>
void
NumberingPass::for_each_arrived_counter(Work work)
{
	for (const TableEntry &entry : tables_)
		if (GaplessTable *table = entry.table)
			table->arrived().for_each([&](std::string_view name, const Held &numbers)
									  { work(*table, name, numbers); });
}

void
NumberingPass::number_row(PendingRow &row, const GaplessWrite &last_write)
{
	Declaration &declaration = row.table->declaration();
	GaplessCounter *counter = nullptr;
	Drawn drawn{};

	// The triggers of an earlier stamp have made it meet its condition.
	if (!row.is_prepared)
		row.table->prepare_stamp(last_write, row.is_new, committing_);
	if (!row.had_number)
	{
		counter = &gapless_counter(declaration.counter_name());

		GaplessPosition &position = hold_position(*counter);

		drawn = row.table->draw(last_write, position, held_);
		if (declaration.date_column())
			note_day(position, declaration);
	}
	note_checked_stamp(last_write.relation,
					   row.table->stamp(last_write, drawn, row.old_number, row.is_checked));
	if (counter != nullptr && drawn.seal != nullptr)
		set_last_seal(*counter, drawn.seal);
}

int64
NumberingPass::number()
{
	if (tables_.empty())
		return 0;

	CounterRows counter_rows;
	Array<GaplessCounter *> counters;
	int64 filled = 0;

	for_each_unnumbered(
		[&](PendingRow &row, const GaplessWrite &last_write)
		{
			Declaration &declaration = row.table->declaration();

			if (!row.had_number)
			{
				GaplessCounter *counter = &gapless_counter(declaration.counter_name());

				if (counters.empty() || counters.back() != counter)
					counters.append(counter, memory_);
				row.day = declaration.day();
				row.goes_by_day = declaration.options().in_date_order;
			}
			if (row.goes_by_day)
				counter_rows.require_dates();
			row.table->prepare_stamp(last_write, row.is_new, committing_);
			row.is_prepared = true;
		});
	for (const TableEntry &entry : tables_)
		if (entry.table != nullptr)
			entry.table->check_none_was_lost();
	sort_by_day();

	for_each_arrived_counter([&](GaplessTable &, std::string_view name, const Held &)
							 { counters.append(&gapless_counter(name), memory_); });

	hold_in_order(counters, counter_rows);

	for_each_arrived_counter(
		[&](GaplessTable &table, std::string_view name, const Held &numbers)
		{
			GaplessPosition &position = hold_position(gapless_counter(name));

			if (position.is_blank())
				rebuild(position, name, SeriesKey(table.declaration().options()), held_);
			position.cover(numbers.lowest, numbers.highest, numbers.latest_day);
		});
	for_each_unnumbered(
		[&](PendingRow &row, const GaplessWrite &last_write)
		{
			number_row(row, last_write);
			filled++;
		});

	save_after_pass(counter_rows);
	counter_rows.close();
	return filled;
}

void
NumberingPass::close_tables(PassResult &result)
{
	for (const TableEntry &entry : tables_)
	{
		if (entry.table == nullptr)
			continue;
		if (const char *name = entry.table->name_if_may_jam())
			result.table_that_may_jam = MemoryContextStrdup(CurTransactionContext, name);
		entry.table->close();
	}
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

	NumberingPass pass(committing);
	PassResult result{};
	WriteIndex first = 0;
	WriteIndex end = 0;

	take_queued_writes(first, end);
	for (WriteIndex index = first; index < end; index++)
	{
		const GaplessWrite write = taken_write(index);

		CHECK_FOR_INTERRUPTS();
		pass.add(index, write);
		note_path(write.writer->identity, result);
	}
	result.filled = pass.number();
	pass.close_tables(result);

	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return result;
}

} // namespace serialgrain
