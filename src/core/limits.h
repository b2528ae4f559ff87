// Every bound in the extension, with its reason. Settings' defaults are in pg/settings.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace serialgrain
{

using Number = std::int64_t;
using Microseconds = std::int64_t; // a span, or a reading of a clock that never steps back

constexpr Microseconds millisecond = 1000;
constexpr Microseconds second = 1000 * millisecond;

// The SQL contract.
constexpr std::size_t max_name_bytes = 255;
constexpr Number max_batch = 1'000'000'000;
constexpr Number max_number = std::numeric_limits<Number>::max();

} // namespace serialgrain
