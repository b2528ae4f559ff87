// A table leaves its counters when its trigger or its default is dropped, and a new counter then
// does not read its rows. But a rollback brings the table back, so we must remember that it left.
#pragma once

#include <string_view>

#include "pg/series/trigger_catalog.h"

namespace serialgrain
{

// From the hook on object access, before the change shows.
void note_departing_trigger(Oid trigger);
void note_replaced_trigger(const Trigger &trigger);
void note_departing_default(Oid default_id);

// Whether this transaction has taken a table from that counter.
bool has_lost_a_table(std::string_view counter);

void forget_departures(); // at the end of the transaction

} // namespace serialgrain
