// A backend that gets in the way for a while: it locks the table of skips, or is stopped by a
// debugger while it holds an actor's lock.
#pragma once

#include <optional>

#include "world.h"

namespace serialgrain::sim
{

class Bystander : public Process
{
public:
	explicit Bystander(World &world) : Process(world, latch_) {}

	bool busy() const override { return held_.has_value() || world_.database.skips_are_locked(); }

private:
	void step() override;

	Latch latch_;
	std::optional<SpinLock::Guard> held_;
};

} // namespace serialgrain::sim
