// A backend that writes the store in its own transaction. It edits a row with SQL, as
// pg/counter/edits.h describes; or draws while it holds the table, as pg/counter/direct.cpp does;
// or renames a counter, as pg/rename/ does.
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
	enum class Job : std::uint8_t
	{
		edit,
		draw,
		rename,
	};

	void step() override { (this->*next_)(); }

	void begin();
	bool take_locks();
	void find_holder();
	void edit_row();
	void draw_directly();
	void rename();
	void announce();
	void commit();
	void end();

	Number end_lease();
	void outdate_leases();

	Latch latch_;
	void (Editor::*next_)() = &Editor::begin;
	std::optional<Transaction> transaction_;
	Job job_ = Job::edit;
	CounterId counter_ = 0;
	CounterId new_name_ = 0;
	bool actor_has_lease_ = false;
	Number position_ = 0; // where the counter stood
	Skip skip_;           // that has yet to be recorded
};

} // namespace serialgrain::sim
