// The store: the table serialgrain.counters, as the worker and direct mode use it.
#pragma once

#include <string_view>

#include "core/counter/counter.h"
#include "core/counter/task.h"

#include "pg/tables/tables.h"

extern "C"
{
#include "datatype/timestamp.h"
}

namespace serialgrain
{

// The store, opened for some rows within one transaction. The caller has locked it.
class Store
{
public:
	// Without a snapshot it reads the latest version of each row.
	void open(Oid table, Snapshot snapshot = nullptr);
	void close();

	Row read(std::string_view name);

	// Whether another transaction has locked the row just read, or is still writing it.
	bool locked() const;

	// Whether this transaction has inserted, updated or deleted a row of that name. Needs the
	// snapshot SnapshotAny.
	bool wrote(std::string_view name);

	// Replaces the row just read. Waits for a lock on it, and is false if it has changed.
	bool write(Write write, Number reserved, Number leased_from, TimestampTz used_at);

private:
	void seek(std::string_view name);
	HeapTupleHeader next_version();

	OwnTable table_;
	Relation index_;
	SnapshotData latest_;
	IndexScanDesc scan_;
	Datum name_;
	TupleTableSlot *old_row_;
};

static_assert(need_no_destructor<Store>);

// The counter in a row of the store. Its version means something only if it came from the table.
Row row_in(const OwnTable &store, TupleTableSlot *row);

// In the row that is being built. With `not_leased`, it shows no lease. A publisher's lease is one
// that came by logical replication, and from which this server has issued nothing.
void set_lease(OwnTable &store, Number leased_from, bool by_publisher = false);

// Reads one row, and leaves no lock behind.
Row read_row(Oid table, std::string_view name, Snapshot snapshot = nullptr);

} // namespace serialgrain
