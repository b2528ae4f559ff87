#include <algorithm>

#include "pg/shared_memory.h"

#include "pg/counter/direct.h"
#include "pg/counter/edits.h"
#include "pg/tables/guard.h"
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
	int truncate_count; // a TRUNCATE begins a new one, and its rollback returns to the old
	std::string_view name;
};

struct Position
{
	PositionKey key;
	Counter counter;
	Row row;      // as last seen
	bool changed; // by a command
	CommandId checked_in;
	SubTransactionId checked_under;
};

// All of this lasts one transaction.
HTAB *positions = nullptr;
Oid held_table = InvalidOid;

uint32
hash_key(const void *key, Size /* size */)
{
	return actor_key(no_store, static_cast<const PositionKey *>(key)->name).hash;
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

// In single-user mode there is no worker to keep out.
bool
keeps_worker_out(Oid table)
{
	return CheckRelationOidLockedByMe(table, ShareLock, true) || !IsUnderPostmaster;
}

// Rolling back to a savepoint would release the lock, and let the worker issue our numbers again.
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

// The unused part of a lease is ours to continue, provided that its actor cannot.
Counter
stored_counter(Oid table, std::string_view name, const Row &row)
{
	ActorView actor{};

	if (row.exists() && actor_table.view(actor_key(store_id(MyDatabaseId, table), name), actor) &&
		actor.version == row.version && actor.frozen)
		return {true, actor.last};
	return {row.exists(), row.reserved};
}

Position &
find_position(Oid table, std::string_view name)
{
	if (held_table != table && keeps_worker_out(table))
		hold_table(table);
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

	PositionKey key{table, truncate_count(), name};
	auto *position = static_cast<Position *>(hash_search(positions, &key, HASH_FIND, nullptr));

	if (position != nullptr)
		return *position;

	// All that can fail comes first: a savepoint may survive the error.
	const Row row = read_row(table, name);
	const Counter counter = stored_counter(table, name, row);
	char *copy = static_cast<char *>(MemoryContextAlloc(TopTransactionContext, name.size()));

	key.name = {copy, name.copy(copy, name.size())};
	position = static_cast<Position *>(hash_search(positions, &key, HASH_ENTER, nullptr));
	*position = {
		key, counter, row, false, GetCurrentCommandId(false), GetCurrentSubTransactionId()};
	return *position;
}

// An edit cannot see the positions in memory, so it may raise one but not undo its draws.
void
follow_row(Position &position, const Row &row)
{
	if (row == position.row)
		return;
	position.row = row;
	if (!position.changed)
		position.counter = {row.exists(), row.reserved};
	else if (row.exists())
		position.counter = {true, std::max(position.counter.position, row.reserved)};
}

Position &
current_position(Oid table, std::string_view name)
{
	Position &position = find_position(table, name);

	if (position.checked_in != GetCurrentCommandId(false) ||
		position.checked_under != GetCurrentSubTransactionId())
	{
		follow_row(position, read_row(table, name));
		position.checked_in = GetCurrentCommandId(false);
		position.checked_under = GetCurrentSubTransactionId();
	}
	return position;
}

void
store_position(Store &store, Position &position)
{
	follow_row(position, store.read(position.key.name));

	const Write removal = position.row.exists() ? Write::erase : Write::nothing;

	if (!store.write(position.counter.exists ? Write::put : removal, position.counter.position,
					 GetCurrentTimestamp()))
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

	Store store;

	store.open(table, SnapshotAny);

	const bool wrote = store.wrote(name);

	store.close();
	return wrote;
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
	const Reply reply = apply(command, actor_table.stride(), position.counter);

	position.changed |= reply.outcome == Outcome::done;
	return reply;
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
		// Numbers that came of an edit that was rolled back are void with it.
		if (position->changed && position->key.table == table &&
			position->key.truncate_count == truncates && is_direct(table, position->key.name))
			store_position(store, *position);
	}
	store.close();
	PopActiveSnapshot();
}

void
direct_end_transaction()
{
	positions = nullptr;
	held_table = InvalidOid;
}

} // namespace serialgrain
