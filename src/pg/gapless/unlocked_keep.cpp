// The trigger's work moves into the projection that makes the new row from the old. The executor
// repeats that projection whenever it finds a newer version of the row, so it needs no lock.
#include <algorithm>

#include "pg/gapless/unlocked_keep.h"

#include "pg/compat.h"
#include "pg/gapless/protection.h"

extern "C"
{
#include "access/htup_details.h"
#include "catalog/pg_trigger.h"
}

namespace serialgrain
{
namespace
{

// Stands in for the projection `original`.
struct KeepingProjection
{
	ProjectionInfo projection;
	ProjectionInfo *original;
	Relation relation;
	Trigger *trigger;
	AttrNumber column;
	FmgrInfo function;
};

void
call_trigger(KeepingProjection &keeping, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	LOCAL_FCINFO(call, 0);
	TriggerData event = {};

	event.type = T_TriggerData;
	event.tg_event = TRIGGER_EVENT_UPDATE | TRIGGER_EVENT_ROW | TRIGGER_EVENT_BEFORE;
	event.tg_relation = keeping.relation;
	event.tg_trigger = keeping.trigger;
	event.tg_trigslot = old_row;
	event.tg_trigtuple = ExecCopySlotHeapTuple(old_row);
	event.tg_newslot = new_row;
	event.tg_newtuple = ExecCopySlotHeapTuple(new_row);
	InitFunctionCallInfoData(*call, &keeping.function, 0, InvalidOid,
							 reinterpret_cast<Node *>(&event), nullptr);

	auto *kept = reinterpret_cast<HeapTuple>(DatumGetPointer(FunctionCallInvoke(call)));

	ExecClearTuple(new_row);
	heap_deform_tuple(kept, new_row->tts_tupleDescriptor, new_row->tts_values, new_row->tts_isnull);
	ExecStoreVirtualTuple(new_row);
}

// Runs in memory that lasts until the executor comes to the next row.
Datum
project_and_keep(ExprState *state, ExprContext *context, bool * /* is_null */)
{
	auto &keeping = *static_cast<KeepingProjection *>(state->evalfunc_private);
	TupleTableSlot *old_row = context->ecxt_scantuple;
	TupleTableSlot *new_row = ExecProject(keeping.original);

	if (slot_attisnull(new_row, keeping.column) && !slot_attisnull(old_row, keeping.column) &&
		is_enabled(*keeping.trigger))
		call_trigger(keeping, old_row, new_row);
	return 0;
}

ProjectionInfo *
with_trigger(ProjectionInfo *original, Relation relation, Trigger &trigger, AttrNumber column)
{
	auto *keeping = static_cast<KeepingProjection *>(palloc(sizeof(KeepingProjection)));

	*keeping = {*original, original, relation, &trigger, column, {}};
	keeping->projection.pi_state.evalfunc = project_and_keep;
	keeping->projection.pi_state.evalfunc_private = keeping;
	fmgr_info(trigger.tgfoid, &keeping->function);
	return &keeping->projection;
}

// Mirrors the static ExecInitUpdateProjection(), which would wait for the table's first row.
void
build_update_projection(ModifyTableState *statement, ResultRelInfo *target, List *columns)
{
	EState *executor = statement->ps.state;
	Relation relation = target->ri_RelationDesc;

	target->ri_oldTupleSlot = table_slot_create(relation, &executor->es_tupleTable);
	target->ri_newTupleSlot = table_slot_create(relation, &executor->es_tupleTable);
	if (statement->ps.ps_ExprContext == nullptr)
		ExecAssignExprContext(executor, &statement->ps);
	target->ri_projectNew = ExecBuildUpdateProjection(
		outerPlan(statement->ps.plan)->targetlist, false, columns, RelationGetDescr(relation),
		statement->ps.ps_ExprContext, target->ri_newTupleSlot, &statement->ps);
	target->ri_projectNewInfoValid = true;
}

// Only a statement that sets the number can set it to null.
void
add_to_projections(ModifyTableState *statement, int target_index, Trigger &trigger,
				   AttrNumber column)
{
	ResultRelInfo *target = &statement->resultRelInfo[target_index];
	Relation relation = target->ri_RelationDesc;

	if (statement->operation == CMD_MERGE)
	{
		List *actions = compat::merge_actions_on_stored_rows(target);

		for (int index = 0; index < list_length(actions); index++)
		{
			MergeActionState *action = list_nth_node(MergeActionState, actions, index);

			if (list_member_int(action->mas_action->updateColnos, column))
				action->mas_proj = with_trigger(action->mas_proj, relation, trigger, column);
		}
		return;
	}

	List *columns = compat::columns_set_by_update(statement, target_index);

	if (!list_member_int(columns, column))
		return;
	if (!target->ri_projectNewInfoValid)
		build_update_projection(statement, target, columns);
	target->ri_projectNew = with_trigger(target->ri_projectNew, relation, trigger, column);
}

bool
fires_before_row_update(const Trigger &trigger)
{
	return TRIGGER_TYPE_MATCHES(trigger.tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_BEFORE,
								TRIGGER_TYPE_UPDATE);
}

// InvalidAttrNumber unless that is a keep_number() trigger as add_gapless() makes it.
AttrNumber
column_kept_by(Relation relation, const Trigger &trigger)
{
	if (trigger.tgnargs == 0 || trigger.tgnattr > 0 || trigger.tgqual != nullptr)
		return InvalidAttrNumber;

	const AttrNumber column = column_named(relation, trigger.tgargs[0]);

	return guard_of(relation, trigger, column) == Guard::keep_number ? column : InvalidAttrNumber;
}

void
unlock_target(ModifyTableState *statement, int target_index)
{
	Relation relation = statement->resultRelInfo[target_index].ri_RelationDesc;
	TriggerDesc *triggers = statement->resultRelInfo[target_index].ri_TrigDesc;

	if (triggers == nullptr || !triggers->trig_update_before_row ||
		relation->rd_rel->relkind != RELKIND_RELATION)
		return;

	Trigger *end = triggers->triggers + triggers->numtriggers;
	const auto needs_lock = [relation](const Trigger &trigger)
	{
		return fires_before_row_update(trigger) &&
			   column_kept_by(relation, trigger) == InvalidAttrNumber;
	};

	if (std::any_of(triggers->triggers, end, needs_lock))
		return;
	for (Trigger *trigger = triggers->triggers; trigger != end; trigger++)
		if (fires_before_row_update(*trigger))
			add_to_projections(statement, target_index, *trigger,
							   column_kept_by(relation, *trigger));
	triggers->trig_update_before_row = false;
}

void
unlock_targets(ModifyTableState *statement)
{
	if (statement->operation != CMD_UPDATE && statement->operation != CMD_MERGE)
		return;

	MemoryContext caller = MemoryContextSwitchTo(statement->ps.state->es_query_cxt);

	for (int index = 0; index < statement->mt_nrels; index++)
		unlock_target(statement, index);
	MemoryContextSwitchTo(caller);
}

} // namespace

void
keep_numbers_unlocked(QueryDesc *query)
{
	List *within_with = query->estate->es_auxmodifytables;

	if (IsA(query->planstate, ModifyTableState))
		unlock_targets(castNode(ModifyTableState, query->planstate));
	for (int index = 0; index < list_length(within_with); index++)
		unlock_targets(list_nth_node(ModifyTableState, within_with, index));
}

} // namespace serialgrain
