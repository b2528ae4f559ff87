// The server's hash table, for private use.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "utils/hsearch.h"
}

namespace serialgrain
{

// It is freed with `memory`. An entry begins with its key, and never moves.
template <typename Key, typename Entry>
HTAB *
create_hash_table(const char *name, MemoryContext memory, int key_kind = HASH_BLOBS)
{
	HASHCTL options = {};

	options.keysize = sizeof(Key);
	options.entrysize = sizeof(Entry);
	options.hcxt = memory;
	return hash_create(name, 8, &options, HASH_ELEM | HASH_CONTEXT | key_kind);
}

} // namespace serialgrain
