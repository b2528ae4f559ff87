// Rows are judged AFTER they are written. Only then are their values final, whatever other triggers
// do, and only then is it known whether an upsert inserted or updated. A row that moves to another
// partition is deleted from its own, and is judged as such.
#include <new>

#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/gapless/protection.h"
#include "pg/series/trigger_catalog.h"
#include "pg/settings.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

constexpr const char *lifting_hint =
	"The table's owner can lift the protection with SET serialgrain.protect = off.";

// Only a superuser can create or rename anything in that schema.
bool
calls(const Trigger &trigger, const char *function)
{
	return trigger.tgnargs > 0 &&
		   get_func_namespace(trigger.tgfoid) == get_namespace_oid("serialgrain", true) &&
		   strcmp(get_func_name(trigger.tgfoid), function) == 0;
}

// The outer user, since a definer's function or a cascade acts as the owner for anyone. A
// restricted operation, such as ANALYZE or an audit, runs somebody else's code in that user's
// session.
bool
is_lifted(Relation relation)
{
	return !settings::protect && !InSecurityRestrictedOperation() &&
		   has_privs_of_role(GetOuterUserId(), relation->rd_rel->relowner);
}

AttrNumber
number_column(Relation relation, const Trigger &trigger)
{
	const AttrNumber column =
		trigger.tgnargs > 0 ? column_named(relation, trigger.tgargs[0]) : InvalidAttrNumber;

	if (column == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("trigger \"%s\" names no column of table \"%s\"", trigger.tgname,
					   RelationGetRelationName(relation)),
				errhint("To rename a gapless column, call serialgrain.drop_gapless() before and "
						"serialgrain.add_gapless() after."));
	return column;
}

// What a trigger keeps for the length of a statement.
struct TriggerSite
{
	AttrNumber column;
	Declaration *declaration; // once a numbered row has been updated
};

TriggerSite &
trigger_site(FunctionCallInfo fcinfo, const TriggerData &event)
{
	auto &site = call_site_state<TriggerSite>(fcinfo);

	if (site.column == InvalidAttrNumber)
		site.column = number_column(event.tg_relation, *event.tg_trigger);
	return site;
}

const TriggerData &
trigger_event(FunctionCallInfo fcinfo, bool (*is_expected)(TriggerEvent event))
{
	const auto *event = reinterpret_cast<TriggerData *>(fcinfo->context);

	if (!CALLED_AS_TRIGGER(fcinfo) || !is_expected(event->tg_event) ||
		(event->tg_relation->rd_rel->relkind != RELKIND_RELATION &&
		 event->tg_relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("serialgrain.%s() is only for the triggers that add_gapless() creates",
					   get_func_name(fcinfo->flinfo->fn_oid)));
	return *event;
}

// The table is locked against everyone, and its latest rows count whatever our snapshot shows.
void
refuse_truncate(Relation relation, AttrNumber column)
{
	if (relation->rd_rel->relkind != RELKIND_RELATION || is_lifted(relation))
		return;

	TupleTableSlot *row = table_slot_create(relation, nullptr);
	TableScanDesc scan = compat::begin_table_scan(relation, SnapshotSelf);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
		if (!slot_attisnull(row, column))
			ereport(ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
					errmsg("cannot truncate table \"%s\", which has numbered rows",
						   RelationGetRelationName(relation)),
					errhint("%s", lifting_hint), errtable(relation));
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

[[noreturn]] void
refuse_own_number(Relation relation, AttrNumber column)
{
	ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
			errmsg("cannot write a number into gapless column \"%s\" of table \"%s\"",
				   get_attname(RelationGetRelid(relation), column, false),
				   RelationGetRelationName(relation)),
			errdetail("Leave it null, and it is filled when the transaction commits."),
			errhint("For an import, the table's owner can lock the table, SET serialgrain.protect "
					"= off, and then call serialgrain.catch_up()."),
			errtablecol(relation, column));
}

[[noreturn]] void
refuse_delete(Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
			errmsg(relation->rd_rel->relispartition
					   ? "cannot delete a numbered row of table \"%s\", or move it to another "
						 "partition"
					   : "cannot delete a numbered row of table \"%s\"",
				   RelationGetRelationName(relation)),
			errdetail("Its series would have a gap."), errhint("%s", lifting_hint),
			errtable(relation));
}

void
check_unchanged(Relation relation, Declaration &declaration, TupleTableSlot *before,
				TupleTableSlot *after, Datum number)
{
	if (const auto *changed = declaration.find_change(before, after, number))
		ereport(ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
				errmsg("cannot change column \"%s\" of a numbered row of table \"%s\"",
					   changed->name, RelationGetRelationName(relation)),
				errdetail("A row keeps its number, and the scope, day and template that it was "
						  "numbered under."),
				errhint("%s", lifting_hint), errtablecol(relation, changed->number));
}

void
check_update(FunctionCallInfo fcinfo, const TriggerData &event, TriggerSite &site)
{
	if (site.declaration == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		site.declaration =
			new (palloc(sizeof(Declaration))) Declaration(event.tg_relation, *event.tg_trigger);
		MemoryContextSwitchTo(caller);
	}

	bool is_null = false;

	check_unchanged(event.tg_relation, *site.declaration, event.tg_trigslot, event.tg_newslot,
					slot_getattr(event.tg_trigslot, site.column, &is_null));
}

} // namespace

Guard
guard_of(Relation relation, const Trigger &trigger, AttrNumber column)
{
	const bool protects = calls(trigger, "protect");

	if ((!protects && !calls(trigger, "keep_number")) ||
		column_named(relation, trigger.tgargs[0]) != column)
		return Guard::none;
	return protects ? Guard::protect : Guard::keep_number;
}

// Mirrors the static TriggerEnabled() in trigger.c.
bool
is_enabled(const Trigger &trigger)
{
	const bool is_replica = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;

	return trigger.tgenabled == TRIGGER_FIRES_ALWAYS ||
		   trigger.tgenabled == (is_replica ? TRIGGER_FIRES_ON_REPLICA : TRIGGER_FIRES_ON_ORIGIN);
}

void
check_stamped_row(Relation relation, Declaration &declaration, TupleTableSlot *before,
				  TupleTableSlot *after, Datum number)
{
	if (!is_lifted(relation))
		check_unchanged(relation, declaration, before, after, number);
}

// For a table that the statement names, the server calls us before it checks the right to truncate
// and before it locks. So we do both, or a row could be numbered after we have looked.
void
protect_partition_from_truncate(Oid relation)
{
	if (!get_rel_relispartition(relation) ||
		(!CheckRelationOidLockedByMe(relation, AccessExclusiveLock, false) &&
		 pg_class_aclcheck(relation, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK))
		return;

	Relation partition = try_table_open(relation, AccessExclusiveLock);

	if (partition == nullptr)
		return;

	for (const Trigger &trigger : Triggers(partition))
		if (trigger.tgisclone && is_enabled(trigger) && calls(trigger, "protect"))
			refuse_truncate(partition, number_column(partition, trigger));
	table_close(partition, NoLock);
}

} // namespace serialgrain

using namespace serialgrain;

// An ORM that saves an object a second time writes back the null that it inserted.
SQL_FUNCTION(serialgrain_keep_number)
{
	const TriggerData &event = trigger_event(fcinfo,
											 [](TriggerEvent fired)
											 {
												 return TRIGGER_FIRED_BEFORE(fired) &&
														TRIGGER_FIRED_FOR_ROW(fired) &&
														TRIGGER_FIRED_BY_UPDATE(fired);
											 });
	int column = trigger_site(fcinfo, event).column;
	bool had_none = false;
	Datum number = slot_getattr(event.tg_trigslot, column, &had_none);

	if (had_none || !heap_attisnull(event.tg_newtuple, column, RelationGetDescr(event.tg_relation)))
		return PointerGetDatum(event.tg_newtuple);
	return PointerGetDatum(heap_modify_tuple_by_cols(
		event.tg_newtuple, RelationGetDescr(event.tg_relation), 1, &column, &number, &had_none));
}

SQL_FUNCTION(serialgrain_protect)
{
	const TriggerData &event =
		trigger_event(fcinfo,
					  [](TriggerEvent fired)
					  {
						  return TRIGGER_FIRED_BY_TRUNCATE(fired)
									 ? TRIGGER_FIRED_BEFORE(fired)
									 : TRIGGER_FIRED_AFTER(fired) && TRIGGER_FIRED_FOR_ROW(fired);
					  });
	Relation relation = event.tg_relation;
	TriggerSite &site = trigger_site(fcinfo, event);

	if (TRIGGER_FIRED_BY_TRUNCATE(event.tg_event))
	{
		refuse_truncate(relation, site.column);
		return null_pointer_datum;
	}

	const bool is_insert = TRIGGER_FIRED_BY_INSERT(event.tg_event);
	const bool is_delete = TRIGGER_FIRED_BY_DELETE(event.tg_event);
	const bool had_number = !is_insert && !slot_attisnull(event.tg_trigslot, site.column);
	const bool has_number =
		!is_delete &&
		!slot_attisnull(is_insert ? event.tg_trigslot : event.tg_newslot, site.column);

	if ((!had_number && !has_number) || is_lifted(relation))
		return null_pointer_datum;
	if (!had_number)
		refuse_own_number(relation, site.column);
	if (is_delete)
		refuse_delete(relation);
	check_update(fcinfo, event, site);
	return null_pointer_datum;
}
