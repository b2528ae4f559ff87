#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "pg/serial/kept_columns.h"

extern "C"
{
#include "utils/memutils.h"
}

namespace serialgrain
{
namespace
{

uint64 invalidations = 0;

// The column points into its trigger's arguments, and the statement's own copy would not last.
Trigger
with_own_arguments(Trigger trigger)
{
	auto *arguments = static_cast<char **>(palloc(trigger.tgnargs * sizeof(char *)));

	std::transform(trigger.tgargs, trigger.tgargs + trigger.tgnargs, arguments, pstrdup);
	trigger.tgargs = arguments;
	return trigger;
}

struct Kept
{
	Kept(Relation table, const Trigger &original)
		: relation(table), trigger(with_own_arguments(original)), column(table, trigger)
	{
	}

	// A statement goes on with the triggers that it began with, so the count alone does not prove
	// that the arguments are today's.
	bool serves(Relation table, const Trigger &other) const
	{
		return made_after == invalidations && relation == table &&
			   std::equal(trigger.tgargs, trigger.tgargs + trigger.tgnargs, other.tgargs,
						  other.tgargs + other.tgnargs,
						  [](const char *one, const char *two) { return strcmp(one, two) == 0; });
	}

	// Set first, so that an invalidation that arrives while the column is checked is not lost.
	uint64 made_after = invalidations;
	MemoryContext memory = CurrentMemoryContext;
	MemoryContextCallback on_return{};
	Relation relation;
	Trigger trigger;
	SerialColumn column;
};

static_assert(need_no_destructor<Kept>);

// Those that no statement has borrowed, the latest first. Nulls may lie between them.
std::array<Kept *, max_kept_columns> idle{};

void
discard(Kept *kept)
{
	if (kept != nullptr)
		MemoryContextDelete(kept->memory);
}

void
give_back(void *borrowed)
{
	auto *kept = static_cast<Kept *>(borrowed);

	for (auto place = idle.begin(); kept != nullptr && place != idle.end(); place++)
		std::swap(kept, *place);
	discard(kept);
}

// Null if there is none that still serves.
Kept *
take_idle(Relation relation, const Trigger &trigger)
{
	const auto place = std::find_if(
		idle.begin(), idle.end(),
		[&](const Kept *each) { return each != nullptr && each->trigger.tgoid == trigger.tgoid; });
	Kept *kept = place != idle.end() ? std::exchange(*place, nullptr) : nullptr;

	if (kept != nullptr && kept->serves(relation, trigger))
		return kept;
	discard(kept);
	return nullptr;
}

// After an error, its memory goes with the statement's.
Kept *
make(Relation relation, const Trigger &trigger, MemoryContext statement)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(statement, "serialgrain column", ALLOCSET_SMALL_SIZES));
	Kept *kept = new (palloc(sizeof(Kept))) Kept(relation, trigger);

	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(kept->memory, TopMemoryContext);
	return kept;
}

} // namespace

SerialColumn &
borrow_column(Relation relation, const Trigger &trigger, MemoryContext statement)
{
	Kept *kept = take_idle(relation, trigger);

	if (kept == nullptr)
		kept = make(relation, trigger, statement);
	kept->on_return = {give_back, kept, nullptr};
	MemoryContextRegisterResetCallback(statement, &kept->on_return);
	kept->column.begin_statement(statement);
	return kept->column;
}

void
forget_kept_columns()
{
	invalidations++;
}

} // namespace serialgrain
