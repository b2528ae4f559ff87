#include "pg/gapless/constraints.h"

extern "C"
{
#include "access/sysattr.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/rel.h"
}

namespace serialgrain
{
namespace
{

Bitmapset *
columns_read_by(const IndexInfo &index, int key_count)
{
	Bitmapset *columns = nullptr;

	for (int key = 0; key < key_count; key++)
		if (index.ii_IndexAttrNumbers[key] != 0)
			columns = bms_add_member(columns, index.ii_IndexAttrNumbers[key] -
												  FirstLowInvalidHeapAttributeNumber);
	pull_varattnos(reinterpret_cast<Node *>(index.ii_Expressions), 1, &columns);
	pull_varattnos(reinterpret_cast<Node *>(index.ii_Predicate), 1, &columns);
	return columns;
}

bool
any_changed(const Bitmapset *columns, TupleTableSlot *before, TupleTableSlot *after)
{
	slot_getallattrs(before);
	slot_getallattrs(after);
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		const int at = member + FirstLowInvalidHeapAttributeNumber - 1;

		// An expression on the whole row reads the number too.
		if (at < 0 || before->tts_isnull[at] != after->tts_isnull[at])
			return true;

		Form_pg_attribute column = TupleDescAttr(before->tts_tupleDescriptor, at);

		if (!before->tts_isnull[at] &&
			!datum_image_eq(before->tts_values[at], after->tts_values[at], column->attbyval,
							column->attlen))
			return true;
	}
	return false;
}

} // namespace

void
WaitingConstraints::prepare(EState *executor, ResultRelInfo *target, AttrNumber number_column)
{
	executor_ = executor;
	relation_ = target->ri_RelationDesc;
	for (int at = 0; at < target->ri_NumIndices; at++)
	{
		Relation index = target->ri_IndexRelationDescs[at];
		IndexInfo *info = target->ri_IndexRelationInfo[at];

		number_is_indexed_ |= bms_is_member(number_column - FirstLowInvalidHeapAttributeNumber,
											columns_read_by(*info, info->ii_NumIndexAttrs));
		if (info->ii_ExclusionOps != nullptr || !index->rd_index->indimmediate)
			constraints_.append({index, info, columns_read_by(*info, info->ii_NumIndexKeyAttrs)},
								CurrentMemoryContext);
	}
}

// Mirrors IndexCheckExclusion(). If no index has the number, a stamp is a HOT update that checks
// nothing, unless its page is full. Waiting here would then only add a chance of deadlock.
void
WaitingConstraints::wait_for_conflicts(TupleTableSlot *row, bool committing)
{
	for (Constraint &constraint : constraints_)
	{
		IndexInfo *info = constraint.info;

		// Before the commit, a deferrable constraint need not hold yet.
		if (!number_is_indexed_ || info->ii_ExclusionOps == nullptr ||
			(!committing && !constraint.index->rd_index->indimmediate))
			continue;

		ExprContext *context = GetPerTupleExprContext(executor_);
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		context->ecxt_scantuple = row;
		if (info->ii_PredicateState == nullptr)
			info->ii_PredicateState = ExecPrepareQual(info->ii_Predicate, executor_);
		if (ExecQual(info->ii_PredicateState, context))
		{
			FormIndexDatum(info, row, executor_, values, nulls);
			check_exclusion_constraint(relation_, constraint.index, info, &row->tts_tid, values,
									   nulls, executor_, false);
		}
		ResetPerTupleExprContext(executor_);
	}
}

// Our row has passed its own check, so a row that conflicts with it came later. That one has a
// check of its own still to come.
//
// For a unique key we leave it to that check, which reads the key's entries under a page lock and
// so meets one of our two versions. The check of an exclusion constraint holds no such lock, and
// could pass between the two. There we can neither wait nor go on, so the commit fails. That takes
// a row that has arrived since wait_for_conflicts().
List *
WaitingConstraints::needed_rechecks(List *suspects, TupleTableSlot *before, TupleTableSlot *after)
{
	for (const Constraint &constraint : constraints_)
	{
		const Oid index = RelationGetRelid(constraint.index);

		if (!list_member_oid(suspects, index) || any_changed(constraint.columns, before, after))
			continue;
		if (constraint.info->ii_ExclusionOps != nullptr)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("a concurrent row conflicts with this one under exclusion constraint "
						   "\"%s\"",
						   RelationGetRelationName(constraint.index)),
					errdetail("Waiting for it would hold up every gapless number of the series."),
					errhint("Retry the transaction."));
		suspects = list_delete_oid(suspects, index);
	}
	return suspects;
}

} // namespace serialgrain
