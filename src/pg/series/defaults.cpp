#include <algorithm>

#include "pg/series/defaults.h"

#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/series/catalog_cache.h"
#include "pg/series/columns.h"
#include "pg/series/trigger_catalog.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace serialgrain
{
namespace
{

struct DrawingColumn
{
	const char *name; // of the counter
	Oid relation;
	AttrNumber column;
};

CatalogCache cache;
Array<DrawingColumn> drawing_columns; // by name

// Without the casts, written or not, that lead from it to the column's type.
Node *
without_casts(Node *value)
{
	for (;;)
		if (IsA(value, RelabelType))
			value = reinterpret_cast<Node *>(castNode(RelabelType, value)->arg);
		else if (IsA(value, CoerceToDomain))
			value = reinterpret_cast<Node *>(castNode(CoerceToDomain, value)->arg);
		else if (IsA(value, FuncExpr) && (castNode(FuncExpr, value)->funcid == F_INT4_INT8 ||
										  castNode(FuncExpr, value)->funcid == F_INT2_INT8))
			value = static_cast<Node *>(linitial(castNode(FuncExpr, value)->args));
		else
			return value;
}

// Null unless the default is that function's call with a constant.
const char *
name_drawn_by(Node *value, Oid serial_next)
{
	Node *call = value != nullptr ? without_casts(value) : nullptr;

	if (call == nullptr || !IsA(call, FuncExpr) || castNode(FuncExpr, call)->funcid != serial_next)
		return nullptr;

	Node *name = static_cast<Node *>(linitial(castNode(FuncExpr, call)->args));

	if (IsA(name, NamedArgExpr))
		name = reinterpret_cast<Node *>(castNode(NamedArgExpr, name)->arg);
	name = without_casts(name);
	return IsA(name, Const) && !castNode(Const, name)->constisnull
			   ? TextDatumGetCString(castNode(Const, name)->constvalue)
			   : nullptr;
}

// Its name is null if the default draws from no counter, or is a temporary table's.
DrawingColumn
read_default(Oid oid, Oid serial_next)
{
	Relation defaults = relation_open(AttrDefaultRelationId, AccessShareLock);
	DrawingColumn found{};
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_attrdef_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));

	SysScanDesc scan = systable_beginscan(defaults, AttrDefaultOidIndexId, true, nullptr, 1, &key);
	HeapTuple row = systable_getnext(scan);
	const auto *fields =
		row != nullptr ? reinterpret_cast<Form_pg_attrdef>(GETSTRUCT(row)) : nullptr;

	if (fields != nullptr && !isAnyTempNamespace(get_rel_namespace(fields->adrelid)))
	{
		bool is_null = false;
		const Datum tree =
			compat::column_of(row, Anum_pg_attrdef_adbin, RelationGetDescr(defaults), &is_null);

		found = {name_drawn_by(static_cast<Node *>(stringToNode(TextDatumGetCString(tree))),
							   serial_next),
				 fields->adrelid, fields->adnum};
	}
	systable_endscan(scan);
	relation_close(defaults, AccessShareLock);
	return found;
}

void
list_drawing_columns(MemoryContext memory)
{
	const Oid serial_next = our_function("serial_next");
	Relation dependencies = relation_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];

	drawing_columns = {};
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(ProcedureRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(serial_next));

	SysScanDesc scan =
		systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, 2, keys);

	while (HeapTuple row = systable_getnext(scan))
		if (const auto *user = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row));
			user->classid == AttrDefaultRelationId)
			if (const DrawingColumn found = read_default(user->objid, serial_next); found.name)
				drawing_columns.append(
					{MemoryContextStrdup(memory, found.name), found.relation, found.column},
					memory);
	systable_endscan(scan);
	relation_close(dependencies, AccessShareLock);
	std::sort(drawing_columns.begin(), drawing_columns.end(),
			  [](const DrawingColumn &one, const DrawingColumn &other)
			  { return strcmp(one.name, other.name) < 0; });
}

Number
integer_in(Datum value, Oid type)
{
	return type == INT8OID   ? DatumGetInt64(value)
		   : type == INT4OID ? DatumGetInt32(value)
							 : DatumGetInt16(value);
}

// Reads one row if an index begins with the column, and otherwise them all.
Number
highest_in(Relation table, AttrNumber column, RowView view)
{
	const Oid type = getBaseType(TupleDescAttr(RelationGetDescr(table), column - 1)->atttypid);
	Array<UsableIndex> indexes = open_usable_indexes(table, column);
	const UsableIndex *index =
		std::find_if(indexes.begin(), indexes.end(),
					 [column](const UsableIndex &each) { return each.is_sorted_by(column); });
	const bool is_sorted = index != indexes.end();
	ScanKeyData has_value;
	Number highest = 0;

	ScanKeyEntryInitialize(&has_value, SK_ISNULL | SK_SEARCHNOTNULL, 1, InvalidStrategy, InvalidOid,
						   InvalidOid, InvalidOid, 0);

	LatestRows rows(table, is_sorted ? index->relation : nullptr, &has_value, 1, view);

	while (TupleTableSlot *row =
			   rows.next(is_sorted ? index->from_highest() : ForwardScanDirection))
	{
		bool is_null = false;
		const Datum value = slot_getattr(row, column, &is_null);

		highest = std::max(highest, is_null ? 0 : integer_in(value, type));
		if (is_sorted)
			break;
	}
	rows.close();
	close_indexes(indexes);
	return highest;
}

// This is asked before the table is locked, or one that does not count could hold a draw up.
bool
may_count(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

	if (row == nullptr)
		return false;

	const auto &fields = *reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
	const bool counts = fields.relpersistence == RELPERSISTENCE_PERMANENT &&
						may_call("serial_next", fields.relowner);

	ReleaseSysCache(row);
	return counts;
}

// The default may have been changed or dropped since it was listed.
bool
still_counts(Relation table, const DrawingColumn &listed)
{
	if (listed.column > RelationGetNumberOfAttributes(table))
		return false;

	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), listed.column - 1);

	if (attribute->attisdropped || integer_limit(getBaseType(attribute->atttypid)) == 0)
		return false;

	const char *name =
		name_drawn_by(build_column_default(table, listed.column), our_function("serial_next"));

	return name != nullptr && strcmp(name, listed.name) == 0;
}

void
require_readable(Relation table, const char *counter)
{
	if (may_be_half_altered(table))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot start counter \"%s\" while table \"%s\" is being altered", counter,
				   RelationGetRelationName(table)),
			errdetail("It continues after a column of that table, so it must be started first."),
			errhint("SELECT serialgrain.advance(%s, 0);", quote_literal_cstr(counter)));
}

// A partition that was attached has no default of its own.
Number
highest_with_partitions(Relation table, const DrawingColumn &listed, RowView view = {})
{
	// Nothing in such a column was drawn by default.
	if (is_getting_first_default(table, listed.column))
		return 0;

	const Oid parent = RelationGetRelid(table);
	const char *name = get_attname(parent, listed.column, false);
	const List *parts = with_partitions(parent);
	Number highest = 0;

	for (int index = 0; index < list_length(parts); index++)
		if (Relation part = try_relation_open(list_nth_oid(parts, index), AccessShareLock))
		{
			if (part->rd_rel->relkind == RELKIND_RELATION && RelationIsPermanent(part))
			{
				require_readable(part, listed.name);
				highest = std::max(highest, highest_in(part, column_named(part, name), view));
			}
			relation_close(part, AccessShareLock);
		}
	return highest;
}

// For the columns of `table` that draw by a default of `holder`, which is itself or an ancestor.
void
add_highest_values(Relation table, Relation holder, Array<DrawnValue> &found)
{
	const Oid serial_next = our_function("serial_next");
	const Oid id = RelationGetRelid(holder);

	for (AttrNumber column = 1; column <= RelationGetNumberOfAttributes(holder); column++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(holder), column - 1);
		const char *name = attribute->atthasdef
							   ? name_drawn_by(build_column_default(holder, column), serial_next)
							   : nullptr;

		if (name == nullptr || !may_count(id) || !still_counts(holder, {name, id, column}))
			continue;

		const DrawingColumn own{name, RelationGetRelid(table),
								column_named(table, NameStr(attribute->attname))};

		if (holder == table || !still_counts(table, own))
			found.append({name, highest_with_partitions(table, own)}, CurrentMemoryContext);
	}
}

const DrawingColumn *
first_from(std::string_view name)
{
	return std::partition_point(drawing_columns.begin(), drawing_columns.end(),
								[name](const DrawingColumn &each) { return each.name < name; });
}

// They are copies, as taking a lock may empty the list.
Array<DrawingColumn>
columns_drawing(std::string_view name)
{
	Array<DrawingColumn> found;

	AcceptInvalidationMessages();
	cache.refresh(list_drawing_columns);
	for (const DrawingColumn *listed = first_from(name);
		 listed != drawing_columns.end() && listed->name == name; listed++)
		found.append({pstrdup(listed->name), listed->relation, listed->column},
					 CurrentMemoryContext);
	return found;
}

// Calls visit(table, listed) for each column that counts for that name.
template <typename Visitor>
void
for_each_column_drawing(std::string_view name, Visitor visit)
{
	for (const DrawingColumn &listed : columns_drawing(name))
		if (Relation table = may_count(listed.relation)
								 ? try_relation_open(listed.relation, AccessShareLock)
								 : nullptr)
		{
			if (still_counts(table, listed))
				visit(table, listed);
			relation_close(table, AccessShareLock);
		}
}

} // namespace

bool
is_known_to_have_no_default(std::string_view name)
{
	AcceptInvalidationMessages();
	if (!cache.is_current())
		return false;

	const DrawingColumn *listed = first_from(name);

	return listed == drawing_columns.end() || listed->name != name;
}

Number
highest_value_by_default(std::string_view name, RowView view)
{
	Number highest = 0;

	for_each_column_drawing(
		name, [&](Relation table, const DrawingColumn &listed)
		{ highest = std::max(highest, highest_with_partitions(table, listed, view)); });
	return highest;
}

void
wait_for_tables_drawing(std::string_view name)
{
	for_each_column_drawing(
		name,
		[](Relation, const DrawingColumn &listed)
		{
			const List *parts = with_partitions(listed.relation);

			for (int index = 0; index < list_length(parts); index++)
				if (Relation part = try_relation_open(list_nth_oid(parts, index), AccessShareLock))
					relation_close(part, AccessShareLock);
		});
}

bool
is_default_being_reworked(std::string_view name)
{
	bool is_reworked = false;

	// It may be this transaction that has made the table unlogged, or given it to another owner.
	for (const DrawingColumn &listed : columns_drawing(name))
		if (!may_count(listed.relation) && is_being_reworked(listed.relation))
			return true;
	for_each_column_drawing(name,
							[&](Relation table, const DrawingColumn &listed)
							{
								const List *parts = is_getting_first_default(table, listed.column)
														? NIL
														: with_partitions(listed.relation);

								for (int index = 0; index < list_length(parts); index++)
									is_reworked = is_reworked ||
												  is_being_reworked(list_nth_oid(parts, index));
							});
	return is_reworked;
}

Array<DrawnValue>
highest_values_in(Oid table)
{
	Relation relation = relation_open(table, AccessShareLock);
	const List *ancestors = relation->rd_rel->relispartition ? get_partition_ancestors(table) : NIL;
	Array<DrawnValue> found;

	add_highest_values(relation, relation, found);

	// A partition that was attached has no default of its own.
	for (int index = 0; index < list_length(ancestors); index++)
	{
		Relation ancestor = relation_open(list_nth_oid(ancestors, index), AccessShareLock);

		add_highest_values(relation, ancestor, found);
		relation_close(ancestor, NoLock);
	}
	relation_close(relation, NoLock);
	return found;
}

const char *
counter_of_default(Oid default_id)
{
	const Oid serial_next = our_function("serial_next");

	return OidIsValid(serial_next) ? read_default(default_id, serial_next).name : nullptr;
}

// Some programs create temporary tables all the time.
void
note_new_default(Oid relation)
{
	Relation table = relation_open(relation, NoLock);

	if (!RelationUsesLocalBuffers(table))
		announce_catalog_change();
	relation_close(table, NoLock);
}

} // namespace serialgrain
