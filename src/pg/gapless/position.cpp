#include <algorithm>

#include "pg/gapless/position.h"

#include "core/checks.h"

namespace serialgrain
{
namespace
{

[[noreturn]] void
report_gap(std::string_view counter, Number last, Number minvalue)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("a range that starts at %lld would leave a gap in gapless counter \"%.*s\"",
			   static_cast<long long>(minvalue), static_cast<int>(counter.size()), counter.data()),
		errdetail("Its last number is %lld.", static_cast<long long>(last)),
		errhint("If the gap is intended, move the counter with serialgrain.gapless_advance()."));
}

[[noreturn]] void
report_exhausted(std::string_view counter, Number maxvalue)
{
	ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("gapless counter \"%.*s\" is exhausted", static_cast<int>(counter.size()),
				   counter.data()),
			maxvalue < max_number
				? errdetail("No number above %lld can be issued.", static_cast<long long>(maxvalue))
				: 0);
}

} // namespace

Number
GaplessPosition::take(std::string_view counter, Number count, Number minvalue, Number maxvalue)
{
	const bool is_new = last == 0;
	const Number after = is_new ? minvalue - 1 : last;

	assert(count >= 1 && minvalue >= 1 && minvalue <= maxvalue);
	if (unlikely(minvalue - 1 > after))
		report_gap(counter, last, minvalue);
	if (unlikely(after > maxvalue - count))
		report_exhausted(counter, maxvalue);
	if (unlikely(is_new))
		first = minvalue;
	last = after + count;
	return after + 1;
}

// A counter of release 0.1.0 does not know its first number, and some of its rows cannot tell it.
void
GaplessPosition::cover(Number lowest, Number highest, std::optional<DateADT> latest_day)
{
	if (first || last == 0)
		first = std::min(first.value_or(lowest), lowest);
	last = std::max(last, highest);
	last_date = std::max(last_date, latest_day);
	last_seal = {};
}

} // namespace serialgrain
