// The end of a caller's wait: serialgrain.wait_timeout, and the errors that name cause and cure.
#pragma once

#include <string_view>

#include "core/counter/actor_table.h"

namespace serialgrain
{

// Starts to run when it is first asked, so a call that never waits reads no clock.
class Deadline
{
public:
	bool has_passed();
	bool has_started() const { return moment_ != 0; }
	Microseconds moment() const { return moment_; }

private:
	Microseconds moment_ = 0;
};

// These raise 55P03, and count it in serialgrain.stats.
[[noreturn]] void report_timeout(std::string_view name, Lookup failure);
[[noreturn]] void report_timeout(std::string_view name, Obstacle obstacle);

// For a wait that ends in an error of its own.
void count_timeout();

// ActorTable::view(), with a wait for the actor's lock. False if there is no such actor.
bool view_actor(const Key &key, ActorView &view, Look look = Look::only);
bool view_actor(ActorIndex index, StoreId store, ActorView &view, char *name, std::size_t &length);

} // namespace serialgrain
