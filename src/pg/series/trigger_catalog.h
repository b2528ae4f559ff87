// Finds our triggers in the catalog, and among those of an open table.
#pragma once

#include "pg/server.h"

extern "C"
{
#include "catalog/pg_trigger.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// The fixed fields of its latest row in pg_trigger, which the running command may have just made.
// False if there is none.
bool find_trigger(Oid trigger, FormData_pg_trigger &fields);

// A copy of a table's triggers, because the relation cache may rebuild its own at any time.
class Triggers
{
public:
	explicit Triggers(Relation relation);

	Trigger *begin() const { return all_ != nullptr ? all_->triggers : nullptr; }
	Trigger *end() const { return all_ != nullptr ? all_->triggers + all_->numtriggers : nullptr; }

	// Null if there is none.
	const Trigger *named(const char *name) const;

private:
	TriggerDesc *all_;
};

// Whether that is the extension's function of that name, in whichever schema.
bool is_our_function(Oid function, const char *name);

} // namespace serialgrain
