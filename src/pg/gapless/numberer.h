// Chooses a row's number. The rows are the truth: a counter that has been lost, or has fallen
// behind them, is rebuilt here.
#pragma once

#include "pg/gapless/position.h"
#include "pg/series/held_numbers.h"
#include "pg/series/taken_texts.h"

namespace serialgrain
{

// Continues after that counter's rows and write-offs, if it has any. The caller holds the counter.
void rebuild(GaplessPosition &position, std::string_view counter, SeriesKey series,
			 HeldNumbers &held);

// Lives in the memory context that it was made in.
class Numberer
{
public:
	Numberer(Relation relation, Declaration &declaration)
		: declaration_(declaration), taken_(relation, declaration)
	{
	}
	void close() { taken_.close(); }

	// Takes the next number whose text is free, for `row`, which the declaration has selected.
	const char *draw(GaplessPosition &position, TupleTableSlot *row, HeldNumbers &held);

	// The seal that this row's must follow, or '' if it is the first. Ask after draw().
	const char *previous_seal(const GaplessPosition &position, const Trigger &trigger,
							  HeldNumbers &held);

private:
	Declaration &declaration_;
	TakenTexts taken_;
};

static_assert(need_no_destructor<Numberer>);

} // namespace serialgrain
