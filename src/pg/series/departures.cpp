#include "pg/series/departures.h"

#include "pg/name_set.h"
#include "pg/series/catalog_cache.h"
#include "pg/series/defaults.h"
#include "pg/series/rights.h"

namespace serialgrain
{
namespace
{

NameSet series_left;
NameSet names_left;

} // namespace

void
note_departing_trigger(Oid trigger)
{
	FormData_pg_trigger fields;
	std::string_view arguments;
	TriggerOptions options;

	// Only our own triggers' arguments are fetched, as most drops have nothing to do with us.
	if (find_trigger(trigger, fields) && job_of(fields.tgfoid) == Job::serial &&
		find_trigger(trigger, fields, &arguments) && options.read(arguments) == nullptr)
		series_left.add(options.series, GetCurrentTransactionId());
}

void
note_replaced_trigger(const Trigger &trigger)
{
	TriggerOptions options;

	if (job_of(trigger.tgfoid) == Job::serial &&
		options.read(trigger.tgnargs, trigger.tgargs) == nullptr)
		series_left.add(options.series, GetCurrentTransactionId());
}

void
note_departing_default(Oid default_id)
{
	if (const char *name = counter_of_default(default_id))
	{
		names_left.add(name, GetCurrentTransactionId());

		// A rollback must void any list of the defaults that was made without this one.
		announce_catalog_change();
	}
}

bool
has_lost_a_table(std::string_view counter)
{
	return names_left.contains(counter) ||
		   (has_series(counter) && series_left.contains(series_in(counter)));
}

void
forget_departures()
{
	series_left.forget();
	names_left.forget();
}

} // namespace serialgrain
