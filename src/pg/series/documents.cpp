// How the extension's SQL reads a series' rows: see sql/extension/native/series.sql.
//
// Rows are read without a query. Planning one would run the owner's code as the caller, since the
// planner evaluates what it can of indexes, constraints and statistics.
#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/series/condition.h"
#include "pg/series/identity.h"
#include "pg/series/rights.h"
#include "pg/series/source.h"

extern "C"
{
#include "access/relation.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
}

using namespace serialgrain;

namespace
{

// Whether this session may have made a type, table or function for somebody else's code to find.
// No search_path is proof against that, as PL/pgSQL keeps the types that it found at its first
// call.
bool
could_plant_objects()
{
	SPI_connect();
	SPI_execute(
		"SELECT FROM pg_catalog.pg_roles AS r, pg_catalog.pg_namespace AS n "
		"WHERE pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER') "
		"AND (pg_catalog.has_schema_privilege(r.oid, n.oid, 'CREATE') OR "
		"pg_catalog.has_database_privilege(r.oid, pg_catalog.current_database(), 'CREATE'))",
		true, 1);

	const bool could = SPI_processed > 0;

	SPI_finish();
	return could;
}

// Who evaluates the condition. The caller chooses the path only if it has the owner's rights
// anyway.
Identity
judge_of(const Source &table, const char *callers_path)
{
	const Oid owner = table.relation->rd_rel->relowner;
	const char *name = RelationGetRelationName(table.relation);
	const Condition condition(table.relation, *table.trigger);

	// The parent's owner wrote the condition, and a partition may have another owner.
	if (table.trigger->tgisclone)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("the trigger of partition \"%s\" is a copy of its parent's", name));
	if (condition.reads_old())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot tell which rows of table \"%s\" should have a number", name),
				errdetail("The WHEN of trigger \"%s\" refers to OLD.", table.trigger->tgname),
				errhint("%s", replace_trigger_hint));
	if (has_privs_of_role(GetUserId(), owner))
		return {owner, callers_path};
	if (condition.calls_custom_code() && could_plant_objects())
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("cannot run the condition of table \"%s\" in this session", name),
			errdetail("It runs as the table's owner, and could find an object that this session "
					  "has created."),
			errhint("Connect anew, as the owner or as a role that may create in no schema."));
	return {owner,
			psprintf("%s, public, pg_temp",
					 quote_identifier(get_namespace_name(RelationGetNamespace(table.relation))))};
}

// A restricted operation can still open a cursor, whose query would run as whoever fetched from it.
template <typename Work>
void
run_and_roll_back(Work work)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner resources = CurrentResourceOwner;
	ErrorData *volatile error = nullptr;

	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		work();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = resources;
	if (error != nullptr)
		ReThrowError(error);
}

void
return_documents(const Source &part, bool with_unnumbered, ReturnSetInfo &result)
{
	Declaration declaration(part.relation, *part.trigger);
	Condition condition(part.relation, *part.trigger);
	TupleTableSlot *row = table_slot_create(part.relation, nullptr);
	TableScanDesc scan = compat::begin_table_scan(part.relation, GetActiveSnapshot());
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "document", ALLOCSET_DEFAULT_SIZES);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		const bool is_numbered = !slot_attisnull(row, declaration.number_column().number);

		CHECK_FOR_INTERRUPTS();
		if (!is_numbered && !with_unnumbered)
			continue;

		const bool is_draft = !is_numbered && !condition.holds(row);
		MemoryContext caller = MemoryContextSwitchTo(memory);
		const Document document = declaration.read(row);
		const bool shows_text = is_numbered && (!document.number || declaration.template_column());
		Datum values[] = {text_datum(document.counter), BoolGetDatum(is_numbered),
						  Int64GetDatum(document.number.value_or(0)),
						  DateADTGetDatum(document.day.value_or(0)),
						  shows_text ? text_datum(declaration.stored_text(row)) : 0};
		bool nulls[] = {document.counter.empty(), is_draft, !document.number, !document.day,
						!shows_text};

		tuplestore_putvalues(result.setResult, result.setDesc, values, nulls);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	MemoryContextDelete(memory);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	condition.close();
}

} // namespace

SQL_FUNCTION(serialgrain_documents)
{
	const Oid trigger = DatumGetObjectId(required_argument(fcinfo, 0, "trigger"));
	ArrayIterator parts = array_create_iterator(
		DatumGetArrayTypeP(required_argument(fcinfo, 1, "parts")), 0, nullptr);
	const bool with_unnumbered = !PG_ARGISNULL(2);
	const Source table = open_source(trigger);

	require_every_row(table.relation);
	Declaration(table.relation, *table.trigger).require_traceable();
	InitMaterializedSRF(fcinfo, 0);

	const auto read_parts = [&]
	{
		for (NullableDatum oid; array_iterate(parts, &oid.value, &oid.isnull);)
		{
			const Source part = open_source(trigger, DatumGetObjectId(oid.value));

			if (part.relation->rd_rel->relkind == RELKIND_RELATION)
				return_documents(part, with_unnumbered,
								 *castNode(ReturnSetInfo, fcinfo->resultinfo));
			relation_close(part.relation, NoLock);
		}
	};

	if (with_unnumbered)
	{
		const Identity judge = judge_of(table, TextDatumGetCString(PG_GETARG_DATUM(2)));

		run_and_roll_back([&] { run_as(judge, read_parts, true); });
	}
	else
		read_parts();
	relation_close(table.relation, NoLock);
	return 0;
}
