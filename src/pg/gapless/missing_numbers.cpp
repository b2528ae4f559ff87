// Builds an audit's `missing` in one step. In SQL, range_agg() and each operator on its result
// would take some 300 bytes for each hole.
#include <algorithm>

#include "pg/gapless/missing_numbers.h"

#include "pg/arguments.h"
#include "pg/compat.h"

extern "C"
{
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/multirangetypes.h"
}

using namespace serialgrain;

namespace
{

// To see whether two ranges of a discrete type touch, the server builds the range between them, and
// never frees it. Ours are canonical, so it is enough to compare bounds, as for a continuous type.
TypeCacheEntry
int8range_as_continuous()
{
	TypeCacheEntry type = *lookup_type_cache(INT8RANGEOID, TYPECACHE_RANGE_INFO);

	type.rng_canonical_finfo.fn_oid = InvalidOid;
	return type;
}

// The largest bigint has no successor to bound a range with.
RangeType *
range_of(TypeCacheEntry &type, Number first, Number last)
{
	const bool is_endless = last == PG_INT64_MAX;
	RangeBound lower = {Int64GetDatum(first), false, true, true};
	RangeBound upper = {Int64GetDatum(is_endless ? 0 : last + 1), is_endless, false, false};

	return compat::serialize_range(&type, &lower, &upper);
}

} // namespace

Datum
serialgrain::multirange_of(Array<NumberRange> &ranges)
{
	if (ranges.empty())
		return PointerGetDatum(make_empty_multirange(
			INT8MULTIRANGEOID, lookup_type_cache(INT8RANGEOID, TYPECACHE_RANGE_INFO)));

	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "ranges", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	TypeCacheEntry type = int8range_as_continuous();
	auto **values = static_cast<RangeType **>(palloc(ranges.size() * sizeof(RangeType *)));
	int count = 0;

	for (const NumberRange &range : ranges)
	{
		CHECK_FOR_INTERRUPTS();
		values[count++] = range_of(type, range.first, range.last);
	}
	MemoryContextSwitchTo(caller);

	const MultirangeType *all = make_multirange(INT8MULTIRANGEOID, &type, count, values);

	MemoryContextDelete(memory);
	return PointerGetDatum(all);
}

// (neighbours, low, high)
SQL_FUNCTION(serialgrain_missing_numbers)
{
	ArrayType *neighbours = PG_GETARG_ARRAYTYPE_P(0);
	const Number low = PG_GETARG_INT64(1);
	const Number high = PG_GETARG_INT64(2);
	Array<NumberRange> ranges;
	ArrayIterator numbers = array_create_iterator(neighbours, 0, nullptr);
	NullableDatum below = {};
	NullableDatum above = {};

	while (array_iterate(numbers, &below.value, &below.isnull) &&
		   array_iterate(numbers, &above.value, &above.isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if ((!below.isnull && DatumGetInt64(below.value) >= high) ||
			(!above.isnull && DatumGetInt64(above.value) <= low))
			continue;

		const Number first =
			below.isnull ? low : std::max<Number>(low, DatumGetInt64(below.value) + 1);
		const Number last =
			above.isnull ? high : std::min<Number>(high, DatumGetInt64(above.value) - 1);

		if (first <= last)
			ranges.append({first, last}, CurrentMemoryContext);
	}

	const Datum missing = multirange_of(ranges);

	if (!ranges.empty())
		pfree(ranges.begin());
	return missing;
}
