#include "pg/serial/imports.h"

#include "pg/counter/draw.h"
#include "pg/savepoint_log.h"
#include "pg/series/held_numbers.h"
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
	// The counters went with the extension if this transaction has dropped that.
	if (likely(imports.size() == 0) || !OidIsValid(find_table(Table::counters)))
		return;

	HeldNumbers imported;

	for (std::size_t index = 0; index < imports.size(); index++)
		imported.add({imports[index].counter, imports[index].number, std::nullopt});
	imported.for_each(
		[](std::string_view counter, const Held &held) {
			run_command("INSERT", counter, {Verb::advance, held.highest});
		});

	// Only now, since a savepoint may survive an error above.
	while (imports.size() > 0)
		imports.take_last();
}

void
roll_back_imports(SubTransactionId aborted)
{
	imports.roll_back(aborted);
}

void
forget_imports()
{
	imports.forget();
	last_counter = nullptr;
}

} // namespace serialgrain
