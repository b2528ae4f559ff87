// The WHEN of a serial_gapless() trigger, asked again at commit and by the audit.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "nodes/execnodes.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// Lives in the memory context that it was made in.
class Condition
{
public:
	Condition(Relation relation, const Trigger &trigger);
	void close();

	// Runs the owner's code as the current role, compiling included. Only a hand-written trigger
	// can read OLD, and then needs `old_row`.
	bool holds(TupleTableSlot *row, TupleTableSlot *old_row = nullptr);

	bool reads_old() const;

	// Whether it uses a domain, or a function that is neither built in nor written in C.
	bool calls_custom_code() const;

private:
	Node *tree() const;

	Relation relation_;
	const char *source_; // null if there is no WHEN
	ExprContext *context_;
	ExprState *compiled_ = nullptr;
};

} // namespace serialgrain
