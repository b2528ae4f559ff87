#include <new>

#include "pg/compat.h"
#include "pg/gapless/table.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

constexpr const char *number_earlier_hint =
	"Call serial_gapless_now(), or commit, before changing the table.";

[[noreturn]] void
report_lost_trigger(Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("gapless trigger on table \"%s\" was dropped or replaced while rows awaited "
				   "their numbers",
				   RelationGetRelationName(relation)),
			errhint("%s", number_earlier_hint));
}

// Until the enclosing GUC nest level ends.
void
override_setting(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

const char *
search_path_for(Relation relation)
{
	Oid root = RelationGetRelid(relation);

	if (relation->rd_rel->relispartition)
		root = llast_oid(get_partition_ancestors(root));
	return psprintf("%s, public, pg_temp",
					quote_identifier(get_namespace_name(get_rel_namespace(root))));
}

// Runs the table's own code as another role. The session must not choose what that code's names
// mean, or the right to insert would be the right to become that role. An error undoes it all.
template <typename Work>
void
run_as(Oid role, int security_flags, Relation relation, Work work)
{
	Oid caller;
	int caller_flags;
	int nest_level = NewGUCNestLevel();

	GetUserIdAndSecContext(&caller, &caller_flags);
	if (role != caller)
		override_setting("search_path", search_path_for(relation));
	SetUserIdAndSecContext(role, caller_flags | SECURITY_LOCAL_USERID_CHANGE | security_flags);
	work();
	SetUserIdAndSecContext(caller, caller_flags);
	AtEOXact_GUC(true, nest_level);
}

// As foreign keys act: neither the caller's grants nor row-level security stand in the way.
template <typename Work>
void
run_as_owner(Relation relation, Work work)
{
	run_as(relation->rd_rel->relowner, SECURITY_NOFORCE_RLS, relation, work);
}

void
check_foreign_key(Relation relation, Trigger &trigger, TupleTableSlot *row)
{
	LOCAL_FCINFO(call, 0);
	TriggerData event = {};

	event.type = T_TriggerData;
	event.tg_event = TRIGGER_EVENT_INSERT | TRIGGER_EVENT_ROW;
	event.tg_relation = relation;
	event.tg_trigger = &trigger;
	event.tg_trigslot = row;
	InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, reinterpret_cast<Node *>(&event),
							 nullptr);
	RI_FKey_check_ins(call);
}

} // namespace

GaplessTable *
GaplessTable::open(const GaplessWrite &write)
{
	Relation relation = try_table_open(write.relation, RowExclusiveLock);

	if (relation == nullptr)
		return nullptr;

	// A copy, because the relation cache may rebuild its own at any time.
	TriggerDesc *triggers = CopyTriggerDesc(relation->trigdesc);

	for (int index = 0; triggers != nullptr && index < triggers->numtriggers; index++)
		if (triggers->triggers[index].tgoid == write.trigger &&
			triggers->triggers[index].tgfoid == write.function)
			return new (palloc(sizeof(GaplessTable)))
				GaplessTable(relation, triggers, triggers->triggers[index]);
	report_lost_trigger(relation);
}

GaplessTable::GaplessTable(Relation relation, TriggerDesc *triggers, const Trigger &trigger)
	: relation_(relation), triggers_(triggers), trigger_(trigger), declaration_(relation, trigger),
	  row_(table_slot_create(relation, nullptr)), old_row_(table_slot_create(relation, nullptr)),
	  expression_context_(CreateStandaloneExprContext())
{
	plan_update();
}

void
GaplessTable::close()
{
	FreeExprContext(expression_context_, true);
	ExecDropSingleTupleTableSlot(row_);
	ExecDropSingleTupleTableSlot(old_row_);
	table_close(relation_, NoLock);
}

void
GaplessTable::check_write(const GaplessWrite &write) const
{
	if (write.file != relation_->rd_rel->relfilenode)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("table \"%s\" was rewritten while rows awaited their gapless numbers",
					   RelationGetRelationName(relation_)),
				errhint("%s", number_earlier_hint));

	// CREATE OR REPLACE keeps the OID, and the new WHEN may name OLD, which an insert lacks.
	if (!ItemPointerIsValid(&write.old_version) && !TRIGGER_FOR_INSERT(trigger_.tgtype))
		report_lost_trigger(relation_);
}

TupleTableSlot *
GaplessTable::fetch_latest(ItemPointerData &version)
{
	if (table_tuple_fetch_row_version(relation_, &version, SnapshotSelf, row_))
		return row_;

	// A scan knows only the pages that the table had when it began, so it cannot be kept.
	TableScanDesc scan = table_beginscan_tid(relation_, SnapshotSelf);

	table_tuple_get_latest_tid(scan, &version);
	table_endscan(scan);
	return table_tuple_fetch_row_version(relation_, &version, SnapshotSelf, row_) ? row_ : nullptr;
}

TupleTableSlot *
GaplessTable::fetch_any(ItemPointerData version)
{
	if (!table_tuple_fetch_row_version(relation_, &version, SnapshotAny, old_row_))
		elog(ERROR, "could not fetch an earlier version of a row");
	return old_row_;
}

bool
GaplessTable::read_number(ItemPointerData version, Datum &number)
{
	AttrNumber column = declaration_.column().number;
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), column - 1);
	bool is_null;
	Datum stored = slot_getattr(fetch_any(version), column, &is_null);

	if (!is_null)
		number = datumCopy(stored, attribute->attbyval, attribute->attlen);
	return !is_null;
}

bool
GaplessTable::lacks_number(TupleTableSlot *row) const
{
	return slot_attisnull(row, declaration_.column().number);
}

// The server keeps its own copy of this private: see TriggerEnabled().
ExprState *
GaplessTable::compile_condition() const
{
	MemoryContext caller = MemoryContextSwitchTo(expression_context_->ecxt_per_query_memory);
	auto *condition = static_cast<Node *>(stringToNode(trigger_.tgqual));

	condition = compat::expand_virtual_columns(condition, relation_, PRS2_OLD_VARNO);
	condition = compat::expand_virtual_columns(condition, relation_, PRS2_NEW_VARNO);
	ChangeVarNodes(condition, PRS2_OLD_VARNO, INNER_VAR, 0);
	ChangeVarNodes(condition, PRS2_NEW_VARNO, OUTER_VAR, 0);

	ExprState *compiled = ExecInitQual(
		make_ands_implicit(expression_planner(reinterpret_cast<Expr *>(condition))), nullptr);

	MemoryContextSwitchTo(caller);
	return compiled;
}

bool
GaplessTable::meets_condition(TupleTableSlot *row, const GaplessWrite &last_write)
{
	if (trigger_.tgqual == nullptr)
		return true;

	bool met = false;

	ResetExprContext(expression_context_);
	expression_context_->ecxt_outertuple = row;
	if (ItemPointerIsValid(&last_write.old_version))
		expression_context_->ecxt_innertuple = fetch_any(last_write.old_version);

	// The server asked as the writer, and the answer may depend on who asks.
	run_as(last_write.writer, 0, relation_,
		   [&]
		   {
			   if (condition_ == nullptr)
				   condition_ = compile_condition();
			   met = ExecQual(condition_, expression_context_);
		   });
	return met;
}

// Waiting for these while holding a counter would deadlock with a holder who wants that counter.
void
GaplessTable::lock_for_stamp(ItemPointerData version, bool committing)
{
	TM_FailureData failure;

	// Changing a unique column waits for those who have just referred to the row.
	if (table_tuple_lock(relation_, &version, SnapshotSelf, row_, GetCurrentCommandId(true),
						 LockTupleExclusive, LockWaitBlock, 0, &failure) != TM_Ok)
		elog(ERROR, "could not lock a row that this transaction wrote");

	// A transaction's second write to a row checks its foreign keys, changed or not, which locks
	// the rows that it refers to. Before the commit, a deferred key need not hold yet.
	for (int index = 0; index < triggers_->numtriggers; index++)
	{
		Trigger &trigger = triggers_->triggers[index];

		if (trigger.tgfoid == F_RI_FKEY_CHECK_INS && trigger.tgenabled != TRIGGER_DISABLED &&
			SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA &&
			(committing || !trigger.tgdeferrable))
			check_foreign_key(relation_, trigger, row_);
	}
}

// The plan must go straight to the row. For a small table the planner would rather read it all,
// which at SERIALIZABLE conflicts with every other writer. A cached plan can be remade at any time,
// so this one is made here and kept out of the plan cache.
void
GaplessTable::plan_update()
{
	const GaplessDeclaration::Column &column = declaration_.column();
	Oid parameter_types[] = {column.type, TIDOID};

	update_text_ =
		psprintf("UPDATE ONLY %s SET %s = $1 WHERE ctid OPERATOR(pg_catalog.=) $2",
				 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation_)),
											RelationGetRelationName(relation_)),
				 quote_identifier(column.name));
	run_as_owner(relation_,
				 [&]
				 {
					 List *queries = pg_analyze_and_rewrite_fixedparams(
						 linitial_node(RawStmt, pg_parse_query(update_text_)), update_text_,
						 parameter_types, lengthof(parameter_types), nullptr);

					 override_setting("enable_seqscan", "off");
					 override_setting("enable_tidscan", "on");
					 update_plans_ = pg_plan_queries(queries, update_text_, 0, nullptr);
				 });
}

void
GaplessTable::stamp(ItemPointerData &version, Datum number)
{
	ParamListInfo parameters = makeParamList(2);
	Portal portal = CreateNewPortal();
	QueryCompletion completion;

	parameters->params[0] = {number, false, PARAM_FLAG_CONST, declaration_.column().type};
	parameters->params[1] = {PointerGetDatum(&version), false, PARAM_FLAG_CONST, TIDOID};
	portal->visible = false;
	PortalDefineQuery(portal, nullptr, update_text_, CMDTAG_UPDATE, update_plans_, nullptr);
	run_as_owner(relation_,
				 [&]
				 {
					 PortalStart(portal, parameters, 0, InvalidSnapshot);
					 compat::run_portal(portal, &completion);
				 });
	PortalDrop(portal, false);
	CommandCounterIncrement();

	TupleTableSlot *row = fetch_latest(version);

	if (completion.nprocessed != 1 || (row != nullptr && lacks_number(row)))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("a trigger or rule kept a row from getting its gapless number"),
				errhint("Let an UPDATE set column \"%s\" where it is null.",
						declaration_.column().name));
}

void
GaplessTable::release_rows()
{
	ExecClearTuple(row_);
	ExecClearTuple(old_row_);
}

const char *
GaplessTable::pinned_path() const
{
	return relation_->rd_rel->relowner != GetUserId() ? search_path_for(relation_) : nullptr;
}

// From PostgreSQL 18 on, they run as the role that queued them, which for a stamp is the owner.
void
fire_deferred_triggers(const char *path)
{
	int nest_level = NewGUCNestLevel();

	if (path != nullptr)
		override_setting("search_path", path);
	AfterTriggerFireDeferred();
	AtEOXact_GUC(true, nest_level);
}

void
GaplessTable::describe(void *table)
{
	auto *self = static_cast<GaplessTable *>(table);

	errcontext("numbering a row of table \"%s\" for trigger \"%s\"",
			   RelationGetRelationName(self->relation_), self->trigger_.tgname);
}

} // namespace serialgrain
