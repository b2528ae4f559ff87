// How the extension's SQL reads a series' rows: see sql/extension/native/series.sql.
#include "pg/arguments.h"
#include "pg/series/condition.h"
#include "pg/series/owners_code.h"
#include "pg/series/scope_rows.h"

extern "C"
{
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

using namespace serialgrain;

namespace
{

// Who evaluates the condition.
Identity
judge_of(const Source &table, const char *callers_path)
{
	const Condition condition(table.relation, *table.trigger);

	if (condition.reads_old())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot tell which rows of table \"%s\" should have a number",
					   RelationGetRelationName(table.relation)),
				errdetail("The WHEN of trigger \"%s\" refers to OLD.", table.trigger->tgname),
				errhint("%s", replace_trigger_hint));
	return owner_to_run(table, callers_path, condition.calls_custom_code());
}

void
return_documents(const Source &part, std::optional<std::string_view> scope, bool with_unnumbered,
				 ReturnSetInfo &result)
{
	Declaration declaration(part.relation, *part.trigger);
	Condition condition(part.relation, *part.trigger);

	const auto return_row = [&](TupleTableSlot *row)
	{
		const bool is_numbered = !slot_attisnull(row, declaration.number_column().number);
		const bool is_draft = !is_numbered && !condition.holds(row);
		const Document document = declaration.read(row);
		Datum values[] = {text_datum(document.counter), BoolGetDatum(is_numbered),
						  Int64GetDatum(document.number.value_or(0)),
						  DateADTGetDatum(document.day.value_or(0)),
						  is_numbered ? text_datum(declaration.stored_text(row)) : 0};
		bool nulls[] = {document.counter.empty(), is_draft, !document.number, !document.day,
						!is_numbered};

		tuplestore_putvalues(result.setResult, result.setDesc, values, nulls);
	};

	ScopeRows(part.relation, declaration, scope, with_unnumbered).for_each(return_row);
	condition.close();
}

} // namespace

// (trigger, parts, path, scope)
SQL_FUNCTION(serialgrain_documents)
{
	const Source table = open_readable(DatumGetObjectId(required_argument(fcinfo, 0, "trigger")));
	const Datum parts = required_argument(fcinfo, 1, "parts");
	const bool with_unnumbered = !PG_ARGISNULL(2);

	InitMaterializedSRF(fcinfo, 0);

	const auto read_parts = [&]
	{
		for_each_part(table, parts,
					  [&](const Source &part)
					  {
						  return_documents(part, optional_text_argument(fcinfo, 3), with_unnumbered,
										   *castNode(ReturnSetInfo, fcinfo->resultinfo));
					  });
	};

	if (with_unnumbered)
		run_as_owner(judge_of(table, TextDatumGetCString(PG_GETARG_DATUM(2))), read_parts);
	else
		read_parts();
	relation_close(table.relation, NoLock);
	return 0;
}
