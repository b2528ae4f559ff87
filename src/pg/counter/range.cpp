// The SQL function that draws a number within a range.
#include "pg/counter/draw.h"

#include "pg/arguments.h"
#include "pg/settings.h"

using namespace serialgrain;

namespace
{

void
check_range(Number minimum, Number maximum)
{
	if (unlikely(minimum < 1 || minimum > maximum))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("minvalue %lld is out of range", static_cast<long long>(minimum)),
				errdetail("It must be from 1 to maxvalue, which is %lld.",
						  static_cast<long long>(maximum)));
}

void
check_cycle(Number maximum)
{
	if (unlikely(maximum == max_number))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a cycle needs a maxvalue"),
				errhint("Give the last number before the counter starts again."));
	if (unlikely(settings::node_count > 1))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot cycle when serialgrain.node_count is above 1"),
				errdetail("Two nodes could be at the same number, in different rounds."),
				errhint("Give each node a counter and a range of its own, without a cycle."));
}

} // namespace

SQL_FUNCTION(serial_next_between)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Number minimum = DatumGetInt64(required_argument(fcinfo, 1, "minvalue"));
	const Number maximum = DatumGetInt64(required_argument(fcinfo, 2, "maxvalue"));
	const bool cycles = DatumGetBool(required_argument(fcinfo, 3, "cycle"));

	check_range(minimum, maximum);
	if (cycles)
		check_cycle(maximum);

	// In a cycle the position rises for ever, and only the number goes round.
	const Number position = draw("serial_next_between()", call_site_state<DrawSite>(fcinfo), name,
								 cycles ? max_number : maximum, minimum, Bound::range);

	if (position <= maximum)
		PG_RETURN_INT64(position);
	PG_RETURN_INT64(minimum + (position - minimum) % (maximum - minimum + 1));
}
