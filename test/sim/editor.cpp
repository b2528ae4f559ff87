#include "editor.h"

namespace serialgrain::sim
{

void
Editor::begin()
{
	if (!world_.strikes(world_.odds.edit))
		return sleep_until(world_.stormy ? world_.now + world_.any_span() : never);

	job_ = world_.random.among({Job::edit, Job::edit, Job::draw, Job::rename});
	counter_ = world_.any_counter();
	new_name_ = world_.any_counter();
	transaction_.emplace(world_.database, key_of(counter_).store);
	if (!take_locks())
		return transaction_.reset();

	world_.trace("an editor locks", job_ == Job::draw ? "the table of counter" : "counter",
				 counter_);
	if (job_ == Job::draw)
		outdate_leases();
	next_ = &Editor::find_holder;
}

bool
Editor::take_locks()
{
	const Database &database = world_.database;

	if (!transaction_->lock_table(job_ == Job::draw) || !transaction_->lock_row(counter_))
		return false;
	return job_ != Job::rename ||
		   (key_of(new_name_).store == key_of(counter_).store && database.row(counter_).exists() &&
			!database.row(new_name_).exists() && transaction_->lock_row(new_name_));
}

// As pg/tables/leases.cpp does.
void
Editor::find_holder()
{
	const Row &row = world_.database.row(counter_);
	const Look look = job_ == Job::edit ? Look::only : Look::and_stop;
	ActorView actor{};
	const Lookup lookup =
		row.exists() ? table().view(key_of(counter_), actor, look) : Lookup::absent;
	const Holder holder = lookup == Lookup::found ? actor.holder_of(row.version) : Holder::row;

	if (lookup == Lookup::busy || holder == Holder::unknown)
		return sleep_until(world_.now + 1 + world_.random.below(millisecond));

	actor_has_lease_ = holder == Holder::actor;
	position_ = actor_has_lease_ ? actor.last : row.reserved;
	skip_ = actor_has_lease_ ? row.postponed_skip(actor.unrecorded_through) : row.lease();
	next_ = &Editor::edit_row;
	if (job_ == Job::edit)
		return;
	world_.referee.require_position(counter_, position_);
	next_ = job_ == Job::draw ? &Editor::draw_directly : &Editor::rename;
}

void
Editor::edit_row()
{
	Random &random = world_.random;
	const Write write = random.among({Write::nothing, Write::put, Write::put, Write::erase});
	const Number reserved =
		random.one_in(3) ? world_.database.row(counter_).reserved : world_.any_position();

	if (write != Write::nothing)
		transaction_->write(counter_, write, reserved, end_lease());
	next_ = random.one_in(8) ? &Editor::end : &Editor::announce;
	if (random.one_in(4))
		sleep_until(world_.now + random.among({world_.any_span(), 3 * exit_patience}));
}

void
Editor::draw_directly()
{
	Counter counter{true, position_};

	world_.trace("an editor draws directly from counter", counter_, "after", position_);
	apply({Verb::draw, 1}, table().stride(), counter);
	transaction_->write(counter_, Write::put, counter.position, end_lease());
	next_ = &Editor::announce;
}

void
Editor::rename()
{
	world_.trace("an editor renames counter", counter_, "to", new_name_, "at", position_);
	end_lease();
	transaction_->write(counter_, Write::erase, 0, not_leased);
	transaction_->write(new_name_, Write::put, position_, not_leased);
	next_ = &Editor::announce;
}

// A prepared transaction can still be rolled back after this.
void
Editor::announce()
{
	outdate_leases();
	next_ = world_.random.one_in(4) ? &Editor::end : &Editor::commit;
}

void
Editor::commit()
{
	const RowVersion replaced = world_.database.row(counter_).version;

	if (transaction_->commit() != 0)
	{
		if (actor_has_lease_)
			world_.referee.note_ended_lease(counter_, replaced);
		world_.trace("an editor commits counter", counter_, "as",
					 world_.database.row(counter_).reserved, "at LSN", world_.database.end());
		if (job_ != Job::edit)
			world_.referee.note_takeover(counter_, position_);
		world_.referee.note_edit(counter_);
		if (job_ == Job::rename)
			world_.referee.note_edit(new_name_);
	}
	end();
}

void
Editor::end()
{
	world_.trace("an editor unlocks counter", counter_);
	transaction_.reset();
	next_ = &Editor::begin;
}

// Records a lease that was cut short, and returns the new row's `leased_from`.
Number
Editor::end_lease()
{
	const Row &row = world_.database.row(counter_);

	if (skip_.empty())
		return not_leased;
	if (world_.database.skips_are_locked())
	{
		world_.referee.note_postponed_skip(counter_);
		return row.leased_from;
	}
	transaction_->record_skip(counter_, skip_);
	return not_leased;
}

void
Editor::outdate_leases()
{
	world_.trace("an editor outdates the leases of store", key_of(counter_).store);
	for (SlotIndex slot = 0; slot < world_.dimensions.slots; slot++)
		if (world_.shared->launch_queue.store_at(slot) == key_of(counter_).store)
			table().slot(slot).edit_count++;
}

} // namespace serialgrain::sim
