// Looks at each CREATE TRIGGER for the faults that would never show themselves later.
#pragma once

#include "pg/server.h"

namespace serialgrain
{

void check_new_trigger(Oid oid);

} // namespace serialgrain
