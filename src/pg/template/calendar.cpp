#include "pg/template/calendar.h"

extern "C"
{
#include "access/xact.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{

DateADT
date_of_instant(TimestampTz instant, pg_tz *zone)
{
	pg_tm local;
	int offset;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(instant) ||
		timestamp2tm(instant, &offset, &local, &fraction, nullptr, zone) != 0)
		return DATEVAL_NOEND;
	return date2j(local.tm_year, local.tm_mon, local.tm_mday) - POSTGRES_EPOCH_JDATE;
}

// As a default argument this runs for every row, and the conversion costs more than a draw.
DateADT
today(pg_tz *zone)
{
	static TimestampTz known_instant;
	static const pg_tz *known_zone; // the server never frees a zone
	static DateADT known_date;

	TimestampTz instant = GetCurrentTransactionStartTimestamp();

	if (instant != known_instant || zone != known_zone)
	{
		known_date = date_of_instant(instant, zone);
		known_instant = instant;
		known_zone = zone;
	}
	return known_date;
}

bool
to_calendar_date(DateADT date, CalendarDate &parts)
{
	if (!is_printable(date))
		return false;
	j2date(date + POSTGRES_EPOCH_JDATE, &parts.year, &parts.month, &parts.day);
	return true;
}

CalendarDate
calendar_date(DateADT date)
{
	CalendarDate parts;

	if (!to_calendar_date(date, parts))
		ereport(
			ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("date is out of range for a document number"),
			errdetail("The date must be finite, and in the years %d to %d.", min_year, max_year));
	return parts;
}

DateADT
server_date(const CalendarDate &date)
{
	return date2j(date.year, date.month, date.day) - POSTGRES_EPOCH_JDATE;
}

} // namespace serialgrain
