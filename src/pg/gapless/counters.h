// The gapless counters that this transaction draws from, for stamps and at once alike.
//
// A counter's row is locked at its first use. Its position then moves in private memory, which
// follows savepoints, and is written back when a numbering pass or the transaction ends. So a
// million draws cost one write.
#pragma once

#include <string_view>

#include "pg/array.h"
#include "pg/gapless/counter_rows.h"

namespace serialgrain
{

// Lasts until the transaction ends.
struct GaplessCounter;

// Raises an error if this server cannot have gapless numbers.
void require_gapless_server();

// Neither locks it. The second first checks that the SQL function of that name may write.
GaplessCounter &gapless_counter(std::string_view name);
GaplessCounter &counter_to_change(const char *function, std::string_view name);

// Locks them in the order of their names, as every transaction does. hold_position() locks a
// counter out of order if it has to.
void hold_in_order(Array<GaplessCounter *> &wanted, CounterRows &rows);

// The counter's position, to read or to change. It is good until the next call of any of these.
GaplessPosition &hold_position(GaplessCounter &counter);

// Keeps a copy.
void set_last_seal(GaplessCounter &counter, std::string_view seal);

struct UnsavedCounter
{
	const char *name;
	GaplessPosition position;
};

// Those whose rows may lag behind them. The array is in the current memory context.
Array<UnsavedCounter> unsaved_gapless_counters();

// Brings the table up to date. SQL that reads or edits it in the same transaction needs this first.
void save_gapless_counters();
void save_gapless_counters(CounterRows &rows);

// The same, but after max_saving_passes calls in one transaction it leaves that to the commit.
void save_after_pass(CounterRows &rows);

void roll_back_gapless_counters(SubTransactionId aborted);
void forget_gapless_counters(); // at the end of the transaction

} // namespace serialgrain
