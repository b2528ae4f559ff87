#include "pg/shared_memory.h"

#include "pg/tables/leases.h"
#include "pg/timeouts.h"
#include "pg/waiting.h"

extern "C"
{
#include "access/xact.h"
}

namespace serialgrain
{

namespace
{

Takeover
find_holder(Oid table, std::string_view name, const Row &row, Look look)
{
	const Takeover from_row{false, row.reserved, row.lease()};

	if (!is_preloaded() || !row.exists() || TransactionIdIsCurrentTransactionId(row.version))
		return from_row;

	const Key key = actor_key(store_id(MyDatabaseId, table), name);
	ActorView actor{};
	Deadline deadline;

	while (view_actor(key, actor, look))
	{
		const Holder holder = actor.holder_of(row.version);

		if (holder == Holder::actor)
			return {true, actor.last, row.postponed_skip(actor.unrecorded_through)};
		if (holder == Holder::row)
			return from_row;
		if (deadline.has_passed())
			report_timeout(name, Obstacle::none);
		sleep_until(clock_now() + millisecond, WaitFor::lease);
	}
	return from_row;
}

} // namespace

Skip
unrecorded_skip(Oid table, std::string_view name, const Row &row)
{
	return find_holder(table, name, row, Look::only).skip;
}

Takeover
take_over_lease(Oid table, std::string_view name, const Row &row)
{
	return find_holder(table, name, row, Look::and_stop);
}

} // namespace serialgrain
