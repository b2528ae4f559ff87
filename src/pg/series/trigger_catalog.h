// Finds our triggers in the catalog, and among those of an open table.
#pragma once

#include <string_view>

#include "pg/server.h"

extern "C"
{
#include "catalog/pg_trigger.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// Which of the extension's trigger functions a trigger calls.
enum class Job : uint8
{
	none,
	stamp,  // serial_gapless()
	serial, // serialgrain.fill_number()
	keep,   // serialgrain.keep_number()
	protect,
	protect_lines,
};

Job job_of(Oid function);

// A series is defined by the arguments of these triggers. The others only guard it.
inline bool
numbers_rows(Job job)
{
	return job == Job::stamp || job == Job::serial;
}

// The fixed fields of its latest row in pg_trigger, which the running command may have just made.
// False if there is none. `arguments` gets a copy of its tgargs.
bool find_trigger(Oid trigger, FormData_pg_trigger &fields, std::string_view *arguments = nullptr);

// A copy of a table's triggers, because the relation cache may rebuild its own at any time.
class Triggers
{
public:
	explicit Triggers(Relation relation);

	Trigger *begin() const { return all_ != nullptr ? all_->triggers : nullptr; }
	Trigger *end() const { return all_ != nullptr ? all_->triggers + all_->numtriggers : nullptr; }

	// Null if there is none.
	const Trigger *named(const char *name) const;
	const Trigger *with_oid(Oid oid) const;
	const Trigger *numbering(Relation relation, AttrNumber column) const;

private:
	TriggerDesc *all_;
};

// The extension's function of that name, in whichever schema. InvalidOid if it has none.
Oid our_function(const char *name);
void forget_our_functions(); // on an invalidation of any function

// Whether that role has been granted it.
bool may_call(const char *function, Oid role = GetUserId());

// The same for a function that is open to all, but asks for a grant by name for some of its uses.
bool has_own_grant(const char *function);

} // namespace serialgrain
