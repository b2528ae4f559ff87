// What the rows say of their counters. A counter that has no row of its own continues from this.
#pragma once

#include <optional>
#include <string_view>

#include "pg/hash_table.h"
#include "pg/series/declaration.h"
#include "pg/series/directory.h"
#include "pg/series/latest_rows.h"

namespace serialgrain
{

// The numbers of one counter.
struct Held
{
	Number lowest;
	Number highest;
	std::optional<DateADT> latest_day{};
	Number sealed_number = 0;   // the highest of those that should have a seal
	const char *seal = nullptr; // of that number; null if its row lacks one
};

// Lives in the memory context that it was made in.
class HeldNumbers
{
public:
	HeldNumbers() : HeldNumbers(RowView{}) {}
	explicit HeldNumbers(RowView view) : memory_(CurrentMemoryContext), view_(view) {}

	// Reads the latest rows of that counter's scope, in every table of the series. A table is read
	// whole if no index begins with a scope column. Nothing is read twice, so that a statement that
	// starts many counters stays linear. A counter that has moved on since has a row by then.
	std::optional<Held> find(std::string_view counter, SeriesKey series);

	// The same, with the numbers that are written off.
	std::optional<Held> find_used(std::string_view counter, SeriesKey series);

	// These collect numbers from rows that the caller knows of.
	Held *add(const Document &document);                     // null if it has no number
	void add(Declaration &declaration, TupleTableSlot *row); // which has a number
	void add_table(Relation relation, Declaration &declaration);

	// For each counter of the rows read so far: visit(name, held).
	template <typename Visitor>
	void for_each(Visitor visit)
	{
		for (const Entry *entry : entries_)
			visit(std::string_view(entry->name), entry->held);
	}

private:
	using NameKey = char[max_name_bytes + 1];

	struct Entry
	{
		NameKey name;
		Held held;
	};

	Entry *entry_for(std::string_view counter, HASHACTION action, bool *found = nullptr);
	void read_scope(const Member &member, const NameParts &counter);
	void read_scope(Relation relation, const Trigger &trigger, const NameParts &counter);
	bool is_first_read(Oid trigger, const NameParts &counter, uint32 scopes_used);

	MemoryContext memory_;
	RowView view_; // for find()
	HTAB *by_name_ = nullptr;
	Array<Entry *> entries_;
	HTAB *reads_ = nullptr;
};

static_assert(need_no_destructor<HeldNumbers>);

} // namespace serialgrain
