// Loads the library, and hooks it into the server.
#include "pg/shared_memory.h"

#include "pg/counter/commit_wait.h"
#include "pg/counter/direct.h"
#include "pg/counter/edits.h"
#include "pg/gapless/new_trigger.h"
#include "pg/settings.h"
#include "pg/worker/launcher.h"
#include "pg/worker/worker.h"

extern "C"
{
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_trigger.h"

	PG_MODULE_MAGIC;

	PGDLLEXPORT void _PG_init(void);
}

using namespace serialgrain;

namespace
{

object_access_hook_type previous_object_access_hook = nullptr;

void
on_transaction_event(XactEvent event, void * /* unused */)
{
	// Its writes to the store are not edits, and it draws nothing.
	if (am_worker)
		return;

	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			direct_store_positions();
			announce_edits();

			// PREPARE always waits for its own, later record.
			if (event == XACT_EVENT_PRE_COMMIT)
				wait_for_leases();
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PREPARE:
			awaited_lsn = InvalidXLogRecPtr;
			direct_end_transaction();
			break;
		case XACT_EVENT_ABORT:
			direct_end_transaction();
			break;
		default:
			break;
	}
}

void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (previous_object_access_hook != nullptr)
		previous_object_access_hook(access, catalog, object, part, argument);

	// DROP DATABASE ... WITH (FORCE) refuses if the caller may not signal every process in it.
	if (access == OAT_DROP && catalog == DatabaseRelationId)
		launcher_dismiss_workers(object);
	if (access == OAT_POST_CREATE && catalog == TriggerRelationId &&
		!static_cast<ObjectAccessPostCreate *>(argument)->is_internal)
		check_new_trigger(object);
}

} // namespace

void
_PG_init(void)
{
	settings::define_for_sessions();
	if (!process_shared_preload_libraries_in_progress)
		return;

	settings::define_for_server();
	install_shared_memory_hooks();
	RegisterXactCallback(on_transaction_event, nullptr);
	previous_object_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	if (!IsBinaryUpgrade)
		register_spare_worker();
}
