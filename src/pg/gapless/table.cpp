#include <new>

#include "pg/compat.h"
#include "pg/gapless/protection.h"
#include "pg/gapless/role_switch.h"
#include "pg/gapless/table.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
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
		{
			check_firing(relation, triggers->triggers[index]);
			return new (palloc(sizeof(GaplessTable)))
				GaplessTable(relation, triggers, triggers->triggers[index]);
		}
	report_lost_trigger(relation);
}

GaplessTable::GaplessTable(Relation relation, TriggerDesc *triggers, const Trigger &trigger)
	: memory_(CurrentMemoryContext), relation_(relation), triggers_(triggers), trigger_(trigger),
	  declaration_(relation, trigger), row_(table_slot_create(relation, nullptr)),
	  old_row_(table_slot_create(relation, nullptr)),
	  expression_context_(CreateStandaloneExprContext())
{
}

void
GaplessTable::close()
{
	if (stamp_)
		stamp_->close();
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
GaplessTable::fetch_any(ItemPointerData version, TupleTableSlot *slot)
{
	if (!table_tuple_fetch_row_version(relation_, &version, SnapshotAny, slot))
		elog(ERROR, "could not fetch an earlier version of a row");
	return slot;
}

bool
GaplessTable::read_number(ItemPointerData version, Datum &number)
{
	AttrNumber column = declaration_.number_column().number;
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), column - 1);
	bool is_null;
	Datum stored = slot_getattr(fetch_any(version, old_row_), column, &is_null);

	if (!is_null)
		number = datumCopy(stored, attribute->attbyval, attribute->attlen);
	return !is_null;
}

bool
GaplessTable::lacks_number() const
{
	return slot_attisnull(row_, declaration_.number_column().number);
}

// Mirrors how the static TriggerEnabled() in trigger.c compiles WHEN. Recheck on each major
// version.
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
GaplessTable::meets_condition(const GaplessWrite &last_write)
{
	if (trigger_.tgqual == nullptr)
		return true;

	bool met = false;

	ResetExprContext(expression_context_);
	expression_context_->ecxt_outertuple = row_;
	if (ItemPointerIsValid(&last_write.old_version))
		expression_context_->ecxt_innertuple = fetch_any(last_write.old_version, old_row_);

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

// A stamp as the owner acts as a foreign key does: row-level security does not stand in its way.
template <typename Work>
void
GaplessTable::run_as_stamper(const GaplessWrite &last_write, Work work)
{
	const bool as_writer = declaration_.options().stamps_as_writer;
	const Oid role = as_writer ? last_write.writer : relation_->rd_rel->relowner;

	switched_role_ |= role != GetUserId();
	run_as(role, as_writer ? 0 : SECURITY_NOFORCE_RLS, relation_, work);
}

// Opening the indexes can run the functions in their expressions.
void
GaplessTable::open_stamp(const GaplessWrite &last_write)
{
	if (stamp_)
		return;

	MemoryContext caller = MemoryContextSwitchTo(memory_);
	const AttrNumber column = declaration_.number_column().number;

	run_as_stamper(last_write,
				   [&]
				   {
					   stamp_.emplace(relation_, column, trigger_.tgoid);
					   if (!declaration_.options().stamps_as_writer && has_update_rules(relation_))
						   planned_stamp_.plan(relation_, column);
				   });
	MemoryContextSwitchTo(caller);
}

// Waiting for these while holding a counter would deadlock with a holder who wants that counter.
void
GaplessTable::lock_row_and_parents(bool committing)
{
	ItemPointerData version = row_->tts_tid;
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

// Nobody else can see a new row, and its insert has locked the rows that it refers to.
void
GaplessTable::prepare_stamp(const GaplessWrite &last_write, bool is_new, bool committing)
{
	open_stamp(last_write);
	if (!is_new)
		lock_row_and_parents(committing);
	if (stamp_->can_conflict())
		run_as_stamper(last_write, [&] { stamp_->wait_for_conflicts(row_, committing); });
}

ItemPointerData
GaplessTable::stamp(const GaplessWrite &last_write, const char *printed, Datum old_number,
					bool is_checked)
{
	ItemPointerData old_version = row_->tts_tid;
	ItemPointerData new_version = old_version;
	Datum number = old_number;
	bool written = false;

	open_stamp(last_write);
	run_as_stamper(last_write,
				   [&]
				   {
					   if (printed != nullptr)
						   number = stamp_->value_of(printed);
					   written = planned_stamp_.is_planned()
									 ? planned_stamp_.write(old_version, number)
									 : stamp_->write(row_, number, is_checked, new_version);
				   });
	if (!planned_stamp_.is_planned() && !stamp_->fires_triggers())
		return {};

	ItemPointerData latest = new_version;

	if (!written || (fetch_latest(latest) != nullptr && lacks_number()))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("a trigger or rule kept a row from getting its gapless number"),
				errhint("Let an UPDATE set column \"%s\" where it is null.",
						declaration_.number_column().name));
	if (planned_stamp_.is_planned())
		return {};
	if (stamp_->has_silenced_protection())
		check_stamped_row(relation_, declaration_, fetch_any(old_version, old_row_),
						  fetch_any(new_version, row_), number);
	return is_checked && stamp_->can_conflict() && !stamp_->has_deferred_a_check()
			   ? new_version
			   : ItemPointerData{};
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
	return switched_role_ ? search_path_for(relation_) : nullptr;
}

const char *
GaplessTable::root_name() const
{
	const Oid root = root_table(relation_);

	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(root)),
									  get_rel_name(root));
}

const char *
GaplessTable::name_if_may_jam() const
{
	const bool has_series = declaration_.options().series != nullptr;

	return has_series && stamp_ && stamp_->has_deferred_a_check() ? root_name() : nullptr;
}

// A series is jammed when a row already holds its next number: the commit that fails gives that
// number back, so every later one fails in the same way.
void
hint_at_catch_up(const char *table)
{
	if (geterrcode() == ERRCODE_UNIQUE_VIOLATION)
		errhint("If the table holds numbers that its counters did not issue, as after an import, "
				"run SELECT serialgrain.catch_up(%s).",
				quote_literal_cstr(table));
}

void
GaplessTable::describe(void *table)
{
	auto *self = static_cast<GaplessTable *>(table);

	// The catalogs must not be read for just any message: one is logged from within a lock wait.
	if (self->stamp_ && self->stamp_->is_indexing() && geterrcode() == ERRCODE_UNIQUE_VIOLATION)
		hint_at_catch_up(self->root_name());
	errcontext("numbering a row of table \"%s\" for trigger \"%s\"",
			   RelationGetRelationName(self->relation_), self->trigger_.tgname);
}

} // namespace serialgrain
