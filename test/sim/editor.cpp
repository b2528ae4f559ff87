#include "editor.h"

namespace serialgrain::sim
{

void
Editor::begin()
{
	if (!world_.strikes(world_.odds.edit))
		return sleep_until(world_.stormy ? world_.now + world_.any_span() : never);

	const bool alone = world_.random.one_in(3);

	counter_ = world_.any_counter();
	drew_after_.reset();
	if (!transaction_.emplace(world_.database, key_of(counter_).store).lock_table(alone) ||
		!transaction_->lock_row(counter_))
		return transaction_.reset();

	world_.trace("an editor locks", alone ? "the table of counter" : "counter", counter_);
	next_ = alone ? &Editor::hold_table : &Editor::edit_row;
}

void
Editor::edit_row()
{
	Random &random = world_.random;
	const Write write = random.among({Write::nothing, Write::put, Write::put, Write::erase});

	transaction_->write(counter_, write,
						random.one_in(3) ? world_.database.row(counter_).reserved
										 : world_.any_position());
	next_ = random.one_in(8) ? &Editor::end : &Editor::announce;
	if (random.one_in(4))
		sleep_until(world_.now + world_.any_span());
}

void
Editor::hold_table()
{
	outdate_leases();
	next_ = &Editor::draw_directly;
}

void
Editor::draw_directly()
{
	const Row &row = world_.database.row(counter_);
	ActorView actor{};
	const bool continues = row.exists() && table().view(key_of(counter_), actor) &&
						   actor.version == row.version && actor.frozen;
	Counter counter{row.exists(), continues ? actor.last : row.reserved};

	drew_after_ = counter.position;
	world_.trace("an editor draws directly from counter", counter_, "after", counter.position);
	apply({Verb::draw, 1}, table().stride(), counter);
	transaction_->write(counter_, Write::put, counter.position);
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
	if (transaction_->commit() != 0)
	{
		world_.trace("an editor commits counter", counter_, "as",
					 world_.database.row(counter_).reserved, "at LSN", world_.database.end());
		if (drew_after_)
			world_.referee.note_direct_draw(counter_, *drew_after_);
		else
			world_.referee.note_edit(counter_);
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

void
Editor::outdate_leases()
{
	world_.trace("an editor outdates the leases of store", key_of(counter_).store);
	for (SlotIndex slot = 0; slot < world_.dimensions.slots; slot++)
		if (world_.shared->assignments[slot] == key_of(counter_).store)
			table().slot(slot).edit_count++;
}

} // namespace serialgrain::sim
