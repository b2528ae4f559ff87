// One pass of gapless numbering.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

struct PassResult
{
	int64 filled;
	const char *search_path; // for the triggers that the stamps deferred; null for the session's
};

// Numbers the rows that are queued now. The triggers that this fires may queue more.
PassResult number_queued_rows(bool committing);

} // namespace serialgrain
