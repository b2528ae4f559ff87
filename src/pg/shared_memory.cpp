#include "pg/shared_memory.h"

#include "pg/settings.h"
#include "pg/worker/launcher.h"

extern "C"
{
#include "common/hashfn.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace serialgrain
{

ActorTable actor_table;

namespace
{

shmem_request_hook_type previous_request_hook = nullptr;
shmem_startup_hook_type previous_startup_hook = nullptr;
bool attached = false;

static_assert(PG_CACHE_LINE_SIZE % ActorTable::alignment == 0);

Dimensions
dimensions()
{
	return {static_cast<uint32>(settings::max_actors), static_cast<uint32>(settings::max_workers),
			static_cast<uint32>(MaxBackends), Stride{settings::node_count, settings::node_id}};
}

void
request_shared_memory()
{
	if (previous_request_hook != nullptr)
		previous_request_hook();
	RequestAddinShmemSpace(ActorTable::bytes_needed(dimensions()));
	launcher_request_memory();
}

// Runs again after a crash, on fresh memory: every lease is forgotten, and the rows prevail.
void
attach_shared_memory()
{
	bool found = false;

	if (previous_startup_hook != nullptr)
		previous_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	void *memory =
		ShmemInitStruct("serialgrain actors", ActorTable::bytes_needed(dimensions()), &found);
	actor_table = ActorTable(memory, dimensions());
	if (!found)
		actor_table.initialize();
	launcher_attach_memory();
	LWLockRelease(AddinShmemInitLock);
	attached = true;
}

} // namespace

void
install_shared_memory_hooks()
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_shared_memory;
}

void
require_preloaded()
{
	if (!attached)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("serialgrain is not preloaded"),
				errhint("Add serialgrain to shared_preload_libraries and restart the server."));
}

Key
actor_key(StoreId store, std::string_view name)
{
	const uint64 hash = hash_bytes_extended(reinterpret_cast<const unsigned char *>(name.data()),
											static_cast<int>(name.size()), store);

	return {store, name, static_cast<uint32>(hash)};
}

} // namespace serialgrain
