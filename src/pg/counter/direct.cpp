#include <algorithm>

#include "core/template/names.h"

#include "pg/shared_memory.h"

#include "pg/arguments.h"
#include "pg/counter/direct.h"
#include "pg/counter/edits.h"
#include "pg/hash_table.h"
#include "pg/tables/guard.h"
#include "pg/tables/leases.h"
#include "pg/tables/skips.h"
#include "pg/tables/store.h"

extern "C"
{
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{

namespace
{

struct PositionKey
{
	Oid table;
	int truncate_count; // after a TRUNCATE, names start again; after its rollback, they go on
	std::string_view name;
};

struct Position
{
	PositionKey key;
	bool loaded; // if not, the row has yet to be read
	Counter counter;
	Row row;           // as last seen
	Takeover takeover; // of that row
	bool was_created;  // by direct_create()
	bool changed;      // by a command
	TransactionId read_rows_in;
	CommandId checked_in;
	SubTransactionId checked_under;
	SubTransactionId found_written_under; // and so the row is ours for as long as that is current

	// What direct_restart() replaced, and the subtransaction whose rollback brings it back.
	Position *replaced;
	TransactionId replaced_in;
};

static_assert(need_no_destructor<Position>);

// The names in `positions` whose first scope has one hash. Each rename adds positions, so a run of
// renames would take quadratic time if each had to look through them all.
struct ScopeNames
{
	uint32 hash;
	List *names;
};

// All of this lasts one transaction.
HTAB *positions = nullptr;
HTAB *names_by_scope = nullptr;
Oid held_table = InvalidOid;

uint32
hash_text(std::string_view text)
{
	return actor_key(no_store, text).hash;
}

uint32
hash_key(const void *key, Size /* size */)
{
	return hash_text(static_cast<const PositionKey *>(key)->name);
}

int
compare_keys(const void *left, const void *right, Size /* size */)
{
	const auto &one = *static_cast<const PositionKey *>(left);
	const auto &other = *static_cast<const PositionKey *>(right);

	return one.table == other.table && one.truncate_count == other.truncate_count &&
				   one.name == other.name
			   ? 0
			   : 1;
}

// Single-user mode counts as well, because it has no workers.
bool
keeps_worker_out(Oid table)
{
	return CheckRelationOidLockedByMe(table, ShareLock, true) || !IsUnderPostmaster;
}

// Keeps the worker out until the transaction ends. The lock that put us in direct mode may go with
// a rollback to a savepoint, and the worker would then issue our numbers again.
void
hold_table(Oid table)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = TopTransactionResourceOwner;
	LockRelationOid(table, ShareRowExclusiveLock);
	CurrentResourceOwner = owner;

	outdate_leases(table);
	held_table = table;
}

Position &
undo_aborted_restarts(Position &position)
{
	while (position.replaced != nullptr &&
		   !TransactionIdIsCurrentTransactionId(position.replaced_in))
		position = *position.replaced;
	return position;
}

// The name must last as long as the transaction.
void
list_under_scope(char *name)
{
	std::string_view scope;

	if (!scope_of(name, scope))
		return;
	if (names_by_scope == nullptr)
		names_by_scope =
			create_hash_table<uint32, ScopeNames>("serialgrain scopes", TopTransactionContext);

	const uint32 hash = hash_text(scope);
	bool found = false;
	auto *entry = static_cast<ScopeNames *>(hash_search(names_by_scope, &hash, HASH_ENTER, &found));

	if (!found)
		entry->names = NIL;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	entry->names = lappend(entry->names, name);
	MemoryContextSwitchTo(caller);
}

Position *
known_position(Oid table, std::string_view name)
{
	const PositionKey key{table, truncate_count(), name};

	return positions != nullptr
			   ? static_cast<Position *>(hash_search(positions, &key, HASH_FIND, nullptr))
			   : nullptr;
}

Position &
find_position(Oid table, std::string_view name)
{
	if (positions == nullptr)
	{
		HASHCTL control{};

		control.keysize = sizeof(PositionKey);
		control.entrysize = sizeof(Position);
		control.hash = hash_key;
		control.match = compare_keys;
		control.hcxt = TopTransactionContext;
		positions = hash_create("serialgrain positions", 64, &control,
								HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	}

	Position *position = known_position(table, name);

	if (position != nullptr)
		return undo_aborted_restarts(*position);

	PositionKey key{table, truncate_count(), name};
	char *copy =
		static_cast<char *>(MemoryContextAllocZero(TopTransactionContext, name.size() + 1));

	key.name = {copy, name.copy(copy, name.size())};
	list_under_scope(copy);
	position = static_cast<Position *>(hash_search(positions, &key, HASH_ENTER, nullptr));
	*position = {};
	position->key = key;
	return *position;
}

// If an actor has a lease on the row, go on from its last number, not from `reserved`, so that
// the rest of the lease is not skipped.
void
load(Position &position, const Row &row)
{
	// First, because this may raise an error that a savepoint survives.
	position.takeover = take_over_lease(position.key.table, position.key.name, row);
	position.row = row;
	position.counter = {row.exists(), position.takeover.position};
	position.loaded = true;
}

// This transaction's own SQL may have changed the row. It could not see our draws, so it may raise
// the position but not lower it.
void
follow_row(Position &position, const Row &row)
{
	if (row == position.row)
		return;

	// A new counter goes with its row, whether that was deleted or taken by a savepoint. The
	// savepoint may have brought back rows that the counter never read.
	if (position.was_created && !row.exists())
		direct_restart(position.key.table, position.key.name);

	// A rollback to a savepoint may have brought back a row on which an actor has a lease.
	if (!position.changed)
		return load(position, row);
	position.row = row;
	position.takeover = {};
	if (row.exists())
		position.counter = {true, std::max(position.counter.position, row.reserved)};
}

Position &
current_position(Oid table, std::string_view name)
{
	if (held_table != table && keeps_worker_out(table))
		hold_table(table);

	Position &position = find_position(table, name);

	if (!position.loaded)
		load(position, read_row(table, name));
	else if (position.checked_in != GetCurrentCommandId(false) ||
			 position.checked_under != GetCurrentSubTransactionId())
		follow_row(position, read_row(table, name));
	position.checked_in = GetCurrentCommandId(false);
	position.checked_under = GetCurrentSubTransactionId();
	return position;
}

bool
is_outdated(const Position &position)
{
	return position.counter.exists && TransactionIdIsValid(position.read_rows_in) &&
		   !TransactionIdIsCurrentTransactionId(position.read_rows_in);
}

void
store_position(Store &store, Position &position)
{
	const Row row = store.read(position.key.name);

	follow_row(position, row);

	const Write removal = row.exists() ? Write::erase : Write::nothing;
	const Skip skip = position.takeover.from_actor ? position.takeover.skip : row.lease();

	// If the table of skips is locked, the row goes on showing the lease, for its next user.
	const Number leased_from =
		try_record_skip(position.key.name, skip) ? not_leased : row.leased_from;

	if (!store.write(position.counter.exists ? Write::put : removal, position.counter.position,
					 leased_from, GetCurrentTimestamp()))
		elog(ERROR, "a row of serialgrain.counters changed under its lock");
}

} // namespace

bool
is_direct(Oid table, std::string_view name)
{
	if (keeps_worker_out(table))
		return true;
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) || !has_edited(table))
		return false;

	Position *known = known_position(table, name);

	if (known != nullptr && known->found_written_under == GetCurrentSubTransactionId())
		return true;

	Store store;

	store.open(table, SnapshotAny);

	const bool wrote = store.wrote(name);

	store.close();
	if (wrote && known != nullptr)
		known->found_written_under = GetCurrentSubTransactionId();
	return wrote;
}

bool
direct_create(Oid table, std::string_view name)
{
	OwnTable store;

	// This lock is also what tells the commit that the store has been edited.
	LockRelationOid(table, RowExclusiveLock);
	PushActiveSnapshot(GetTransactionSnapshot());
	store.open(Table::counters, table);
	store.begin_row();
	store.set(Column::name, text_datum(name));
	store.set(Column::reserved, Int64GetDatum(0));
	store.set(Column::used_at, TimestampTzGetDatum(GetCurrentTimestamp()));
	store.insert_unless_taken();
	store.close();
	PopActiveSnapshot();
	if (!is_direct(table, name))
		return false;
	find_position(table, name).was_created = true;
	return true;
}

void
direct_note_reading(Oid table, std::string_view name)
{
	find_position(table, name).read_rows_in = GetCurrentTransactionId();
}

bool
direct_must_read_again(std::string_view name)
{
	const Oid table = positions != nullptr ? find_table(Table::counters) : InvalidOid;
	Position *known = known_position(table, name);

	return known != nullptr && is_outdated(undo_aborted_restarts(*known)) && is_direct(table, name);
}

Number
direct_stranded_position(std::string_view name)
{
	const Oid table = positions != nullptr ? find_table(Table::counters) : InvalidOid;
	Position *known = known_position(table, name);

	return known != nullptr && undo_aborted_restarts(*known).was_created && !is_direct(table, name)
			   ? known->counter.position
			   : 0;
}

void
direct_void_stranded(std::string_view name)
{
	if (direct_stranded_position(name) > 0)
		direct_restart(find_table(Table::counters), name);
}

Counter
direct_counter(Oid table, std::string_view name)
{
	return current_position(table, name).counter;
}

Reply
direct_run(Oid table, std::string_view name, const Command &command)
{
	Position &position = current_position(table, name);

	if (command.verb != Verb::draw && command.verb != Verb::advance)
		position.read_rows_in = InvalidTransactionId;
	if (is_outdated(position))
		return {Outcome::unknown};

	const Reply reply = apply(command, actor_table.stride(), position.counter);

	position.changed |= reply.outcome == Outcome::done;
	return reply;
}

const List *
direct_names(std::string_view scope)
{
	if (names_by_scope == nullptr)
		return NIL;

	const uint32 hash = hash_text(scope);
	const auto *entry =
		static_cast<ScopeNames *>(hash_search(names_by_scope, &hash, HASH_FIND, nullptr));

	return entry != nullptr ? entry->names : NIL;
}

const List *
direct_names()
{
	List *names = NIL;
	HASH_SEQ_STATUS scan;

	if (positions == nullptr)
		return NIL;
	hash_seq_init(&scan, positions);
	while (const auto *position = static_cast<Position *>(hash_seq_search(&scan)))
		names = lappend(names, const_cast<char *>(position->key.name.data()));
	return names;
}

void
direct_restart(Oid table, std::string_view name)
{
	const TransactionId xid = GetCurrentTransactionId();
	Position &position = find_position(table, name);
	auto *replaced =
		static_cast<Position *>(MemoryContextAlloc(TopTransactionContext, sizeof(Position)));

	*replaced = position;
	position = {};
	position.key = replaced->key;
	position.replaced = replaced;
	position.replaced_in = xid;
}

void
direct_store_positions()
{
	const Oid table = positions != nullptr ? find_table(Table::counters) : InvalidOid;

	if (!OidIsValid(table))
		return;

	const int truncates = truncate_count();
	HASH_SEQ_STATUS scan;
	Store store;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	LockRelationOid(table, RowExclusiveLock);
	store.open(table);
	hash_seq_init(&scan, positions);
	while (auto *position = static_cast<Position *>(hash_seq_search(&scan)))
	{
		// A position that started from an edit or a TRUNCATE is void if that was rolled back.
		if (undo_aborted_restarts(*position).changed && position->key.table == table &&
			position->key.truncate_count == truncates && is_direct(table, position->key.name))
			store_position(store, *position);
	}
	store.close();
	PopActiveSnapshot();
}

void
direct_end_transaction()
{
	positions = names_by_scope = nullptr;
	held_table = InvalidOid;
}

} // namespace serialgrain
