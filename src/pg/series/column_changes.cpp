#include <algorithm>

#include "pg/series/column_changes.h"

#include "pg/savepoint_log.h"
#include "pg/series/catalog_cache.h"
#include "pg/series/columns.h"
#include "pg/series/options.h"
#include "pg/series/rights.h"
#include "pg/tables/tables.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/indexing.h"
#include "catalog/objectaddress.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// A numbered column whose series has lost its trigger, or a column that it reads.
struct Drop
{
	Oid relation;
	bool is_gapless;
	const char *number_column;
};

SavepointLog<Drop> drops;

// The hook is called before the command's changes show in the caches.
const char *
latest_name_of(Oid relation, AttrNumber column)
{
	Relation catalog = relation_open(AttributeRelationId, AccessShareLock);
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTEqualStrategyNumber, F_INT2EQ,
				Int16GetDatum(column));

	SysScanDesc scan =
		systable_beginscan(catalog, AttributeRelidNumIndexId, true, SnapshotSelf, 2, keys);
	HeapTuple row = systable_getnext(scan);

	if (row == nullptr)
		elog(ERROR, "could not find column %d of relation %u", column, relation);

	const char *name =
		pstrdup(NameStr(reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row))->attname));

	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
	return name;
}

bool
names_column(Relation relation, const Trigger &trigger, int place, AttrNumber column,
			 std::string_view &key)
{
	const char *spelling = column_in_argument(place, trigger.tgargs[place], key);

	return spelling != nullptr && column_named(relation, spelling) == column;
}

bool
uses_column(Relation relation, const Trigger &trigger, AttrNumber column)
{
	std::string_view key;

	for (int place = 0; place < trigger.tgnargs; place++)
		if (names_column(relation, trigger, place, column, key))
			return true;
	return false;
}

// In the form of pg_trigger.tgargs.
Datum
arguments_with(Relation relation, const Trigger &trigger, AttrNumber column, const char *new_name)
{
	StringInfoData arguments;

	// An option's value is trimmed, but not inside quotes.
	const bool has_outer_space = new_name[0] == ' ' || new_name[strlen(new_name) - 1] == ' ';

	initStringInfo(&arguments);
	for (int place = 0; place < trigger.tgnargs; place++)
	{
		if (std::string_view key; names_column(relation, trigger, place, column, key))
			appendStringInfo(&arguments, "%.*s%s", static_cast<int>(key.size()), key.data(),
							 has_outer_space ? quote_identifier(new_name) : new_name);
		else
			appendStringInfoString(&arguments, trigger.tgargs[place]);
		appendStringInfoChar(&arguments, '\0');
	}
	return text_datum({arguments.data, static_cast<std::size_t>(arguments.len)});
}

void
store_arguments(Oid trigger, Datum arguments)
{
	Relation catalog = relation_open(TriggerRelationId, RowExclusiveLock);
	int column = Anum_pg_trigger_tgargs;
	bool is_null = false;
	HeapTuple row =
		heap_modify_tuple_by_cols(get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger),
								  RelationGetDescr(catalog), 1, &column, &arguments, &is_null);

	CatalogTupleUpdate(catalog, &row->t_self, row);
	relation_close(catalog, RowExclusiveLock);
}

void
note_drop(Oid relation, const Trigger &trigger)
{
	if (!trigger.tgisclone && trigger.tgnargs > 0)
		drops.append({relation, job_of(trigger.tgfoid) != Job::serial,
					  MemoryContextStrdup(TopTransactionContext, trigger.tgargs[0])});
}

// Lines have no series of their own. The tables whose seals cover them are what would suffer.
void
note_drop_from_lines(Relation lines, const Trigger &trigger)
{
	const List *keys = static_cast<List *>(copyObjectImpl(RelationGetFKeyList(lines)));
	TriggerOptions options;

	(void) options.read(trigger.tgnargs, trigger.tgargs);
	for (const Member &documents : roots_of(SeriesKey(options.series)))
		if (documents.has_lines &&
			(keys == NIL ||
			 std::any_of(list_head(keys), list_head(keys) + list_length(keys),
						 [&](const ListCell &key) {
							 return lfirst_node(ForeignKeyCacheInfo, &key)->confrelid ==
									documents.root;
						 })))
			drops.append({documents.root, true,
						  MemoryContextStrdup(TopTransactionContext, documents.number_column)});
}

} // namespace

// The server calls us for each partition too.
void
follow_rename(Oid relation, AttrNumber column)
{
	Relation table = relation_open(relation, NoLock);

	for (const Trigger &trigger : Triggers(table))
	{
		if (job_of(trigger.tgfoid) == Job::none || !uses_column(table, trigger, column))
			continue;

		const char *new_name = latest_name_of(relation, column);

		if (strcmp(new_name, get_attname(relation, column, false)) == 0)
			break;
		store_arguments(trigger.tgoid, arguments_with(table, trigger, column, new_name));
		announce_catalog_change();
	}
	relation_close(table, NoLock);
}

void
note_dropped_column(Oid relation, AttrNumber column)
{
	Relation table = relation_open(relation, AccessExclusiveLock);

	for (const Trigger &trigger : Triggers(table))
	{
		const Job job = job_of(trigger.tgfoid);

		if (numbers_rows(job) && uses_column(table, trigger, column))
			note_drop(relation, trigger);
		else if (job == Job::protect_lines && uses_column(table, trigger, column))
			note_drop_from_lines(table, trigger);
	}
	relation_close(table, NoLock);
}

void
note_dropped_trigger(Oid trigger)
{
	FormData_pg_trigger fields;

	if (!find_trigger(trigger, fields) || job_of(fields.tgfoid) == Job::none)
		return;
	announce_catalog_change();

	// The trigger on TRUNCATE goes with a seal function.
	if (!numbers_rows(job_of(fields.tgfoid)) && job_of(fields.tgfoid) != Job::protect)
		return;

	// The server is about to take the same lock.
	Relation table = relation_open(fields.tgrelid, AccessExclusiveLock);

	if (const Trigger *dropped = Triggers(table).with_oid(trigger))
		note_drop(fields.tgrelid, *dropped);
	relation_close(table, NoLock);
}

DropWatch::DropWatch(const Node *statement)
	: earlier_drops_(drops.size()),
	  drops_triggers_by_name_(IsA(statement, DropStmt) &&
							  reinterpret_cast<const DropStmt *>(statement)->removeType ==
								  OBJECT_TRIGGER)
{
}

void
DropWatch::check() const
{
	while (drops.size() > earlier_drops_)
	{
		const Drop drop = drops.take_last();
		const char *table = drops_triggers_by_name_ ? nullptr : qualified_name(drop.relation);

		if (table != nullptr && OidIsValid(find_table(Table::counters)))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot drop what the numbers of table %s depend on", table),
					errdetail("The series of column \"%s\" uses it. Alter that series, or drop it "
							  "first.",
							  drop.number_column),
					errhint("SELECT serialgrain.drop_%s(%s, %s);",
							drop.is_gapless ? "gapless" : "serial", quote_literal_cstr(table),
							quote_literal_cstr(drop.number_column)));
	}
}

void
roll_back_drops(SubTransactionId aborted)
{
	drops.roll_back(aborted);
}

void
forget_drops()
{
	drops.forget();
}

} // namespace serialgrain
