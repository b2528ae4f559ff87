// Makes the seal of a row that is being stamped.
#pragma once

#include "pg/seal/fingerprint.h"
#include "pg/seal/seal_function.h"

namespace serialgrain
{

// Lives in the memory context that it was made in. Making it takes every lock that it needs.
class Sealer
{
public:
	Sealer(Relation relation, const Trigger &trigger, const Declaration &declaration);
	void close() { fingerprinter_.close(); }

	// In the current memory context. The caller has locked the row against the writers of its
	// lines, and runs this as the row's writer.
	const char *seal(TupleTableSlot *row, const char *previous);

private:
	void require_lines_in_snapshot(TupleTableSlot *row);

	Fingerprinter fingerprinter_;
	std::optional<SealFunction> function_;
	bool has_lines_;
};

static_assert(need_no_destructor<Sealer>);

} // namespace serialgrain
