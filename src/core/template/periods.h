// Whether a `counter` is safe under a template. It is not if it restarts while the printed date
// stays the same, as a fiscal year's counter does under a printed calendar year: the same texts
// would be printed again.
#pragma once

#include <bitset>
#include <cstdint>
#include <utility>

#include "core/template/template.h"

namespace serialgrain
{

// Zeroed memory is a valid one. It is large, so give it static storage.
class PeriodCheck
{
public:
	// False if two dates under 99 years apart print alike and name different counters. This takes
	// about a millisecond for a new combination of date tokens, and remembers the answer.
	bool is_safe(const Template &document, const Template &counter);

private:
	// A bit for each field but the year, and then one for each day on which a year may start.
	using Fields = std::bitset<date_field_count + 12 * 31>;

	struct Answer
	{
		Fields printed;
		Fields named;
		bool is_unsafe;
	};

	// One year more than a cycle, for the fiscal and ISO years that straddle its end.
	static constexpr int years_tried = calendar_cycle_years + 1;

	static Fields fields_of(const Template &parsed);
	bool try_every_day(const Template &document, const Template &counter);

	Answer answers_[64];
	std::pair<std::uint64_t, std::uint64_t> days_[years_tried * 366];
};

} // namespace serialgrain
