#include <algorithm>

#include "pg/rename/held_counters.h"

#include "core/template/names.h"

#include "pg/arguments.h"
#include "pg/counter/direct.h"
#include "pg/counter/new_counter.h"
#include "pg/rename/affected_rows.h"
#include "pg/series/defaults.h"
#include "pg/series/rights.h"
#include "pg/tables/leases.h"
#include "pg/tables/row_lock.h"
#include "pg/tables/skips.h"
#include "pg/tables/store.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{
namespace
{

List *
add_if_affected(List *names, std::string_view name, const Renaming &renaming)
{
	return renaming.applies_to(name) ? lappend(names, pnstrdup(name.data(), name.size())) : names;
}

List *
sorted_without_repeats(List *names)
{
	List *distinct = NIL;

	list_sort(names, [](const ListCell *left, const ListCell *right)
			  { return strcmp(name_in(*left), name_in(*right)); });
	for (int index = 0; index < list_length(names); index++)
		if (distinct == NIL ||
			strcmp(name_in(*list_last_cell(distinct)), name_in(*list_nth_cell(names, index))) != 0)
			distinct = lappend(distinct, list_nth(names, index));
	return distinct;
}

TransactionId
writer_of(TupleTableSlot *row)
{
	return HeapTupleHeaderGetRawXmin(ExecFetchSlotHeapTuple(row, false, nullptr)->t_data);
}

Number
highest_in_rows(std::string_view name, HeldNumbers &rows)
{
	if (!has_series(name))
		return highest_value_by_default(name, {});

	const std::optional<Held> found = rows.find(name, SeriesKey(series_in(name)));

	return found ? found->highest : 0;
}

[[noreturn]] void
report_taken(Table kind, const char *name)
{
	ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			kind == Table::counters ? errmsg("counter \"%s\" already exists", name)
									: errmsg("gapless counter \"%s\" already exists", name),
			errhint("Choose another name, or delete that counter if its numbers are not in use."));
}

} // namespace

void
HeldCounters::open(Table kind)
{
	const Oid relation = require_table(kind);

	// On the store, this lock is also what tells the commit that it has been edited.
	LockRelationOid(relation, RowExclusiveLock);
	kind_ = kind;
	table_.open(kind, relation);
	source_.row = table_slot_create(table_.relation(), nullptr);
	target_.row = table_slot_create(table_.relation(), nullptr);
}

void
HeldCounters::close()
{
	ExecDropSingleTupleTableSlot(source_.row);
	ExecDropSingleTupleTableSlot(target_.row);
	table_.close();
}

List *
HeldCounters::candidates(const Renaming &renaming) const
{
	if (renaming.is_by_name())
		return add_if_affected(NIL, renaming.from, renaming);

	// Every version counts. That finds a first row that its writer has yet to commit, and cannot
	// miss a row that an update moves to a place that the scan has passed.
	List *names = NIL;
	AffectedRows rows(table_, renaming, SnapshotAny);

	while (rows.next(source_.row))
		names = lappend(names, TextDatumGetCString(table_.get(source_.row, Column::name).value));
	rows.close();

	if (kind_ == Table::counters)
	{
		const List *unstored =
			renaming.is_by_first_scope() ? direct_names(renaming.from) : direct_names();

		for (int index = 0; index < list_length(unstored); index++)
			names = add_if_affected(names, name_in(*list_nth_cell(unstored, index)), renaming);
	}
	return sorted_without_repeats(names);
}

bool
HeldCounters::hold(const char *name)
{
	if (kind_ == Table::counters)
	{
		direct_void_stranded(name);
		cover_restored_rows("serialgrain.rename()", name);
	}
	hold(name, source_);
	return source_.exists;
}

void
HeldCounters::require_unused(const char *name)
{
	hold(name, target_);
	if (target_.exists)
		report_taken(kind_, name);
}

// Rows that were given their new scope first have made the counter start again from them. Only a
// gapless counter shows that, and an ordinary one loses nothing by skipping ahead.
void
HeldCounters::require_room(const char *name, const Renaming &renaming)
{
	hold(name, target_);
	if (target_.exists &&
		(renaming.series.empty() || renaming.from == renaming.to ||
		 (kind_ == Table::gapless_counters && table_.get(target_.row, Column::rebuilt_at).isnull)))
		report_taken(kind_, name);
}

// Makes the row that is being built cover the target's numbers too.
void
HeldCounters::absorb_target()
{
	const auto take_if = [this](Column column, auto is_better)
	{
		const NullableDatum ours = table_.get(source_.row, column);
		const NullableDatum theirs = table_.get(target_.row, column);

		if (!ours.isnull && !theirs.isnull && is_better(theirs.value, ours.value))
			table_.set(column, theirs);
	};

	take_if(Column::last,
			[](Datum one, Datum other) { return DatumGetInt64(one) > DatumGetInt64(other); });
	take_if(Column::first,
			[](Datum one, Datum other) { return DatumGetInt64(one) < DatumGetInt64(other); });
	take_if(Column::last_date,
			[](Datum one, Datum other) { return DatumGetInt32(one) > DatumGetInt32(other); });
	table_.set(Column::last_seal, {0, true});
}

void
HeldCounters::rename_held(const char *name, const Renaming &renaming, HeldNumbers &rows)
{
	const char *new_name = renaming.new_name(name);

	assert(source_.exists);

	// A counter that was forgotten in direct mode keeps its row until the commit.
	require_room(new_name, renaming);
	erase(new_name, target_);

	// The new name may have rows that no counter covers. A gapless counter finds those as it draws.
	if (kind_ == Table::counters)
		target_.position = std::max(target_.position, highest_in_rows(new_name, rows));

	// Recorded under the old name, since the rows of skips are renamed after the counters.
	if (!source_.skip.empty())
		record_skip(name, source_.skip);
	if (!target_.skip.empty())
		record_skip(name, target_.skip);
	insert_as(new_name);
	erase(name, source_);
}

void
HeldCounters::delete_held(const char *name)
{
	assert(source_.exists);
	erase(name, source_);
}

void
HeldCounters::hold(const char *name, Held &counter)
{
	counter = {counter.row, lock_row_surely(table_, name, counter.row), 0, {}};
	if (kind_ == Table::counters)
		find_position(name, counter);
}

// The row of a busy counter has the end of its lease. Only its actor knows how far it has come,
// or in direct mode this transaction.
void
HeldCounters::find_position(const char *name, Held &counter)
{
	const Oid store = RelationGetRelid(table_.relation());

	if (counter.exists)
	{
		const Takeover takeover = take_over_lease(store, name, row_in(table_, counter.row));

		counter.position = takeover.position;
		counter.skip = takeover.skip;
	}
	if (is_direct(store, name))
	{
		const Counter own = direct_counter(store, name);

		counter.exists = own.exists;
		counter.position = own.position;
	}
}

void
HeldCounters::erase(const char *name, const Held &counter)
{
	if (!TTS_EMPTY(counter.row) && !table_.erase(counter.row->tts_tid))
		elog(ERROR, "the row of counter \"%s\" changed under its lock", name);
	CommandCounterIncrement();
	if (kind_ == Table::counters)
		direct_restart(RelationGetRelid(table_.relation()), name);
}

// Somebody may draw from that name for the first time just now. Then one of the two rows wins.
void
HeldCounters::insert_as(const char *name)
{
	do
	{
		table_.begin_row(TTS_EMPTY(source_.row) ? nullptr : source_.row);
		table_.set(Column::name, CStringGetTextDatum(name));
		if (kind_ == Table::counters)
		{
			table_.set(Column::reserved,
					   Int64GetDatum(std::max(source_.position, target_.position)));
			set_lease(table_, not_leased);
			table_.set(Column::used_at, TimestampTzGetDatum(GetCurrentTimestamp()));
		}
		else if (target_.exists)
			absorb_target();
		table_.insert_unless_taken();
		CommandCounterIncrement();
	} while (!lock_row_surely(table_, name, target_.row));

	if (!TransactionIdIsCurrentTransactionId(writer_of(target_.row)))
		report_taken(kind_, name);
}

} // namespace serialgrain
