// The hash of all that a document seals, its lines included, and the default seal that is made of
// it. Both are stored formats, which docs/seals.md defines.
#pragma once

#include "pg/seal/field.h"
#include "pg/seal/key_search.h"
#include "pg/series/declaration.h"

namespace serialgrain
{

// Lives in the memory context that it was made in. It locks the tables of the lines.
class Fingerprinter
{
public:
	Fingerprinter(Relation relation, const Trigger &trigger, const Declaration &declaration);
	void close();

	// A bytea, in the current memory context. With no snapshot, it reads the latest lines.
	Datum of(TupleTableSlot *row, Snapshot snapshot);

private:
	struct Lines
	{
		KeyColumns document_key;
		KeySearch search;
		Array<Array<Field>> fields; // of each part
	};

	// Both are null for the date of a table that has none.
	struct Item
	{
		Field *field;
		Lines *lines;
	};

	void add_column(Relation relation, const char *spelling, const TriggerOptions &options);
	static void append_lines(StringInfo content, Lines &lines, TupleTableSlot *row,
							 Snapshot snapshot);

	Array<Item> items_;
};

static_assert(need_no_destructor<Fingerprinter>);

const char *default_seal(const char *previous, Datum fingerprint);

} // namespace serialgrain
