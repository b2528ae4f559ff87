// Rows are judged AFTER they are written. Only then are their values final, whatever other triggers
// do, and only then is it known whether an upsert inserted or updated. A row that moves to another
// partition is deleted from its own, and is judged as such.
#include <new>

#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/gapless/arrivals.h"
#include "pg/gapless/protection.h"
#include "pg/gapless/restored_rows.h"
#include "pg/gapless/written_off.h"
#include "pg/seal/field.h"
#include "pg/series/latest_rows.h"
#include "pg/series/restoring.h"
#include "pg/series/rights.h"
#include "pg/settings.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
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

// What it takes to judge a write to a numbered row.
struct NumberedRows
{
	NumberedRows(Relation relation, const Trigger &trigger, Declaration::Use use);

	Declaration declaration;
	Array<Field> sealed;
	std::optional<Field> seal;
	WrittenOff written_off;
};

NumberedRows::NumberedRows(Relation relation, const Trigger &trigger, Declaration::Use use)
	: declaration(relation, trigger, use), written_off(CurrentMemoryContext)
{
	const TriggerOptions &options = declaration.options();
	List *columns = list_concat_copy(options.sealed, options.key_columns);

	// A seal covers the time of day too.
	if (options.seal_column != nullptr)
	{
		columns = lappend(columns, const_cast<char *>(options.date_column));
		seal.emplace(relation, options.seal_column);
	}
	for (int index = 0; index < list_length(columns); index++)
		if (const auto *spelling = static_cast<char *>(list_nth(columns, index)))
			sealed.append(Field(relation, spelling), CurrentMemoryContext);
}

// What a trigger keeps for the length of a statement.
struct TriggerSite
{
	AttrNumber column;
	AttrNumber seal_column;
	NumberedRows *numbered; // once a numbered row has been written
	Oid stamp_trigger;      // once a number has arrived
};

TriggerSite &
trigger_site(FunctionCallInfo fcinfo, const TriggerData &event)
{
	auto &site = call_site_state<TriggerSite>(fcinfo);

	if (site.column == InvalidAttrNumber)
	{
		TriggerOptions options;

		(void) options.read(event.tg_trigger->tgnargs, event.tg_trigger->tgargs);
		if (options.seal_column != nullptr)
			site.seal_column = column_named(event.tg_relation, options.seal_column);
		site.column = guarded_column(event.tg_relation, *event.tg_trigger);
	}
	return site;
}

// The table is locked against everyone, and its latest rows count whatever our snapshot shows.
void
refuse_truncate(Relation relation, const Trigger &trigger)
{
	if (relation->rd_rel->relkind != RELKIND_RELATION || is_lifted(relation))
		return;

	NumberedRows numbered(relation, trigger, Declaration::Use::reading);

	LatestRows(relation).for_each(
		[&](TupleTableSlot *row)
		{
			if (!slot_attisnull(row, numbered.declaration.number_column().number) &&
				!numbered.written_off.contains(numbered.declaration.read(row)))
				ereport(ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
						errmsg("cannot truncate table \"%s\", which has numbered rows",
							   RelationGetRelationName(relation)),
						errhint("%s", lifting_hint), errtable(relation));
		});
}

[[noreturn]] void
refuse_own_number(Relation relation, AttrNumber column)
{
	ereport(
		ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
		errmsg("cannot write a value into gapless column \"%s\" of table \"%s\"",
			   get_attname(RelationGetRelid(relation), column, false),
			   RelationGetRelationName(relation)),
		errdetail("Leave it null, and it is filled when the transaction commits. The table's "
				  "owner can import numbers with the protection lifted: for psql or pg_restore, "
				  "set PGOPTIONS='-c serialgrain.protect=off'."),
		errhint("SET serialgrain.protect = off;"), errtablecol(relation, column));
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
			errdetail("Its series would have a gap, unless serialgrain.write_off() puts the number "
					  "on record first."),
			errhint("%s", lifting_hint), errtable(relation));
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

// The owner may fill a seal that is lacking, as add_gapless() does for the rows that it finds.
void
check_sealed(Relation relation, NumberedRows &numbered, TupleTableSlot *before,
			 TupleTableSlot *after)
{
	AttrNumber changed = InvalidAttrNumber;

	for (Field &field : numbered.sealed)
		if (changed == InvalidAttrNumber &&
			field.differs(before, after, numbered.declaration.options().is_sealed_by_function))
			changed = field.column();
	if (numbered.seal && numbered.seal->differs(before, after) &&
		!(slot_attisnull(before, numbered.seal->column()) &&
		  has_privs_of_role(GetUserId(), relation->rd_rel->relowner)))
		changed = numbered.seal->column();
	if (changed != InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
				errmsg("cannot change sealed column \"%s\" of a numbered row of table \"%s\"",
					   get_attname(RelationGetRelid(relation), changed, false),
					   RelationGetRelationName(relation)),
				errhint("%s", lifting_hint), errtablecol(relation, changed));
}

// A draft that has come by a seal while the protection was lifted can still be edited.
bool
writes_own_seal(const TriggerData &event, const TriggerSite &site)
{
	if (site.seal_column == InvalidAttrNumber || TRIGGER_FIRED_BY_DELETE(event.tg_event))
		return false;

	const bool is_insert = TRIGGER_FIRED_BY_INSERT(event.tg_event);

	return (is_insert || slot_attisnull(event.tg_trigslot, site.seal_column)) &&
		   !slot_attisnull(is_insert ? event.tg_trigslot : event.tg_newslot, site.seal_column);
}

NumberedRows &
numbered_rows(FunctionCallInfo fcinfo, const TriggerData &event, TriggerSite &site)
{
	if (site.numbered == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		site.numbered = new (palloc(sizeof(NumberedRows)))
			NumberedRows(event.tg_relation, *event.tg_trigger, Declaration::Use::numbering);
		MemoryContextSwitchTo(caller);
	}
	return *site.numbered;
}

// Pending rows are queued under the stamp trigger, and so are these.
void
note_arrival(const TriggerData &event, TriggerSite &site, TupleTableSlot *row)
{
	Relation relation = event.tg_relation;

	if (!OidIsValid(site.stamp_trigger))
	{
		const Trigger *stamp = Triggers(relation).numbering(relation, site.column);

		if (stamp == nullptr)
			return;
		require_own_series(relation, *stamp, Declaration(relation, *stamp).options());
		site.stamp_trigger = stamp->tgoid;
	}
	queue_arrival(relation, site.stamp_trigger, row->tts_tid);
}

} // namespace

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
guarded_column(Relation relation, const Trigger &trigger)
{
	const AttrNumber column =
		trigger.tgnargs > 0 ? column_named(relation, trigger.tgargs[0]) : InvalidAttrNumber;

	if (column == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("trigger \"%s\" names no column of table \"%s\"", trigger.tgname,
					   RelationGetRelationName(relation)));
	return column;
}

const TriggerData &
guard_event(FunctionCallInfo fcinfo, bool (*is_expected)(TriggerEvent event))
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

bool
is_protecting_event(TriggerEvent event)
{
	return TRIGGER_FIRED_BY_TRUNCATE(event)
			   ? TRIGGER_FIRED_BEFORE(event)
			   : TRIGGER_FIRED_AFTER(event) && TRIGGER_FIRED_FOR_ROW(event);
}

Guard
guard_of(Relation relation, const Trigger &trigger, AttrNumber column)
{
	const Job job = trigger.tgnargs > 0 ? job_of(trigger.tgfoid) : Job::none;

	if ((job != Job::protect && job != Job::keep) ||
		column_named(relation, trigger.tgargs[0]) != column)
		return Guard::none;
	return job == Job::protect ? Guard::protect : Guard::keep_number;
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
	{
		const Job job = trigger.tgisclone && trigger.tgnargs > 0 && is_enabled(trigger)
							? job_of(trigger.tgfoid)
							: Job::none;

		if (job == Job::protect)
			refuse_truncate(partition, trigger);
		else if (job == Job::protect_lines)
			refuse_truncate_of_lines(partition, trigger);
	}
	table_close(partition, NoLock);
}

} // namespace serialgrain

using namespace serialgrain;

SQL_FUNCTION(serialgrain_protect)
{
	const TriggerData &event = guard_event(fcinfo, is_protecting_event);
	Relation relation = event.tg_relation;
	TriggerSite &site = trigger_site(fcinfo, event);

	if (TRIGGER_FIRED_BY_TRUNCATE(event.tg_event))
	{
		refuse_truncate(relation, *event.tg_trigger);
		return null_pointer_datum;
	}

	if (const Restored how = how_restored(event); how != Restored::no)
	{
		if (how == Restored::by_row && !slot_attisnull(event.tg_trigslot, site.column))
			note_restored_row(relation, site.column, event.tg_trigslot);
		return null_pointer_datum;
	}

	const bool is_insert = TRIGGER_FIRED_BY_INSERT(event.tg_event);
	const bool is_delete = TRIGGER_FIRED_BY_DELETE(event.tg_event);
	const bool had_number = !is_insert && !slot_attisnull(event.tg_trigslot, site.column);
	TupleTableSlot *after = is_insert ? event.tg_trigslot : event.tg_newslot;
	const bool has_number = !is_delete && !slot_attisnull(after, site.column);
	const bool lifted = (had_number || has_number) && is_lifted(relation);

	if (!had_number && !has_number && writes_own_seal(event, site) && !is_lifted(relation))
		refuse_own_number(relation, site.seal_column);
	if (!has_number && (!had_number || lifted))
		return null_pointer_datum;
	if (!had_number && !lifted)
		refuse_own_number(relation, site.column);

	NumberedRows &numbered = numbered_rows(fcinfo, event, site);
	Declaration &declaration = numbered.declaration;

	if (is_delete && !numbered.written_off.contains(declaration.read(event.tg_trigslot)))
		refuse_delete(relation);
	if (is_delete)
		return null_pointer_datum;

	bool is_null = false;
	const Datum number = slot_getattr(event.tg_trigslot, site.column, &is_null);

	if (!lifted)
	{
		check_unchanged(relation, declaration, event.tg_trigslot, after, number);
		check_sealed(relation, numbered, event.tg_trigslot, after);
	}
	else if (!had_number || declaration.find_change(event.tg_trigslot, after, number) != nullptr)
		note_arrival(event, site, after);
	return null_pointer_datum;
}
