#pragma once

namespace serialgrain
{

extern bool am_worker;

} // namespace serialgrain
