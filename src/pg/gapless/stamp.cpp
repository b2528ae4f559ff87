#include "pg/gapless/stamp.h"

#include "pg/gapless/protection.h"

extern "C"
{
#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "executor/nodeModifyTable.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

Stamp::Filled::Filled(Relation relation, AttrNumber column) : column(column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), column - 1);
	Oid function = InvalidOid;

	getTypeInputInfo(attribute->atttypid, &function, &parameter);
	fmgr_info(function, &input);
	modifier = attribute->atttypmod;
}

Datum
Stamp::Filled::value_of(const char *text)
{
	return InputFunctionCall(&input, const_cast<char *>(text), parameter, modifier);
}

// The set-up is that of create_edata_for_relation() in the logical replication worker.
Stamp::Stamp(Relation relation, const Trigger &trigger, const Declaration &declaration)
	: relation_(relation), number_(relation, declaration.number_column().number),
	  executor_(CreateExecutorState())
{
	MemoryContext caller = MemoryContextSwitchTo(executor_->es_query_cxt);
	RangeTblEntry *table = makeNode(RangeTblEntry);
	Bitmapset *columns = bms_make_singleton(number_.column - FirstLowInvalidHeapAttributeNumber);

	if (declaration.seal_column())
	{
		seal_.emplace(relation, declaration.seal_column().number);
		sealer_.emplace(relation, trigger, declaration);
		columns = bms_add_member(columns, seal_->column - FirstLowInvalidHeapAttributeNumber);
	}

	CheckCmdReplicaIdentity(relation, CMD_UPDATE);
	table->rtekind = RTE_RELATION;
	table->relid = RelationGetRelid(relation);
	table->relkind = relation->rd_rel->relkind;
	table->rellockmode = RowExclusiveLock;
	compat::init_update_range_table(executor_, table, columns);

	target_ = makeNode(ResultRelInfo);
	InitResultRelInfo(target_, relation, 1, nullptr, 0);
	executor_->es_opened_result_relations = lappend(NIL, target_);
	ExecOpenIndices(target_, false);
	new_row_ = table_slot_create(relation, &executor_->es_tupleTable);
	constraints_.prepare(executor_, target_, number_.column);
	silence_own_triggers(trigger.tgoid);
	MemoryContextSwitchTo(caller);
}

void
Stamp::close()
{
	if (sealer_)
		sealer_->close();
	ExecResetTupleTable(executor_->es_tupleTable, false);
	ExecCloseResultRelations(executor_);
	FreeExecutorState(executor_);
}

// Disables them in the executor's private copy of the table's triggers. The protection would take
// our number for one written by hand, and without ours most tables have no trigger to fire.
void
Stamp::silence_own_triggers(Oid trigger)
{
	TriggerDesc *triggers = target_->ri_TrigDesc;

	for (int index = 0; index < triggers->numtriggers; index++)
	{
		Trigger &candidate = triggers->triggers[index];

		if (!TRIGGER_FOR_UPDATE(candidate.tgtype))
			continue;

		const Guard guard = guard_of(relation_, candidate, number_.column);

		has_silenced_protection_ |= guard == Guard::protect && is_enabled(candidate);
		if (candidate.tgoid == trigger || guard != Guard::none ||
			(seal_ && guard_of(relation_, candidate, seal_->column) == Guard::keep_number))
			candidate.tgenabled = TRIGGER_DISABLED;
		fires_triggers_ |= candidate.tgenabled != TRIGGER_DISABLED;
	}
}

void
Stamp::fill_new_row(TupleTableSlot *row, Datum number)
{
	TupleDesc columns = RelationGetDescr(relation_);

	slot_getallattrs(row);
	for (int at = 0; at < columns->natts; at++)
	{
		new_row_->tts_values[at] = row->tts_values[at];
		new_row_->tts_isnull[at] = row->tts_isnull[at] || TupleDescAttr(columns, at)->attisdropped;
	}
	new_row_->tts_values[number_.column - 1] = number;
	new_row_->tts_isnull[number_.column - 1] = false;
	new_row_->tts_tableOid = RelationGetRelid(relation_);
	ExecStoreVirtualTuple(new_row_);
}

void
Stamp::compute_generated_columns()
{
	const TupleConstr *constraints = RelationGetDescr(relation_)->constr;

	if (constraints != nullptr && constraints->has_generated_stored)
		ExecComputeStoredGenerated(target_, executor_, new_row_, CMD_UPDATE);
}

// This comes last, so that it covers what the triggers and the generated columns have written.
void
Stamp::add_seal()
{
	MemoryContext caller = MemoryContextSwitchTo(row_memory_);

	chain_ = sealer_->seal(new_row_, chain_);

	int column = seal_->column;
	Datum seal = seal_->value_of(chain_);
	bool is_null = false;
	HeapTuple sealed = heap_modify_tuple_by_cols(
		ExecCopySlotHeapTuple(new_row_), RelationGetDescr(relation_), 1, &column, &seal, &is_null);

	ExecForceStoreHeapTuple(sealed, new_row_, false);
	MemoryContextSwitchTo(caller);
	compute_generated_columns();
}

// Returns the indexes whose deferrable constraints must be checked again.
List *
Stamp::store(TupleTableSlot *row, bool is_checked)
{
	compat::IndexUpdate which = compat::no_indexes;

	compute_generated_columns();
	if (chain_ != nullptr)
		add_seal();
	if (relation_->rd_rel->relispartition)
		ExecPartitionCheck(target_, new_row_, executor_, true);
	if (RelationGetDescr(relation_)->constr != nullptr)
		ExecConstraints(target_, new_row_, executor_);

	if (compat::update_row(relation_, &row->tts_tid, new_row_, executor_->es_output_cid, which) !=
		TM_Ok)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("a trigger changed the row that was about to get its gapless number"),
				errhint("Let an AFTER trigger make that change."));
	if (which == compat::no_indexes || target_->ri_NumIndices == 0)
		return NIL;

	is_indexing_ = true;

	List *rechecks = compat::insert_index_entries(target_, new_row_, executor_, true, which);

	is_indexing_ = false;
	if (is_checked && rechecks != NIL)
		rechecks = constraints_.needed_rechecks(rechecks, row, new_row_);
	has_deferred_a_check_ |= rechecks != NIL;
	return rechecks;
}

// Each stamp is a statement of its own, with its own snapshot at READ COMMITTED.
bool
Stamp::write_between_statement_triggers(TupleTableSlot *row, bool is_checked)
{
	PushCopiedSnapshot(GetTransactionSnapshot());
	executor_->es_snapshot = GetActiveSnapshot();
	AfterTriggerBeginQuery();

	TransitionCaptureState *transition =
		MakeTransitionCaptureState(target_->ri_TrigDesc, RelationGetRelid(relation_), CMD_UPDATE);
	ItemPointerData old_version = row->tts_tid;

	ExecBSUpdateTriggers(executor_, target_);

	const bool allowed =
		!target_->ri_TrigDesc->trig_update_before_row ||
		compat::fire_before_update_triggers(executor_, target_, &old_version, new_row_);

	if (allowed)
	{
		List *rechecks = store(row, is_checked);

		ExecARUpdateTriggers(executor_, target_, nullptr, nullptr, &old_version, nullptr, new_row_,
							 rechecks, transition, false);
		list_free(rechecks);
	}
	ExecASUpdateTriggers(executor_, target_, transition);
	AfterTriggerEndQuery(executor_);
	PopActiveSnapshot();
	CommandCounterIncrement();
	return allowed;
}

bool
Stamp::write(TupleTableSlot *row, Datum number, const char *&seal, bool is_checked,
			 ItemPointerData &version)
{
	// The executor keeps what it looks up, such as a trigger's function, in the current context.
	MemoryContext caller = MemoryContextSwitchTo(executor_->es_query_cxt);
	bool written = true;

	assert(TTS_EMPTY(new_row_));
	executor_->es_output_cid = GetCurrentCommandId(true);
	executor_->es_snapshot = GetActiveSnapshot();
	row_memory_ = caller;
	chain_ = seal;
	fill_new_row(row, number);

	// A table with no UPDATE trigger has no deferrable constraint, and so nothing to check later.
	if (fires_triggers_)
		written = write_between_statement_triggers(row, is_checked);
	else
		store(row, is_checked);
	if (written)
		version = new_row_->tts_tid;
	seal = chain_;

	// The triggers' slots hold buffer pins, of which a pass over many partitions could run out.
	for (int index = 0; index < list_length(executor_->es_tupleTable); index++)
		ExecClearTuple(static_cast<TupleTableSlot *>(list_nth(executor_->es_tupleTable, index)));
	ResetPerTupleExprContext(executor_);
	MemoryContextSwitchTo(caller);
	return written;
}

} // namespace serialgrain
