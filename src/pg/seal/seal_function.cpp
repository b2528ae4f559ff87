#include "pg/seal/seal_function.h"

#include "pg/compat.h"
#include "pg/series/rights.h"

extern "C"
{
#include "access/relation.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

// The WHEN is a test of one constant, which makes the server follow the function and dump it first.
Oid
function_in(const char *condition)
{
	auto *test = static_cast<Node *>(stringToNode(condition));
	const Expr *value = IsA(test, NullTest) ? castNode(NullTest, test)->arg : nullptr;
	const auto *constant =
		value != nullptr && IsA(value, Const) ? reinterpret_cast<const Const *>(value) : nullptr;

	return constant != nullptr && constant->consttype == REGPROCEDUREOID && !constant->constisnull
			   ? DatumGetObjectId(constant->constvalue)
			   : InvalidOid;
}

// A trigger can be written by hand, and must not lend its owner a function or misuse one.
bool
is_seal_function(Oid function, Relation table)
{
	Oid *arguments = nullptr;
	int count = 0;

	return OidIsValid(function) && get_func_signature(function, &arguments, &count) == TEXTOID &&
		   count == 2 && arguments[0] == table->rd_rel->reltype && arguments[1] == TEXTOID &&
		   !get_func_retset(function) && compat::may_execute(function, table->rd_rel->relowner);
}

Oid
recorded_function(Relation table, const char *number_column)
{
	for (const Trigger &trigger : Triggers(table))
		if (TRIGGER_FOR_TRUNCATE(trigger.tgtype) && trigger.tgqual != nullptr &&
			trigger.tgnargs > 0 && strcmp(trigger.tgargs[0], number_column) == 0 &&
			job_of(trigger.tgfoid) == Job::protect &&
			is_seal_function(function_in(trigger.tgqual), table))
			return function_in(trigger.tgqual);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the seal function of table %s cannot be found",
				   qualified_name(RelationGetRelid(table))),
			errdetail("The table's trigger on TRUNCATE records it, and the table's owner must be "
					  "allowed to execute it."));
}

} // namespace

Member
documents_of(const Trigger &trigger, const TriggerOptions &options)
{
	for (const Member &member :
		 trigger.tgisclone ? members_of(SeriesKey(options)) : roots_of(SeriesKey(options)))
		if (member.trigger == trigger.tgoid)
			return member;
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a gapless trigger was changed by a concurrent transaction"));
}

SealFunction::SealFunction(const Member &documents, Relation relation, AttrNumber seal_column)
{
	Relation table = relation_open(documents.root, AccessShareLock);

	fmgr_info(recorded_function(table, documents.number_column), &function_);
	document_type_ = CreateTupleDescCopy(RelationGetDescr(table));
	relation_close(table, NoLock);

	// A partition may have its columns in another order.
	sources_ = static_cast<AttrNumber *>(palloc0(document_type_->natts * sizeof(AttrNumber)));
	for (int index = 0; index < document_type_->natts; index++)
	{
		Form_pg_attribute column = TupleDescAttr(document_type_, index);
		const int source = attnameAttNum(relation, NameStr(column->attname), false);

		if (!column->attisdropped && source != seal_column)
			sources_[index] = static_cast<AttrNumber>(source);
	}
}

const char *
SealFunction::call(TupleTableSlot *row, const char *previous)
{
	auto *values = static_cast<Datum *>(palloc0(document_type_->natts * sizeof(Datum)));
	auto *nulls = static_cast<bool *>(palloc(document_type_->natts * sizeof(bool)));
	LOCAL_FCINFO(call, 2);

	for (int index = 0; index < document_type_->natts; index++)
	{
		nulls[index] = true;
		if (sources_[index] != InvalidAttrNumber)
			values[index] = slot_getattr(row, sources_[index], &nulls[index]);
	}
	InitFunctionCallInfoData(*call, &function_, 2, DEFAULT_COLLATION_OID, nullptr, nullptr);
	call->args[0] = {
		heap_copy_tuple_as_datum(heap_form_tuple(document_type_, values, nulls), document_type_),
		false};
	call->args[1] = {CStringGetTextDatum(previous), false};

	const Datum seal = FunctionCallInvoke(call);

	return call->isnull ? nullptr : TextDatumGetCString(seal);
}

} // namespace serialgrain
