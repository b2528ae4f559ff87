// Keeps what a backend has searched the catalog for, until somebody announces a change.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "utils/memutils.h"
}

namespace serialgrain
{

// Give it static storage.
class CatalogCache
{
public:
	// Calls fill(memory) if the cache is out of date. What is to be kept goes into `memory`, which
	// has been emptied. All else that it allocates is freed.
	void refresh(void (*fill)(MemoryContext memory));
	bool is_current() const;

private:
	MemoryContext memory_ = nullptr;
	uint64 version_ = 0;
};

// Call the first when one of our triggers or defaults is created, changed or dropped. It makes
// every backend call the second, from its invalidation callback.
void announce_catalog_change();
void forget_catalog_caches(Oid invalidated_relation);

} // namespace serialgrain
