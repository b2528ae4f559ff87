#include <algorithm>

#include "pg/tables/write_offs.h"

#include "pg/arguments.h"
#include "pg/tables/tables.h"

extern "C"
{
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

// Until its update, a database has no such table.
WriteOffs::WriteOffs(std::string_view counter)
{
	if (!OidIsValid(find_table(Table::write_offs)))
		return;

	OwnTable table;
	ScanKeyData key;

	LockRelationOid(require_table(Table::write_offs), AccessShareLock);
	table.open(Table::write_offs, require_table(Table::write_offs));
	ScanKeyInit(&key, table.number_of(Column::name), BTEqualStrategyNumber, F_TEXTEQ,
				text_datum(counter));

	const Oid index = get_relname_relid("write_offs_name", RelationGetNamespace(table.relation()));
	SysScanDesc scan =
		systable_beginscan(table.relation(), index, OidIsValid(index), SnapshotSelf, 1, &key);

	while (HeapTuple row = systable_getnext(scan))
	{
		const auto value_of = [&](Column column)
		{
			bool is_null = false;

			return compat::column_of(row, table.number_of(column),
									 RelationGetDescr(table.relation()), &is_null);
		};

		CHECK_FOR_INTERRUPTS();
		add_numbers(value_of(Column::numbers));
		add_seals(value_of(Column::sealed_numbers), value_of(Column::seals));
	}
	systable_endscan(scan);
	table.close();
	merge_ranges();
}

// A range of integers is stored with its lower bound and without its upper one.
void
WriteOffs::add_numbers(Datum multirange)
{
	const MultirangeType *numbers = DatumGetMultirangeTypeP(multirange);
	TypeCacheEntry *type = lookup_type_cache(INT8RANGEOID, TYPECACHE_RANGE_INFO);

	for (uint32 index = 0; index < numbers->rangeCount; index++)
	{
		RangeBound lower;
		RangeBound upper;

		multirange_get_bounds(type, numbers, index, &lower, &upper);
		ranges_.append({lower.infinite ? 1 : DatumGetInt64(lower.val),
						upper.infinite ? max_number : DatumGetInt64(upper.val) - 1},
					   CurrentMemoryContext);
	}
}

void
WriteOffs::add_seals(Datum numbers, Datum seals)
{
	ArrayIterator each_number = array_create_iterator(DatumGetArrayTypeP(numbers), 0, nullptr);
	ArrayIterator each_seal = array_create_iterator(DatumGetArrayTypeP(seals), 0, nullptr);
	NullableDatum number = {};
	NullableDatum seal = {};

	while (array_iterate(each_number, &number.value, &number.isnull) &&
		   array_iterate(each_seal, &seal.value, &seal.isnull))
		if (!number.isnull && !seal.isnull && DatumGetInt64(number.value) > sealed_number_)
		{
			sealed_number_ = DatumGetInt64(number.value);
			seal_ = TextDatumGetCString(seal.value);
		}
}

// Rows can overlap, as after a restore into a database that had them already.
void
WriteOffs::merge_ranges()
{
	Array<Span> merged;

	std::sort(ranges_.begin(), ranges_.end(),
			  [](const Span &one, const Span &other) { return one.first < other.first; });
	for (const Span &range : ranges_)
		if (!merged.empty() && range.first <= merged.back().last)
			merged.back().last = std::max(merged.back().last, range.last);
		else
			merged.append(range, CurrentMemoryContext);
	ranges_ = merged;
}

bool
WriteOffs::contains(Number number)
{
	const Span *range = std::partition_point(
		ranges_.begin(), ranges_.end(), [=](const Span &other) { return other.last < number; });

	return range != ranges_.end() && range->first <= number;
}

} // namespace serialgrain
