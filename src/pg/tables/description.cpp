// The one description of our tables, and the check of a database's tables against it.
#include <initializer_list>

#include "pg/tables/tables.h"

extern "C"
{
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace serialgrain
{
namespace
{

struct ColumnDescription
{
	Table table;
	Column column;
	const char *name;
	Oid type;
	bool required; // and NOT NULL. The others are nullable, and were added by an update.
};

constexpr const char *table_names[] = {"counters", "gapless_counters", "skips", "write_offs"};

constexpr ColumnDescription column_descriptions[] = {
	{Table::counters, Column::name, "name", TEXTOID, true},
	{Table::counters, Column::reserved, "reserved", INT8OID, true},
	{Table::counters, Column::used_at, "used_at", TIMESTAMPTZOID, true},
	{Table::counters, Column::leased_from, "leased_from", INT8OID, false},
	{Table::counters, Column::leased_by_publisher, "leased_by_publisher", BOOLOID, false},

	{Table::gapless_counters, Column::name, "name", TEXTOID, true},
	{Table::gapless_counters, Column::last, "last", INT8OID, true},
	{Table::gapless_counters, Column::first, "first", INT8OID, false},
	{Table::gapless_counters, Column::last_date, "last_date", DATEOID, false},
	{Table::gapless_counters, Column::rebuilt_at, "rebuilt_at", TIMESTAMPTZOID, false},
	{Table::gapless_counters, Column::last_seal, "last_seal", TEXTOID, false},

	{Table::skips, Column::name, "name", TEXTOID, true},
	{Table::skips, Column::after, "after", INT8OID, true},
	{Table::skips, Column::through, "through", INT8OID, true},
	{Table::skips, Column::noticed_at, "noticed_at", TIMESTAMPTZOID, true},

	{Table::write_offs, Column::name, "counter", TEXTOID, true},
	{Table::write_offs, Column::numbers, "numbers", INT8MULTIRANGEOID, true},
	{Table::write_offs, Column::reason, "reason", TEXTOID, true},
	{Table::write_offs, Column::written_by, "written_by", TEXTOID, true},
	{Table::write_offs, Column::written_at, "written_at", TIMESTAMPTZOID, true},
	{Table::write_offs, Column::sealed_numbers, "sealed_numbers", INT8ARRAYOID, true},
	{Table::write_offs, Column::seals, "seals", TEXTARRAYOID, true},
};

// What this process knows of a table, until the next invalidation of that relation.
struct KnownTable
{
	Oid relation;
	bool checked;
	TableLayout layout;
};

std::array<KnownTable, lengthof(table_names)> known_tables;

KnownTable &
known(Table table)
{
	return known_tables[static_cast<std::size_t>(table)];
}

// The checks below report at `level`: ERROR, or a lower one with which they return false instead.
bool
report_altered(int level, Relation relation, const char *detail = nullptr,
			   const char *cure = nullptr)
{
	ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("table serialgrain.%s has been altered", RelationGetRelationName(relation)),
			detail != nullptr ? errdetail_internal("%s", detail) : 0,
			errhint("%s", cure != nullptr
							  ? cure
							  : "Restore its columns, its primary key and its access method."));
	return false;
}

bool
check_logged(int level, Relation relation)
{
	if (!RelationIsPermanent(relation))
		return report_altered(level, relation,
							  "A crash empties an unlogged table, and numbers would repeat.",
							  psprintf("Keep it logged: ALTER TABLE serialgrain.%s SET LOGGED.",
									   RelationGetRelationName(relation)));
	return true;
}

// Our writes evaluate no default, so they could not fill a column that needs a value.
bool
check_other_columns(int level, Relation relation, const TableLayout &layout)
{
	for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(relation); number++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), number - 1);
		bool always_filled = false;

		for (const ColumnDescription &wanted : column_descriptions)
			always_filled |= wanted.required &&
							 layout.columns[static_cast<std::size_t>(wanted.column)] == number;
		if (!column->attisdropped && !always_filled &&
			(column->attnotnull || column->attgenerated != '\0' ||
			 get_typtype(column->atttypid) == TYPTYPE_DOMAIN))
			return report_altered(
				level, relation,
				psprintf("Column \"%s\" may need a value that serialgrain cannot give.",
						 NameStr(column->attname)),
				"Drop that column, or make it a plain nullable one.");
	}
	return true;
}

// Only a key on the name alone makes a lookup find the one row of a counter.
bool
check_primary_key(int level, Relation relation, TableLayout &layout)
{
	list_free(RelationGetIndexList(relation));

	const AttrNumber name = layout.columns[static_cast<std::size_t>(Column::name)];
	const Oid index = relation->rd_pkindex;
	HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool sound = false;

	if (HeapTupleIsValid(row))
	{
		const auto *key = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));

		sound = key->indnkeyatts == 1 && key->indkey.values[0] == name && key->indimmediate;
		ReleaseSysCache(row);
	}
	if (!sound)
		return report_altered(level, relation,
							  "Its primary key must be the name alone, and not deferrable.",
							  "Give it PRIMARY KEY (name) again.");
	if (TupleDescAttr(RelationGetDescr(relation), name - 1)->attcollation != C_COLLATION_OID)
		return report_altered(level, relation, "Names must be compared byte for byte.",
							  "Give column \"name\" the collation \"C\" again.");
	layout.primary_key = index;
	return true;
}

void
note_indexes(Relation relation, TableLayout &layout)
{
	const List *indexes = RelationGetIndexList(relation);

	layout.scope_index = get_relname_relid(psprintf("%s_scope", RelationGetRelationName(relation)),
										   RelationGetNamespace(relation));
	layout.has_no_other_index =
		list_length(indexes) == (list_member_oid(indexes, layout.scope_index) ? 2 : 1) &&
		OidIsValid(layout.primary_key) && get_attname(layout.primary_key, 2, true) == nullptr;
}

bool
read_layout(int level, Table table, Relation relation, TableLayout &layout)
{
	layout = {};
	if (relation->rd_rel->relam != HEAP_TABLE_AM_OID)
		return report_altered(level, relation);
	if (!check_logged(level, relation))
		return false;
	for (const ColumnDescription &wanted : column_descriptions)
	{
		if (wanted.table != table)
			continue;

		const int number = attnameAttNum(relation, wanted.name, false);

		if (number == InvalidAttrNumber && !wanted.required)
			continue;
		if (number == InvalidAttrNumber)
			return report_altered(level, relation);

		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), number - 1);

		if (column->atttypid != wanted.type || column->attgenerated != '\0' ||
			(wanted.required && !column->attnotnull))
			return report_altered(level, relation);
		layout.columns[static_cast<std::size_t>(wanted.column)] = static_cast<AttrNumber>(number);
	}
	if (!check_other_columns(level, relation, layout))
		return false;

	// These two have no key, so that a row that arrives twice stops no restore or replication.
	if (table != Table::skips && table != Table::write_offs &&
		!check_primary_key(level, relation, layout))
		return false;
	note_indexes(relation, layout);
	return true;
}

} // namespace

Oid
find_table(Table table)
{
	if (OidIsValid(known(table).relation))
		return known(table).relation;

	// Anyone could have made a table of that name while the extension was not installed.
	const Oid extension = get_extension_oid("serialgrain", true);
	const Oid relation = get_relname_relid(table_names[static_cast<std::size_t>(table)],
										   get_namespace_oid("serialgrain", true));

	if (OidIsValid(extension) && getExtensionOfObject(RelationRelationId, relation) == extension)
		known(table) = {relation, false, {}};
	return known(table).relation;
}

Oid
require_table(Table table)
{
	const Oid relation = find_table(table);

	if (!OidIsValid(relation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table serialgrain.%s does not exist",
					   table_names[static_cast<std::size_t>(table)]),
				errhint("Install it with CREATE EXTENSION serialgrain."));
	return relation;
}

Oid
try_lock_table(Table table, LOCKMODE mode)
{
	const Oid relation = find_table(table);

	if (!OidIsValid(relation) || !ConditionalLockRelationOid(relation, mode))
		return InvalidOid;

	// Taking the lock has brought us up to date, and the table may be gone.
	if (find_table(table) == relation)
		return relation;
	UnlockRelationOid(relation, mode);
	return InvalidOid;
}

bool
identify_table(Oid relation, Table &table)
{
	for (const Table candidate : {Table::counters, Table::gapless_counters, Table::skips})
		if (find_table(candidate) == relation)
		{
			table = candidate;
			return true;
		}
	return false;
}

void
check_table(Table table)
{
	const Oid relation = require_table(table);

	if (known(table).checked || !OidIsValid(try_lock_table(table, AccessShareLock)))
		return;

	OwnTable opened;

	opened.open(table, relation);
	opened.close();
	UnlockRelationOid(relation, AccessShareLock);
}

bool
is_usable(Table table, Relation relation)
{
	TableLayout layout{};

	return read_layout(DEBUG1, table, relation, layout);
}

void
refuse_unlogged_tables()
{
	for (const Table table :
		 {Table::counters, Table::gapless_counters, Table::skips, Table::write_offs})
	{
		const Oid relation = find_table(table);

		if (!OidIsValid(relation) ||
			!CheckRelationOidLockedByMe(relation, AccessExclusiveLock, false))
			continue;

		Relation altered = table_open(relation, NoLock);

		check_logged(ERROR, altered);
		table_close(altered, NoLock);
	}
}

void
refuse_concurrent_repack(Node *statement)
{
	const RangeVar *name = compat::repacked_concurrently(statement);
	const Oid relation = name != nullptr ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	Table table{};

	if (OidIsValid(relation) && identify_table(relation, table) && table != Table::skips)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot repack serialgrain.%s concurrently", get_rel_name(relation)),
			table == Table::counters
				? errdetail("Every busy counter would skip the rest of its lease.")
				: errdetail("Transactions that began earlier would find the table empty."),
			errhint("Use REPACK without CONCURRENTLY, which holds up draws only while it runs."));
}

void
forget_tables(Oid changed_relation)
{
	for (KnownTable &table : known_tables)
		if (table.relation == changed_relation || !OidIsValid(changed_relation))
			table = {};
}

void
OwnTable::open(Table table, Oid relation)
{
	relation_ = table_open(relation, NoLock);
	memory_ = CurrentMemoryContext;
	new_row_ = MakeSingleTupleTableSlot(RelationGetDescr(relation_), &TTSOpsHeapTuple);
	executor_ = nullptr;
	indexes_ = nullptr;

	if (known(table).relation == relation && known(table).checked)
	{
		layout_ = known(table).layout;
		return;
	}

	// An invalidation that arrives while we read the catalogs clears `relation`, and is not lost.
	read_layout(ERROR, table, relation_, layout_);
	if (known(table).relation == relation)
		known(table) = {relation, true, layout_};
}

} // namespace serialgrain
