// The shared memory in which backends and workers meet.
#pragma once

#include "core/counter/actor_table.h"

#include "pg/server.h"

namespace serialgrain
{

extern ActorTable actor_table;

void request_actor_memory();
void attach_actor_memory();
bool is_preloaded();
void require_preloaded();

Key actor_key(StoreId store, std::string_view name);

inline StoreId
store_id(Oid database, Oid table)
{
	return StoreId{database} << 32U | table;
}

inline Oid
database_of(StoreId store)
{
	return static_cast<Oid>(store >> 32U);
}

inline Oid
table_of(StoreId store)
{
	return static_cast<Oid>(store);
}

} // namespace serialgrain
