#include "bystander.h"

namespace serialgrain::sim
{

void
Bystander::step()
{
	if (busy())
	{
		world_.trace("a bystander lets go");
		held_.reset();
		world_.database.lock_skips(false);
		return;
	}
	if (!world_.stormy)
		return sleep_until(never);

	if (world_.strikes(world_.odds.debugger))
	{
		const ActorIndex actor = world_.random.below(world_.dimensions.actors);

		world_.trace("a bystander is stopped with the lock of actor", actor);
		held_.emplace(table().actor(actor).lock());
	}
	else if (world_.strikes(world_.odds.skips_locked))
	{
		world_.trace("a bystander locks the table of skips");
		world_.database.lock_skips(true);
	}
	if (world_.random.one_in(4))
		sleep_until(world_.now + world_.any_span());
}

} // namespace serialgrain::sim
