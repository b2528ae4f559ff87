// Sums up a series' rows by counter, in one pass: see sql/extension/native/numbers_held.sql. It
// must give what sql/portable/numbers_held.sql gives.
#include "pg/gapless/missing_numbers.h"
#include "pg/name_index.h"
#include "pg/records.h"
#include "pg/series/documents.h"
#include "pg/series/number_sorter.h"

extern "C"
{
#include "catalog/pg_type.h"
#include "funcapi.h"
}

using namespace serialgrain;

namespace
{

// Days as they are sorted: a null comes after infinity, and no finite date is near either.
constexpr int32 no_day = PG_INT32_MAX;

int32
sortable(std::optional<DateADT> day)
{
	return day ? std::min(*day, no_day - 1) : no_day;
}

constexpr int unreadable_numbers_shown = 5;

// The first or the last of a counter's rows. Its text is replaced for each row that comes in order.
struct EndRow
{
	Number number = 0;
	int32 day = 0;
	uint32 size = 0;
	char *bytes = nullptr;

	std::string_view printed() const { return {bytes, size}; }
	auto place() const { return std::tuple(number, day, printed()); }

	void replace(const NumberSorter::Entry &entry, std::string_view text, MemoryContext memory)
	{
		if (text.size() != size)
			bytes = static_cast<char *>(bytes == nullptr ? MemoryContextAlloc(memory, text.size())
														 : repalloc(bytes, text.size()));
		number = entry.number;
		day = entry.day;
		size = static_cast<uint32>(text.copy(bytes, text.size()));
	}
};

// What can be told of a counter's rows in any order.
struct Tally
{
	std::optional<bool> minds_unreadable;
	Number rows = 0;
	EndRow first;
	EndRow last;
	DateADT earliest_day = DATEVAL_NOEND;
	DateADT latest_day = DATEVAL_NOBEGIN;
	Number unreadable = 0;
	Number unnumbered = 0;
	List *unreadable_numbers = NIL; // the lowest few, in order

	void add_readable(const NumberSorter::Entry &entry, std::optional<DateADT> day,
					  std::string_view printed, MemoryContext memory);
	void add_unreadable(std::string_view printed, MemoryContext memory);
};

void
Tally::add_readable(const NumberSorter::Entry &entry, std::optional<DateADT> day,
					std::string_view printed, MemoryContext memory)
{
	const std::tuple place(entry.number, entry.day, printed);

	if (first.number == 0 || place < first.place())
		first.replace(entry, printed, memory);
	if (place > last.place())
		last.replace(entry, printed, memory);
	if (day && !DATE_NOT_FINITE(*day))
	{
		earliest_day = std::min(earliest_day, *day);
		latest_day = std::max(latest_day, *day);
	}
}

void
Tally::add_unreadable(std::string_view printed, MemoryContext memory)
{
	int place = list_length(unreadable_numbers);

	unreadable++;
	while (place > 0 && printed < static_cast<char *>(list_nth(unreadable_numbers, place - 1)))
		place--;
	if (place == unreadable_numbers_shown)
		return;

	MemoryContext caller = MemoryContextSwitchTo(memory);

	if (list_length(unreadable_numbers) == unreadable_numbers_shown)
	{
		pfree(llast(unreadable_numbers));
		unreadable_numbers = list_delete_last(unreadable_numbers);
	}
	unreadable_numbers =
		list_insert_nth(unreadable_numbers, place, pnstrdup(printed.data(), printed.size()));
	MemoryContextSwitchTo(caller);
}

// What only the order of a counter's numbers tells.
struct Faults
{
	Array<Number> holes; // the numbers below and above each
	Array<NumberRange> repeated;
	Number out_of_order = 0;

	void add_neighbours(const NumberSorter::Entry &below, const NumberSorter::Entry &above);
	NullableDatum holes_as_array();
};

void
Faults::add_neighbours(const NumberSorter::Entry &below, const NumberSorter::Entry &above)
{
	if (above.number == below.number)
	{
		if (!repeated.empty() && above.number - 1 <= repeated.back().last)
			repeated.back().last = above.number;
		else
			repeated.append({above.number, above.number}, CurrentMemoryContext);
		return;
	}
	if (above.number - 1 > below.number)
	{
		holes.append(below.number, CurrentMemoryContext);
		holes.append(above.number, CurrentMemoryContext);
	}
	if (above.day < below.day && below.day != no_day)
		out_of_order++;
}

NullableDatum
Faults::holes_as_array()
{
	if (holes.empty())
		return null_field;

	const std::size_t bytes = ARR_OVERHEAD_NONULLS(2) + holes.size() * sizeof(Number);
	auto *array = static_cast<ArrayType *>(palloc0(bytes));

	SET_VARSIZE(array, bytes);
	ARR_NDIM(array) = 2;
	ARR_ELEMTYPE(array) = INT8OID;
	ARR_DIMS(array)[0] = static_cast<int>(holes.size() / 2);
	ARR_DIMS(array)[1] = 2;
	std::fill_n(ARR_LBOUND(array), 2, 1);
	memcpy(ARR_DATA_PTR(array), holes.begin(), holes.size() * sizeof(Number));
	return {PointerGetDatum(array), false};
}

void
return_tally(std::string_view counter, const Tally &tally, Faults &faults, ReturnSetInfo &result)
{
	const auto only_if = [](bool is_known, auto value)
	{ return is_known ? field(value) : null_field; };
	const bool has_numbers = tally.first.number != 0;
	const bool has_days = tally.earliest_day <= tally.latest_day;

	append_record(result, {only_if(!counter.empty(), counter),
						   field(tally.rows),
						   only_if(has_numbers, tally.first.number),
						   only_if(has_numbers, tally.last.number),
						   only_if(has_days, tally.latest_day),
						   faults.holes_as_array(),
						   {multirange_of(faults.repeated), false},
						   field(faults.out_of_order),
						   field(tally.unreadable),
						   field(tally.unnumbered),
						   field(tally.minds_unreadable),
						   only_if(has_days, tally.earliest_day),
						   only_if(has_numbers, tally.first.printed()),
						   only_if(has_numbers, tally.last.printed()),
						   only_if(tally.unreadable > 0, tally.unreadable_numbers)});
}

// Lives in the memory context that it was made in.
class Pass
{
public:
	void add(Declaration &declaration, TupleTableSlot *row, RowKind kind);
	void finish(ReturnSetInfo &result);

private:
	MemoryContext memory_ = CurrentMemoryContext;
	NameIndex counters_;   // '' stands for the rows that have none
	Array<Tally> tallies_; // by their counters' ids
	NumberSorter sorter_;
};

static_assert(need_no_destructor<Pass, Tally, Faults>);

void
Pass::add(Declaration &declaration, TupleTableSlot *row, RowKind kind)
{
	const Document document = declaration.read(row);
	const bool minds_unreadable = !declaration.options().ignores_unreadable;
	const uint32 id = counters_.id_of(document.counter);

	if (id == tallies_.size())
		tallies_.append({}, memory_);

	Tally &tally = tallies_[id];

	// In SQL, a draft's share of this is null unless the table ignores what it cannot read.
	if (!tally.minds_unreadable && (kind != RowKind::draft || !minds_unreadable))
		tally.minds_unreadable = false;
	if (kind != RowKind::numbered)
	{
		tally.unnumbered += kind == RowKind::unnumbered ? 1 : 0;
		return;
	}

	tally.rows++;
	if (document.number)
	{
		const NumberSorter::Entry entry{id, sortable(document.day), *document.number};

		tally.add_readable(entry, document.day, declaration.stored_text(row), memory_);
		sorter_.add(entry);
		return;
	}
	tally.add_unreadable(declaration.stored_text(row), memory_);
	if (minds_unreadable)
		tally.minds_unreadable = true;
}

void
Pass::finish(ReturnSetInfo &result)
{
	MemoryContext memory = AllocSetContextCreate(memory_, "counter", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	sorter_.sort();

	const NumberSorter::Entry *entry = sorter_.next();

	for (uint32 id = 0; id < tallies_.size(); id++)
	{
		std::optional<NumberSorter::Entry> below;
		Faults faults;

		CHECK_FOR_INTERRUPTS();
		for (; entry != nullptr && entry->counter == id; entry = sorter_.next())
		{
			if (below)
				faults.add_neighbours(*below, *entry);
			below = *entry;
		}
		return_tally(counters_.name(id), tallies_[id], faults, result);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(caller);
	sorter_.close();
}

// Calls visit(trigger, parts) for each stretch of `parts` that stands beside one of `triggers`.
template <typename Visitor>
void
for_each_trigger(Datum triggers, Datum parts, Visitor visit)
{
	ArrayIterator each_trigger = array_create_iterator(DatumGetArrayTypeP(triggers), 0, nullptr);
	ArrayIterator each_part = array_create_iterator(DatumGetArrayTypeP(parts), 0, nullptr);
	NullableDatum trigger{};
	NullableDatum part{};

	const auto step = [&]
	{
		return array_iterate(each_trigger, &trigger.value, &trigger.isnull) &&
			   array_iterate(each_part, &part.value, &part.isnull);
	};

	for (bool has_more = step(); has_more;)
	{
		const Oid id = DatumGetObjectId(trigger.value);
		ArrayBuildState *own = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);

		for (; has_more && DatumGetObjectId(trigger.value) == id; has_more = step())
			accumArrayResult(own, part.value, false, REGCLASSOID, CurrentMemoryContext);
		visit(id, makeArrayResult(own, CurrentMemoryContext));
	}
}

} // namespace

// (triggers, parts, path, scope)
SQL_FUNCTION(serialgrain_sum_up_rows)
{
	const Datum triggers = required_argument(fcinfo, 0, "triggers");
	const Datum parts = required_argument(fcinfo, 1, "parts");

	InitMaterializedSRF(fcinfo, 0);

	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "numbers held", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Pass pass;

	const auto add = [&](Declaration &declaration, TupleTableSlot *row, RowKind kind)
	{ pass.add(declaration, row, kind); };

	for_each_trigger(triggers, parts,
					 [&](Oid trigger, Datum own_parts)
					 {
						 for_each_document(trigger, own_parts, optional_text_argument(fcinfo, 2),
										   optional_text_argument(fcinfo, 3), add);
					 });
	pass.finish(*castNode(ReturnSetInfo, fcinfo->resultinfo));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return 0;
}
