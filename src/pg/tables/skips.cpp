#include "pg/tables/skips.h"

#include "pg/tables/tables.h"

extern "C"
{
#include "access/table.h"
#include "catalog/pg_index.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{

namespace
{

// Such an index can refuse a row, or make its writer wait for another transaction.
bool
has_unique_or_exclusion_index(Relation relation)
{
	List *indexes = RelationGetIndexList(relation);
	bool found = false;

	for (int position = 0; !found && position < list_length(indexes); position++)
	{
		HeapTuple row =
			SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, position)));

		if (!HeapTupleIsValid(row))
			continue;

		const auto *index = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));

		found = index->indisunique || index->indisexclusion;
		ReleaseSysCache(row);
	}
	list_free(indexes);
	return found;
}

} // namespace

bool
lock_skips()
{
	const Oid relation = try_lock_table(Table::skips, RowExclusiveLock);

	if (!OidIsValid(relation))
		return false;

	Relation skips = table_open(relation, NoLock);
	const bool takes_rows = is_usable(Table::skips, skips) && !has_unique_or_exclusion_index(skips);

	table_close(skips, NoLock);
	return takes_rows;
}

void
record_skip(std::string_view name, const Skip &skip)
{
	OwnTable table;

	assert(!skip.empty());
	table.open(Table::skips, require_table(Table::skips));
	table.begin_row();
	table.set(Column::name, PointerGetDatum(cstring_to_text_with_len(
								name.data(), static_cast<int>(name.size()))));
	table.set(Column::after, Int64GetDatum(skip.after));
	table.set(Column::through, Int64GetDatum(skip.through));
	table.set(Column::noticed_at, TimestampTzGetDatum(GetCurrentTimestamp()));
	table.insert();
	table.close();
}

bool
try_record_skip(std::string_view name, const Skip &skip)
{
	if (skip.empty())
		return true;
	if (!lock_skips())
		return false;
	record_skip(name, skip);
	return true;
}

} // namespace serialgrain
