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

// For a date that a template cannot print, the first is false and the second raises an error.
bool to_calendar_date(DateADT date, CalendarDate &parts);
CalendarDate calendar_date(DateADT date);

DateADT server_date(const CalendarDate &date);

} // namespace serialgrain
