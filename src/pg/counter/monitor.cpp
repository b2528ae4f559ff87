// The SQL functions that look at counters and workers, and change nothing.
#include <array>

#include "pg/shared_memory.h"

#include "pg/arguments.h"
#include "pg/counter/direct.h"
#include "pg/counter/monitor.h"
#include "pg/settings.h"
#include "pg/tables/store.h"
#include "pg/timeouts.h"
#include "pg/waiting.h"
#include "pg/worker/launcher.h"

extern "C"
{
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"
}

using namespace serialgrain;

namespace
{

Row
read_committed_row(Oid table, std::string_view name)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	const Row row = read_row(table, name, snapshot);

	UnregisterSnapshot(snapshot);
	return row;
}

Counter
peek_in(Oid table, std::string_view name)
{
	const Key key = actor_key(store_id(MyDatabaseId, table), name);
	ActorView actor{};

	if (!RecoveryInProgress() && is_direct(table, name))
		return direct_counter(table, name);
	if (view_actor(key, actor) && actor.current)
		return {true, actor.last};

	// If there is no actor, the row is exact. But the actor may have settled and left between our
	// reading the row and looking for it, so the row counts only if it is still the same
	// afterwards.
	for (Row row = read_committed_row(table, name);;)
	{
		if (view_actor(key, actor) &&
			(actor.current || (row.exists() && actor.version == row.version)))
			return {true, actor.last};

		const Row again = read_committed_row(table, name);

		if (again == row)
			return {row.exists(), row.reserved};
		row = again;
		CHECK_FOR_INTERRUPTS();
	}
}

template <std::size_t columns>
void
return_row(FunctionCallInfo fcinfo, std::array<Datum, columns> values,
		   std::array<bool, columns> nulls = {})
{
	auto *result = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);

	if (result->setDesc->natts != columns)
		report_foreign_sql();
	tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
}

Datum
count_datum(uint64 count)
{
	return Int64GetDatum(static_cast<int64>(count));
}

} // namespace

Counter
serialgrain::peek(std::string_view name)
{
	require_preloaded();
	check_name(name);
	return peek_in(require_table(Table::counters), name);
}

SQL_FUNCTION(serialgrain_peek)
{
	const Counter counter = peek(text_argument(fcinfo, 0, "name"));

	if (!counter.exists)
		PG_RETURN_NULL();
	PG_RETURN_INT64(counter.position);
}

// This database's actors, and no other's. Their `used_at` is as of the worker's last visit.
SQL_FUNCTION(serialgrain_actors)
{
	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);

	const StoreId store = store_id(MyDatabaseId, require_table(Table::counters));

	for (ActorIndex index = 0; index < actor_table.dimensions().actors; index++)
	{
		ActorView actor{};
		char name[max_name_bytes];
		std::size_t length = 0;

		CHECK_FOR_INTERRUPTS();
		if (!view_actor(index, store, actor, name, length) || actor.version == no_row)
			continue;
		return_row<5>(fcinfo,
					  {PointerGetDatum(cstring_to_text_with_len(name, static_cast<int>(length))),
					   Int64GetDatum(actor.last), TimestampTzGetDatum(timestamp_of(actor.used_at)),
					   TransactionIdGetDatum(actor.version), BoolGetDatum(actor.current)});
	}
	return 0;
}

SQL_FUNCTION(serialgrain_worker_reports)
{
	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);

	for (int slot = 0; slot < settings::max_workers; slot++)
	{
		WorkerReport report{};
		const StoreId store = launcher_read_report(slot, report);

		if (store == no_store)
			continue;

		// The message may be cut short, and in another database's encoding.
		const int valid_bytes = pg_encoding_verifymbstr(
			GetDatabaseEncoding(), report.last_error, static_cast<int>(strlen(report.last_error)));

		return_row<7>(
			fcinfo,
			{ObjectIdGetDatum(database_of(store)), Int32GetDatum(report.pid),
			 count_datum(report.tally[Event::lease]), count_datum(report.tally[Event::settle]),
			 count_datum(report.tally[Event::eviction]), count_datum(report.tally[Event::wait]),
			 PointerGetDatum(cstring_to_text_with_len(report.last_error, valid_bytes))},
			{false, false, false, false, false, false, report.last_error[0] == '\0'});
	}
	return 0;
}

SQL_FUNCTION(serialgrain_totals)
{
	require_preloaded();
	InitMaterializedSRF(fcinfo, 0);

	const auto total = [](Event event) { return count_datum(actor_table.totals()[event]); };

	return_row<6>(fcinfo, {total(Event::lease), total(Event::settle), total(Event::eviction),
						   total(Event::wait), total(Event::timeout), total(Event::error)});
	return 0;
}
