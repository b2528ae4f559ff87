// A backend that draws and runs commands, as pg/counter/draw.cpp does.
#pragma once

#include "world.h"

namespace serialgrain::sim
{

class Caller : public Process
{
public:
	Caller(World &world, CallerIndex self)
		: Process(world, world.shared->caller_latches[self]), self_(self)
	{
	}

	bool busy() const override { return next_ != &Caller::begin_call || posted_; }

private:
	void step() override;

	void begin_call();
	void activate();
	void submit();
	void give_clearance();
	void await_answer();

	void choose_call();
	Command choose_command();
	void call_worker(StoreId store);
	void flood_mailbox();

	const CallerIndex self_;
	void (Caller::*next_)() = &Caller::begin_call;
	CounterId counter_ = 0;
	Command command_{};
	Handle handle_{};          // kept from call to call, as at a call site
	bool posted_ = false;      // and the worker is yet to be woken
	bool was_unknown_ = false; // so the next call creates that counter
	Microseconds deadline_ = never;
};

} // namespace serialgrain::sim
