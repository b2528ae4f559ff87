// advance, reset and forget accept any name. Given the wrong one they succeed, and the series that
// the caller meant stays as it was. Two such mistakes are easy to make, and get a warning.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/counter/counter.h"

namespace serialgrain
{

enum class Mistake : std::uint8_t
{
	none,
	unfilled_template, // T-{####}, whose counter is T-{#}
	only_gapless,      // the name has a gapless counter, and no ordinary one
};

// Waits for no lock. While the table of gapless counters is locked, it cannot see them.
Mistake find_mistake(std::string_view name);

void warn_of(Mistake mistake, const char *function, std::string_view name, Verb verb);

} // namespace serialgrain
