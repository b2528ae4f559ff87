#include <algorithm>

#include "pg/series/held_numbers.h"

#include "pg/series/rights.h"
#include "pg/tables/write_offs.h"

extern "C"
{
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

// The search of one table for a scope's rows.
struct ScopeSearch
{
	Relation index = nullptr;
	int key_count = 0;
	ScanKeyData keys[max_scope_columns];
	uint32 scopes_used = 0; // a bit for each scope column among the keys
};

ScopeSearch
search_with(const UsableIndex &index, const Declaration &declaration, const Datum *values)
{
	ScopeSearch search;

	for (int key = 0; key < index.plain_keys && key == search.key_count; key++)
		for (std::size_t scope = 0; scope < declaration.scope_count(); scope++)
			if (declaration.scope_column(scope).number == index.column(key) &&
				key == search.key_count && (search.scopes_used & 1U << scope) == 0)
			{
				search.index = index.relation;
				search.keys[search.key_count++] = index.equal_to(key, values[scope]);
				search.scopes_used |= 1U << scope;
			}
	return search;
}

// False if no row of the table can have those scopes.
bool
find_values(const Declaration &declaration, const NameParts &counter, Datum *values)
{
	if (std::max<std::size_t>(declaration.scope_count(), 1) != counter.scope_count)
		return false;
	for (std::size_t scope = 0; scope < declaration.scope_count(); scope++)
	{
		const std::optional<Datum> value =
			value_printed_as(declaration.scope_column(scope).type, counter.scopes[scope].view());

		if (!value)
			return false;
		values[scope] = *value;
	}
	return true;
}

void
add_rows(LatestRows rows, Declaration &declaration, HeldNumbers &held)
{
	rows.for_each(
		[&](TupleTableSlot *row)
		{
			if (!slot_attisnull(row, declaration.number_column().number))
				held.add(declaration, row);
		});
}

} // namespace

std::optional<Held>
HeldNumbers::find(std::string_view counter, SeriesKey series)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "held numbers", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	NameParts parts;

	// A table may have joined the series since this transaction last took a new lock.
	AcceptInvalidationMessages();
	if (split_name(counter, parts))
		for (const Member &member : rightful_members(series))
			read_scope(member, parts);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);

	const Entry *entry = entry_for(counter, HASH_FIND);

	return entry != nullptr ? std::optional(entry->held) : std::nullopt;
}

std::optional<Held>
HeldNumbers::find_used(std::string_view counter, SeriesKey series)
{
	const std::optional<Held> rows = find(counter, series);
	WriteOffs written_off(counter);

	if (written_off.empty())
		return rows;

	Held used = rows.value_or(Held{max_number, 0});

	used.lowest = std::min(used.lowest, written_off.lowest());
	used.highest = std::max(used.highest, written_off.highest());
	if (written_off.sealed_number() > used.sealed_number)
	{
		used.sealed_number = written_off.sealed_number();
		used.seal = written_off.seal();
	}
	return used;
}

// Each table is unlocked at once, as a series may have more partitions than there is room for
// locks.
void
HeldNumbers::read_scope(const Member &member, const NameParts &counter)
{
	if (get_rel_relkind(member.relation) != RELKIND_RELATION ||
		isOtherTempNamespace(get_rel_namespace(member.relation)))
		return;

	Relation relation = try_table_open(member.relation, AccessShareLock);

	if (relation == nullptr)
		return;
	if (const Trigger *trigger = Triggers(relation).with_oid(member.trigger))
		read_scope(relation, *trigger, counter);
	table_close(relation, AccessShareLock);
}

void
HeldNumbers::read_scope(Relation relation, const Trigger &trigger, const NameParts &counter)
{
	Declaration declaration(relation, trigger, Declaration::Use::reading);
	Datum values[max_scope_columns];

	if (!declaration.is_traceable() || !find_values(declaration, counter, values))
		return;

	if (may_be_half_altered(relation))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot start a counter of table \"%s\" from within ALTER TABLE",
					   RelationGetRelationName(relation)));

	Array<UsableIndex> indexes = open_usable_indexes(relation, declaration.number_column().number);
	ScopeSearch best;

	for (const UsableIndex &index : indexes)
		if (const ScopeSearch search = search_with(index, declaration, values);
			search.key_count > best.key_count)
			best = search;
	if (is_first_read(trigger.tgoid, counter, best.scopes_used))
		add_rows(LatestRows(relation, best.index, best.keys, best.key_count, view_), declaration,
				 *this);
	close_indexes(indexes);
}

bool
HeldNumbers::is_first_read(Oid trigger, const NameParts &counter, uint32 scopes_used)
{
	// No name holds a zero byte, and its scopes are shorter than it is by their braces.
	struct Read
	{
		Oid trigger;
		char scopes[max_name_bytes + 1];
	} read = {trigger, {}};
	char *end = read.scopes;
	bool found = false;

	for (std::size_t scope = 0; scope < counter.scope_count; scope++)
		if ((scopes_used & 1U << scope) != 0)
			end += counter.scopes[scope].view().copy(end, max_name_bytes) + 1;
	if (reads_ == nullptr)
		reads_ = create_hash_table<Read, Read>("scopes read", memory_);
	hash_search(reads_, &read, HASH_ENTER, &found);
	return !found;
}

void
HeldNumbers::add_table(Relation relation, Declaration &declaration)
{
	add_rows(LatestRows(relation), declaration, *this);
}

HeldNumbers::Entry *
HeldNumbers::entry_for(std::string_view counter, HASHACTION action, bool *found)
{
	NameKey key;

	if (by_name_ == nullptr)
		by_name_ = create_hash_table<NameKey, Entry>("held numbers", memory_, HASH_STRINGS);
	key[counter.copy(key, max_name_bytes)] = '\0';
	return static_cast<Entry *>(hash_search(by_name_, key, action, found));
}

Held *
HeldNumbers::add(const Document &document)
{
	if (!document.number)
		return nullptr;

	bool found = false;
	Entry *entry = entry_for(document.counter, HASH_ENTER, &found);
	Held &held = entry->held;

	if (!found)
	{
		held = {*document.number, *document.number, std::nullopt};
		entries_.append(entry, memory_);
	}
	held.lowest = std::min(held.lowest, *document.number);
	held.highest = std::max(held.highest, *document.number);
	if (document.day && !DATE_NOT_FINITE(*document.day))
		held.latest_day = std::max(held.latest_day, document.day);
	return &held;
}

void
HeldNumbers::add(Declaration &declaration, TupleTableSlot *row)
{
	const Document document = declaration.read(row);
	Held *held = add(document);

	if (held == nullptr || !declaration.seal_column() || document.number <= held->sealed_number)
		return;

	const std::optional<std::string_view> seal = declaration.stored_seal(row);
	MemoryContext caller = MemoryContextSwitchTo(memory_);

	if (held->seal != nullptr)
		pfree(const_cast<char *>(held->seal));
	held->sealed_number = *document.number;
	held->seal = seal ? pnstrdup(seal->data(), seal->size()) : nullptr;
	MemoryContextSwitchTo(caller);
}

} // namespace serialgrain
