// A backend that locks or writes the store itself, as pg/counter/edits.h describes, or that draws
// while it holds the whole table, as pg/counter/direct.cpp does.
#pragma once

#include <optional>

#include "world.h"

namespace serialgrain::sim
{

class Editor : public Process
{
public:
	explicit Editor(World &world) : Process(world, latch_) {}

	bool busy() const override { return transaction_.has_value(); }

private:
	void step() override { (this->*next_)(); }

	void begin();
	void edit_row();
	void hold_table();
	void draw_directly();
	void announce();
	void commit();
	void end();

	void outdate_leases();

	Latch latch_;
	void (Editor::*next_)() = &Editor::begin;
	std::optional<Transaction> transaction_;
	CounterId counter_ = 0;
	std::optional<Number> drew_after_;
};

} // namespace serialgrain::sim
