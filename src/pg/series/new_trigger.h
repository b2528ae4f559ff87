// Looks at each trigger that is created.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

void check_new_trigger(Oid oid);

} // namespace serialgrain
