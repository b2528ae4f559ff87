// Invalidations are about relations, so one of ours stands in for the caches. Reacting to those of
// every table would have a database of many tenants search its catalog again all the time.
#include "pg/series/catalog_cache.h"

#include "pg/tables/tables.h"

extern "C"
{
#include "utils/inval.h"
}

namespace serialgrain
{
namespace
{

Oid stand_in = InvalidOid;
uint64 current_version = 1;

} // namespace

bool
CatalogCache::is_current() const
{
	return version_ == current_version;
}

void
CatalogCache::refresh(void (*fill)(MemoryContext memory))
{
	if (is_current())
		return;
	if (memory_ == nullptr)
		memory_ =
			AllocSetContextCreate(TopMemoryContext, "serialgrain catalog", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(memory_);
	stand_in = find_table(Table::gapless_counters);

	// Read first, so that an invalidation that arrives meanwhile is not lost.
	const uint64 version = current_version;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "catalog search", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	fill(memory_);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (OidIsValid(stand_in))
		version_ = version;
}

void
announce_catalog_change()
{
	if (const Oid table = find_table(Table::gapless_counters); OidIsValid(table))
		CacheInvalidateRelcacheByRelid(table);
}

void
forget_catalog_caches(Oid invalidated_relation)
{
	if (invalidated_relation == stand_in || !OidIsValid(invalidated_relation))
		current_version++;
}

} // namespace serialgrain
