#include "pg/gapless/numberer.h"

#include "pg/records.h"
#include "pg/seal/seal_function.h"
#include "pg/series/rights.h"
#include "pg/series/source.h"
#include "pg/shared_memory.h"

extern "C"
{
#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{
namespace
{

void
continue_after(const Held &rows, GaplessPosition &position)
{
	position.cover(rows.lowest, rows.highest, rows.latest_day);
	position.rebuilt_at = GetCurrentTimestamp();
}

// An ordinary counter looks at the rows only when it is new, and on several servers takes steps.
const char *
next_serial_text(Declaration &declaration, std::optional<Number> last, HeldNumbers &held)
{
	const Command draw{Verb::draw, 1, max_number, declaration.lowest_number()};
	Number next = 0;

	require_preloaded();
	if (!last)
		if (const auto rows =
				held.find(declaration.counter_name(), SeriesKey(declaration.options())))
			last = rows->highest;
	if (!draw.fits(last.value_or(0), actor_table.stride(), next))
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("the counter is exhausted"));
	return declaration.print(next);
}

} // namespace

void
rebuild(GaplessPosition &position, std::string_view counter, SeriesKey series, HeldNumbers &held)
{
	if (const std::optional<Held> rows = held.find_used(counter, series))
		continue_after(*rows, position);
}

const char *
Numberer::draw(GaplessPosition &position, TupleTableSlot *row, HeldNumbers &held)
{
	const std::string_view counter = declaration_.counter_name();

	if (unlikely(position.is_blank()))
		rebuild(position, counter, SeriesKey(declaration_.options()), held);
	for (;;)
	{
		const bool had_issued = position.has_issued();

		// The end of the range is left to the template, which can say more about it.
		const Number number = position.take(counter, 1, declaration_.lowest_number(), max_number);
		const char *printed = declaration_.print(number);

		if (likely(!taken_.contains(printed, row)))
			return printed;

		// If it is none of this counter's rows that has the text, another template printed it. The
		// counter steps over it, and has missed nothing if it has yet to begin.
		if (const auto rows = held.find_used(counter, SeriesKey(declaration_.options()));
			rows && rows->highest >= number)
			continue_after(*rows, position);
		else if (!had_issued && number < max_number)
			position.first = number + 1;
		CHECK_FOR_INTERRUPTS();
	}
}

const char *
Numberer::previous_seal(const GaplessPosition &position, const Trigger &trigger, HeldNumbers &held)
{
	if (likely(!position.last_seal.empty()))
		return pnstrdup(position.last_seal.data(), position.last_seal.size());

	const TriggerOptions &options = declaration_.options();
	const std::optional<Held> rows =
		held.find_used(declaration_.counter_name(), SeriesKey(options));

	if (!rows || rows->sealed_number == 0)
		return "";
	if (rows->seal == nullptr)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot continue the chain of seals after number %lld, which has none",
					   static_cast<long long>(rows->sealed_number)),
				errdetail("That row was imported without a seal."),
				errhint("SELECT serialgrain.alter_gapless(%s, %s);",
						quote_literal_cstr(qualified_name(documents_of(trigger, options).root)),
						quote_literal_cstr(options.number_column)));
	return pstrdup(rows->seal);
}

} // namespace serialgrain

using namespace serialgrain;

// (trigger, fields, last), for preview(). `last` is null if the counter does not exist.
SQL_FUNCTION(serialgrain_next_text)
{
	const Source table = open_source(DatumGetObjectId(required_argument(fcinfo, 0, "trigger")));
	const Datum fields = required_argument(fcinfo, 1, "fields");
	const auto last = PG_ARGISNULL(2) ? std::nullopt : std::optional(position_argument(fcinfo, 2));

	require_every_row(table.relation);

	Declaration declaration(table.relation, *table.trigger);

	require_own_series(table.relation, *table.trigger, declaration.options());

	TupleTableSlot *row = select_fields(table.relation, declaration, fields);
	GaplessPosition position{last.value_or(0), last ? std::optional<Number>(1) : std::nullopt};
	Numberer numberer(table.relation, declaration);
	HeldNumbers held;
	const char *text = declaration.is_gapless() ? numberer.draw(position, row, held)
												: next_serial_text(declaration, last, held);

	numberer.close();
	ExecDropSingleTupleTableSlot(row);
	relation_close(table.relation, NoLock);
	return CStringGetTextDatum(text);
}
