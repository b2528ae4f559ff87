// Follows a foreign key in either direction: from a document to its lines, or from a line to its
// document. Like LatestRows it runs no query, so policies hide nothing and there is no 40001.
#pragma once

#include "pg/series/latest_rows.h"

extern "C"
{
#include "utils/typcache.h"
}

namespace serialgrain
{

// The values of a key. An integer is always a bigint, as the two ends may differ in width.
struct Key
{
	Datum values[INDEX_MAX_KEYS];
};

// One end of a foreign key, in a table or in a partition of it.
class KeyColumns
{
public:
	KeyColumns(Relation relation, const List *names);

	// False if a column is null. The key then refers to nothing.
	bool read(TupleTableSlot *row, Key &key) const;

	// Whether that row has the key.
	bool matches(TupleTableSlot *row, const Key &key) const;

	Key copy_of(const Key &key) const;

	// How many of the index's leading columns are ours. `keys` gets their tests.
	int scan_keys(const UsableIndex &index, const Key &key, ScanKey keys) const;

private:
	struct Column
	{
		AttrNumber number;
		Oid collation;
		TypeCacheEntry *type; // beneath any domain
	};

	int count_;
	Column columns_[INDEX_MAX_KEYS];
};

// Raises an error unless a key of the one type can be looked for among the other.
void require_like_types(Oid one, Oid other, const char *column);

// Lives in the memory context that it was made in. Its locks last until the transaction ends.
class KeySearch
{
public:
	struct Part
	{
		Relation relation;
		KeyColumns columns;
		Array<UsableIndex> indexes;
	};

	KeySearch(Oid table, const List *column_names, LOCKMODE mode);
	void close();

	// The table, or else its partitions.
	Array<Part> &parts() { return parts_; }

	// For each row with that key: visit(index of its part, row). With no snapshot, the latest rows.
	template <typename Visitor>
	void for_each(const Key &key, Snapshot snapshot, Visitor visit)
	{
		for (std::size_t index = 0; index < parts_.size(); index++)
		{
			LatestRows rows = candidates(parts_[index], key, snapshot);

			while (TupleTableSlot *row = rows.next())
				if (parts_[index].columns.matches(row, key))
					visit(index, row);
			rows.close();
		}
	}

private:
	static LatestRows candidates(Part &part, const Key &key, Snapshot snapshot);

	Array<Part> parts_;
};

static_assert(need_no_destructor<KeyColumns, KeySearch>);

} // namespace serialgrain
