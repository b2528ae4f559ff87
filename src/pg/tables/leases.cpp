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

bool
find_holder(Oid table, std::string_view name, RowVersion version, Look look, Number &position)
{
	if (!is_preloaded() || version == no_row || TransactionIdIsCurrentTransactionId(version))
		return false;

	const Key key = actor_key(store_id(MyDatabaseId, table), name);
	ActorView actor{};
	Deadline deadline;

	while (view_actor(key, actor, look))
	{
		const Holder holder = actor.holder_of(version);

		if (holder == Holder::actor)
			position = actor.last;
		if (holder != Holder::unknown)
			return holder == Holder::actor;
		if (deadline.has_passed())
			report_timeout(name, Obstacle::none);
		sleep_until(clock_now() + millisecond, WaitFor::lease);
	}
	return false;
}

} // namespace

bool
is_leased(Oid table, std::string_view name, RowVersion version)
{
	Number position = 0;

	return find_holder(table, name, version, Look::only, position);
}

bool
take_over_lease(Oid table, std::string_view name, RowVersion version, Number &position)
{
	return find_holder(table, name, version, Look::and_stop, position);
}

} // namespace serialgrain
