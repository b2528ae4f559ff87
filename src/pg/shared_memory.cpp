#include <memory>

#include "pg/shared_memory.h"

#include "pg/settings.h"

extern "C"
{
#include "common/hashfn.h"
#include "storage/shmem.h"
}

namespace serialgrain
{

ActorTable actor_table;

namespace
{

bool attached = false;

Dimensions
dimensions()
{
	return {static_cast<uint32>(settings::max_actors), static_cast<uint32>(settings::max_workers),
			static_cast<uint32>(MaxBackends), Stride{settings::node_count, settings::node_id}};
}

// The server aligns shared memory to its own idea of a cache line, which may be less than we need.
Size
bytes_needed()
{
	return ActorTable::bytes_needed(dimensions()) + ActorTable::alignment;
}

} // namespace

void
request_actor_memory()
{
	RequestAddinShmemSpace(bytes_needed());
}

// Runs again after a crash, on fresh memory: every lease is forgotten, and only the rows count.
void
attach_actor_memory()
{
	bool found = false;
	Size room = bytes_needed();
	void *memory = ShmemInitStruct("serialgrain actors", room, &found);

	std::align(ActorTable::alignment, room - ActorTable::alignment, memory, room);
	actor_table = ActorTable(memory, dimensions());
	if (!found)
		actor_table.initialize();
	attached = true;
}

bool
is_preloaded()
{
	return attached;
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
