#include <algorithm>

#include "pg/seal/key_search.h"

#include "pg/series/columns.h"

extern "C"
{
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace serialgrain
{
namespace
{

Datum
widened(Datum value, Oid type)
{
	if (type == INT2OID)
		return Int64GetDatum(DatumGetInt16(value));
	return type == INT4OID ? Int64GetDatum(DatumGetInt32(value)) : value;
}

// A value that does not fit becomes another, and matches() then rejects the rows that it finds.
Datum
narrowed(Datum value, Oid type)
{
	if (type == INT2OID)
		return Int16GetDatum(static_cast<int16>(DatumGetInt64(value)));
	return type == INT4OID ? Int32GetDatum(static_cast<int32>(DatumGetInt64(value))) : value;
}

Oid
type_in_key(Oid type)
{
	type = getBaseType(type);
	if (integer_limit(type) != 0)
		return INT8OID;
	return type == VARCHAROID ? TEXTOID : type;
}

} // namespace

void
require_like_types(Oid one, Oid other, const char *column)
{
	if (type_in_key(one) != type_in_key(other))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" of sealed lines differs in type from their document's key",
					   column));
}

KeyColumns::KeyColumns(Relation relation, const List *names) : count_(list_length(names))
{
	for (int index = 0; index < count_; index++)
	{
		const int number =
			attnameAttNum(relation, static_cast<char *>(list_nth(names, index)), false);

		if (number == InvalidAttrNumber)
			elog(ERROR, "table \"%s\" lacks a column of its key",
				 RelationGetRelationName(relation));

		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);
		TypeCacheEntry *type =
			lookup_type_cache(getBaseType(attribute->atttypid), TYPECACHE_EQ_OPR_FINFO);

		if (!OidIsValid(type->eq_opr_finfo.fn_oid))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("type %s has no equality", format_type_be(type->type_id)));
		columns_[index] = {static_cast<AttrNumber>(number), attribute->attcollation, type};
	}
}

bool
KeyColumns::read(TupleTableSlot *row, Key &key) const
{
	bool is_null = false;

	for (int index = 0; index < count_ && !is_null; index++)
		key.values[index] = widened(slot_getattr(row, columns_[index].number, &is_null),
									columns_[index].type->type_id);
	return !is_null;
}

bool
KeyColumns::matches(TupleTableSlot *row, const Key &key) const
{
	Key held;

	if (!read(row, held))
		return false;
	for (int index = 0; index < count_; index++)
	{
		const Column &column = columns_[index];
		const bool is_equal =
			integer_limit(column.type->type_id) != 0
				? DatumGetInt64(held.values[index]) == DatumGetInt64(key.values[index])
				: DatumGetBool(FunctionCall2Coll(&column.type->eq_opr_finfo, column.collation,
												 held.values[index], key.values[index]));

		if (!is_equal)
			return false;
	}
	return true;
}

Key
KeyColumns::copy_of(const Key &key) const
{
	Key copy{};

	for (int index = 0; index < count_; index++)
	{
		const TypeCacheEntry *type = columns_[index].type;

		copy.values[index] = integer_limit(type->type_id) != 0
								 ? Int64GetDatum(DatumGetInt64(key.values[index]))
								 : datumCopy(key.values[index], type->typbyval, type->typlen);
	}
	return copy;
}

int
KeyColumns::scan_keys(const UsableIndex &index, const Key &key, ScanKey keys) const
{
	int count = 0;

	for (; count < index.plain_keys; count++)
	{
		const Column *column =
			std::find_if(columns_, columns_ + count_,
						 [&](const Column &ours) { return ours.number == index.column(count); });

		if (column == columns_ + count_)
			break;
		keys[count] =
			index.equal_to(count, narrowed(key.values[column - columns_], column->type->type_id));
	}
	return count;
}

KeySearch::KeySearch(Oid table, const List *column_names, LOCKMODE mode)
{
	LockRelationOid(table, mode);

	const List *tables = with_partitions(table, mode);

	for (int index = 0; index < list_length(tables); index++)
	{
		Relation part = relation_open(list_nth_oid(tables, index), NoLock);

		if (part->rd_rel->relkind == RELKIND_RELATION)
			parts_.append({part, KeyColumns(part, column_names),
						   open_usable_indexes(part, InvalidAttrNumber)},
						  CurrentMemoryContext);
		else
			relation_close(part, NoLock);
	}
}

void
KeySearch::close()
{
	for (Part &part : parts_)
	{
		close_indexes(part.indexes);
		relation_close(part.relation, NoLock);
	}
}

LatestRows
KeySearch::candidates(Part &part, const Key &key, Snapshot snapshot)
{
	ScanKeyData keys[INDEX_MAX_KEYS];
	const UsableIndex *best = nullptr;
	int most = 0;

	for (const UsableIndex &index : part.indexes)
		if (const int count = part.columns.scan_keys(index, key, keys); count > most)
		{
			best = &index;
			most = count;
		}
	if (best != nullptr)
		part.columns.scan_keys(*best, key, keys);
	return LatestRows(part.relation, best != nullptr ? best->relation : nullptr, keys, most,
					  RowView::as_of(snapshot));
}

} // namespace serialgrain
