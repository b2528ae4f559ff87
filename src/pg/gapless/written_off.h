// Tells which numbered rows may be deleted with the protection on.
#pragma once

#include "pg/hash_table.h"
#include "pg/series/declaration.h"

namespace serialgrain
{

// It reads each counter's write-offs once, so keep it for no longer than a statement.
class WrittenOff
{
public:
	explicit WrittenOff(MemoryContext memory) : memory_(memory) {}

	bool contains(const Document &document);

private:
	MemoryContext memory_;
	HTAB *by_counter_ = nullptr;
};

static_assert(need_no_destructor<WrittenOff>);

} // namespace serialgrain
