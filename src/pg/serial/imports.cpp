#include <algorithm>

#include "pg/serial/imports.h"

#include "pg/counter/draw.h"
#include "pg/counter/monitor.h"
#include "pg/savepoint_log.h"
#include "pg/series/held_numbers.h"
#include "pg/series/rights.h"
#include "pg/tables/tables.h"

namespace serialgrain
{
namespace
{

struct Import
{
	const char *counter;
	Number number;
};

// Both are in TopTransactionContext.
SavepointLog<Import> imports;
const char *last_counter = nullptr;

std::size_t raised = 0; // how many of the imports, from the first

void
raise_counters_up_to(std::size_t end)
{
	// The counters went with the extension if this transaction has dropped that.
	if (likely(end <= raised) || !OidIsValid(find_table(Table::counters)))
		return;

	HeldNumbers imported;

	for (std::size_t index = raised; index < end; index++)
		imported.add({imports[index].counter, imports[index].number, std::nullopt});
	imported.for_each(
		[](std::string_view counter, const Held &held) {
			run_command("INSERT", counter, {Verb::advance, held.highest});
		});

	// Only now, since a savepoint may survive an error above.
	raised = end;
}

} // namespace

void
note_import(std::string_view counter, Number number)
{
	if (last_counter == nullptr || counter != last_counter)
		last_counter =
			MemoryContextStrdup(TopTransactionContext, pnstrdup(counter.data(), counter.size()));
	imports.append({last_counter, number});
}

void
raise_counters_to_imports()
{
	raise_counters_up_to(imports.size());
}

bool
is_behind(std::string_view counter, Number number)
{
	const Counter found = peek(counter);

	return found.exists && found.position < number;
}

void
note_restored_import(Relation relation, const Trigger &trigger, TupleTableSlot *row)
{
	Declaration declaration(relation, trigger, Declaration::Use::reading);
	const Document document = declaration.read(row);

	if (document.number && is_behind(document.counter, *document.number) &&
		has_own_series(trigger.tgoid))
		note_import(document.counter, *document.number);
}

// The last few imports may be the same row's, in its other serial columns, and no policy has seen
// that row yet. They are left for later, unless they are of the series that is drawn from.
void
raise_counters_before_draw(std::string_view series, std::size_t other_columns)
{
	std::size_t end = imports.size();

	while (end > raised && imports.size() - end < other_columns &&
		   series_in(imports[end - 1].counter) != series)
		end--;
	raise_counters_up_to(end);
}

void
roll_back_imports(SubTransactionId aborted)
{
	imports.roll_back(aborted);
	raised = std::min(raised, imports.size());
}

void
forget_imports()
{
	imports.forget();
	last_counter = nullptr;
	raised = 0;
}

} // namespace serialgrain
