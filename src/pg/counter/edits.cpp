#include "pg/shared_memory.h"

#include "pg/counter/edits.h"
#include "pg/settings.h"
#include "pg/tables/guard.h"
#include "pg/worker/launcher.h"

extern "C"
{
#include "access/xact.h"
}

namespace serialgrain
{

void
outdate_leases(Oid table)
{
	for (int slot = 0; slot < settings::max_workers; slot++)
		if (launcher_store_at(slot) == store_id(MyDatabaseId, table))
			actor_table.slot(slot).edit_count++;
}

// This runs at every commit on the server, so it looks for the store among the worker slots and
// not in the catalogs. A worker that starts later has no leases yet, and finds the rows locked.
void
announce_edits()
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	if (guards_skipped_all_writes())
		return;

	for (int slot = 0; slot < settings::max_workers; slot++)
	{
		const StoreId store = launcher_store_at(slot);

		if (store != no_store && database_of(store) == MyDatabaseId && has_edited(table_of(store)))
			outdate_leases(table_of(store));
	}
}

} // namespace serialgrain
