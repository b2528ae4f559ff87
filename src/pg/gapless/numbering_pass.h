// One pass of gapless numbering.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

struct PassResult
{
	int64 filled;
	const char *search_path; // for the triggers that the stamps deferred; null for the session's
	const char *table_that_may_jam; // see GaplessTable::name_if_may_jam()
};

// Numbers the rows that are queued now. The triggers that this fires may queue more.
PassResult number_queued_rows(bool committing);

} // namespace serialgrain
