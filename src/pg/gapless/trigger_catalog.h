// Reads triggers from pg_trigger, those that the running command has just made included.
#pragma once

#include "pg/gapless/options.h"

extern "C"
{
#include "catalog/pg_trigger.h"
#include "nodes/pg_list.h"
}

namespace serialgrain
{

struct TriggerRow
{
	Oid oid;
	Oid table;
	Oid function;
	const char *name;
	int16 type;
	bool is_clone; // a partition's copy of its parent's
	int argument_count;
	const char **arguments;
};

// Null if there is none.
const TriggerRow *find_trigger(Oid trigger);

// Lists of TriggerRow. The second reads the whole catalog.
List *triggers_of_table(Oid table);
List *triggers_calling(Oid function);

// Whether that is the function serial_gapless().
bool is_gapless_function(Oid function);

} // namespace serialgrain
