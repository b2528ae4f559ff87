// What must be looked at before an ordinary counter is created.
#pragma once

#include <optional>
#include <string_view>

#include "core/counter/counter.h"

namespace serialgrain
{

// Whether it has a row, committed or not, or a position in this transaction. This never waits, and
// is false while the store is locked against reading.
bool has_ordinary_counter(std::string_view name);

// For a command on a counter that does not exist. Raises an error if the caller must have meant
// another counter. Returns the highest number that tables hold under that name, or 0.
//
// A counter outlives a rollback, which brings back the rows that this transaction has removed. So
// those that it has deleted count too. Those that it has truncated or dropped cannot be read, so
// the counter is then created here, to be rolled back with them. Others who draw from it wait for
// that outcome. Returns nothing if another transaction was first to create it.
std::optional<Number> check_new_counter(std::string_view name, Verb verb);

// Whether it is plain, without reading any table of the user's, that check_new_counter() would
// return 0. This never waits.
bool is_free_to_start(std::string_view name, Verb verb);

// A name with a token in it that a template would have filled in: T-{####}, whose counter is T-{#}.
void refuse_unfilled_template(std::string_view name);

// Whoever forgets a counter means it to go back, so the rows that it deletes then count no more.
void note_forgotten(std::string_view name);

// Raises a counter that began in direct mode, if a savepoint has since brought rows back.
void cover_restored_rows(const char *function, std::string_view name);

// Just before commit, does that for all, and creates again those that a savepoint took after it had
// drawn from them.
void keep_stranded_counters();

void forget_new_counters(); // at the end of the transaction

} // namespace serialgrain
