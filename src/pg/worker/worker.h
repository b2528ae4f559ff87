// The worker is started by name; this is all that the rest of the module needs of it.
#pragma once

namespace serialgrain
{

extern bool am_worker;

} // namespace serialgrain
