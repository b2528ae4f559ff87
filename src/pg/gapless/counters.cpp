#include <algorithm>
#include <utility>

#include "pg/gapless/counters.h"

#include "pg/arguments.h"
#include "pg/hash_table.h"
#include "pg/settings.h"
#include "pg/shared_memory.h"
#include "pg/topology.h"

extern "C"
{
#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

using NameKey = char[max_name_bytes + 1];

// What a rollback to a savepoint puts back. The server does the same for the row and its lock.
struct State
{
	bool held; // `position` is the truth, and `row` may lag behind it
	LockedRow row;
	GaplessPosition position;
	SubTransactionId changed_in;
	char *own_seal; // a copy that no earlier state points to, and that can therefore be freed
};

} // namespace

struct GaplessCounter
{
	NameKey name;
	std::size_t name_length;
	bool listed; // for saving
	GaplessCounter *next_listed;
	State state;
};

namespace
{

struct Undo
{
	GaplessCounter *counter;
	SubTransactionId changed_in;
	State before;
};

// All of this is in TopTransactionContext.
struct Counters
{
	HTAB *by_name = nullptr;
	GaplessCounter *last_used = nullptr;
	GaplessCounter *first_listed = nullptr; // every held counter, and any that a rollback let go
	Array<Undo> undo_log;
	int64 passes = 0;
} counters;

// This allocates nothing, since a rollback calls it.
void
list_for_saving(GaplessCounter &counter)
{
	if (!counter.listed)
		counter.next_listed = std::exchange(counters.first_listed, &counter);
	counter.listed = true;
}

// Call this before any change to a counter's state.
State &
state_to_change(GaplessCounter &counter)
{
	const SubTransactionId current = GetCurrentSubTransactionId();

	if (unlikely(counter.state.changed_in != current))
	{
		if (current != TopSubTransactionId)
			counters.undo_log.append({&counter, current, counter.state}, TopTransactionContext);
		counter.state.changed_in = current;
		counter.state.own_seal = nullptr;
	}
	return counter.state;
}

void
hold(GaplessCounter &counter, CounterRows &rows)
{
	CHECK_FOR_INTERRUPTS();

	State &state = state_to_change(counter);

	list_for_saving(counter);
	state.row = rows.lock(counter.name);
	if (std::string_view &seal = state.row.position.last_seal; !seal.empty())
		seal = MemoryContextStrdup(TopTransactionContext, seal.data());
	state.position = state.row.position;
	state.held = true;
}

// A caller may have no snapshot, as at commit, and may be called for each of a million rows.
template <typename Work>
void
with_rows(Work work)
{
	MemoryContext memory =
		AllocSetContextCreate(CurTransactionContext, "gapless counters", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	// A row that the current command has written could not be locked.
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	CounterRows rows;

	work(rows);
	rows.close();
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

} // namespace

void
require_gapless_server()
{
	require_preloaded();
	if (settings::node_count > 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("gapless numbers need a single writable server"),
				errdetail("serialgrain.node_count is %d.", settings::node_count),
				errhint("Use serial_next_text(), or keep this table on a server whose "
						"serialgrain.node_count is 1."));
	if (has_several_citus_nodes())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("gapless numbers need a single writable server"),
				errdetail("This database is part of a Citus cluster of several nodes."),
				errhint("Keep this table in a database that is not distributed."));
}

GaplessCounter &
gapless_counter(std::string_view name)
{
	GaplessCounter *counter = counters.last_used;

	assert(!name.empty() && name.size() <= max_name_bytes);
	if (likely(counter != nullptr && name == std::string_view(counter->name, counter->name_length)))
		return *counter;

	if (counters.by_name == nullptr)
		counters.by_name = create_hash_table<NameKey, GaplessCounter>(
			"gapless counters", TopTransactionContext, HASH_STRINGS);

	NameKey key;
	bool found = false;

	key[name.copy(key, max_name_bytes)] = '\0';
	counter = static_cast<GaplessCounter *>(hash_search(counters.by_name, key, HASH_ENTER, &found));
	if (!found)
	{
		counter->name_length = name.size();
		counter->listed = false;
		counter->state = {};
	}
	counters.last_used = counter;
	return *counter;
}

GaplessCounter &
counter_to_change(const char *function, std::string_view name)
{
	require_gapless_server();
	check_name(name);
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	return gapless_counter(name);
}

void
hold_in_order(Array<GaplessCounter *> &wanted, CounterRows &rows)
{
	std::sort(wanted.begin(), wanted.end(),
			  [](const GaplessCounter *one, const GaplessCounter *other)
			  { return strcmp(one->name, other->name) < 0; });
	for (GaplessCounter *counter : wanted)
		if (!counter->state.held)
			hold(*counter, rows);
}

GaplessPosition &
hold_position(GaplessCounter &counter)
{
	if (unlikely(!counter.state.held))
		with_rows([&](CounterRows &rows) { hold(counter, rows); });
	return state_to_change(counter).position;
}

void
set_last_seal(GaplessCounter &counter, std::string_view seal)
{
	GaplessPosition &position = hold_position(counter);
	auto *copy = static_cast<char *>(MemoryContextAlloc(TopTransactionContext, seal.size()));

	position.last_seal = {copy, seal.copy(copy, seal.size())};
	if (char *earlier = std::exchange(counter.state.own_seal, copy))
		pfree(earlier);
}

Array<UnsavedCounter>
unsaved_gapless_counters()
{
	Array<UnsavedCounter> unsaved;

	for (const auto *each = counters.first_listed; each != nullptr; each = each->next_listed)
		if (each->state.held)
			unsaved.append({each->name, each->state.position}, CurrentMemoryContext);
	return unsaved;
}

// Afterwards no counter counts as held, so that the next use reads whatever SQL has done to its
// row.
void
save_gapless_counters(CounterRows &rows)
{
	while (GaplessCounter *counter = counters.first_listed)
	{
		CHECK_FOR_INTERRUPTS();

		State &state = state_to_change(*counter);

		if (state.held && !(state.position == state.row.position))
			rows.write(counter->name, state.row, state.position);
		state.held = counter->listed = false;
		counters.first_listed = counter->next_listed;
	}
	CommandCounterIncrement();
}

// Each write leaves a version of the row that cannot be removed while the transaction runs, and the
// primary key's check visits them all. Writing after every pass would take quadratic time.
void
save_after_pass(CounterRows &rows)
{
	if (++counters.passes <= max_saving_passes)
		save_gapless_counters(rows);
	else
		CommandCounterIncrement();
}

void
save_gapless_counters()
{
	// After a rollback to a savepoint there may be nothing to write, and then no need for the
	// table.
	while (counters.first_listed != nullptr && !counters.first_listed->state.held)
		std::exchange(counters.first_listed, counters.first_listed->next_listed)->listed = false;

	// The draws went with the extension if this transaction has dropped that.
	if (counters.first_listed != nullptr && OidIsValid(find_table(Table::gapless_counters)))
		with_rows([](CounterRows &rows) { save_gapless_counters(rows); });
}

void
roll_back_gapless_counters(SubTransactionId aborted)
{
	while (!counters.undo_log.empty() && counters.undo_log.back().changed_in >= aborted)
	{
		const Undo &undo = counters.undo_log.back();

		undo.counter->state = undo.before;
		list_for_saving(*undo.counter);
		counters.undo_log.remove_last();
	}
}

void
forget_gapless_counters()
{
	counters = {};
}

} // namespace serialgrain
