// The SQL function that draws a number within a range.
#include "pg/counter/draw.h"

#include "pg/arguments.h"
#include "pg/settings.h"

using namespace serialgrain;

namespace
{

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
	const auto [minimum, maximum] = range_arguments(fcinfo, 1);
	const bool cycles = DatumGetBool(required_argument(fcinfo, 3, "cycle"));

	if (cycles)
		check_cycle(maximum);

	// In a cycle the position rises for ever, and only the number goes round.
	const Number position = draw("serial_next_between()", call_site_state<DrawSite>(fcinfo), name,
								 cycles ? max_number : maximum, minimum, Bound::range);

	if (position <= maximum)
		PG_RETURN_INT64(position);
	PG_RETURN_INT64(minimum + (position - minimum) % (maximum - minimum + 1));
}
