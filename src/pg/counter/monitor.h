// Looks at an ordinary counter, and changes nothing.
#pragma once

#include <string_view>

#include "core/counter/counter.h"

namespace serialgrain
{

// What serialgrain.peek() returns.
Counter peek(std::string_view name);

} // namespace serialgrain
