// Dates as documents see them: in serialgrain.time_zone, whatever the session's TimeZone.
#pragma once

#include "core/limits.h"
#include "core/template/date.h"

#include "pg/settings.h"

extern "C"
{
#include "utils/date.h"
}

namespace serialgrain
{

DateADT today(pg_tz *zone = settings::time_zone);

// Infinite if the instant has no date.
DateADT date_of_instant(TimestampTz instant, pg_tz *zone = settings::time_zone);

// From 0001-01-01 to 9999-12-31.
inline bool
is_printable(DateADT date)
{
	static_assert(min_year == 1 && max_year == 9999);
	return date >= -730'119 && date <= 2'921'939;
}

// For a date that a template cannot print, the first is false and the second raises an error.
bool to_calendar_date(DateADT date, CalendarDate &parts);
CalendarDate calendar_date(DateADT date);

DateADT server_date(const CalendarDate &date);

} // namespace serialgrain
