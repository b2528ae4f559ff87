// How the extension's SQL reads a series' rows: see sql/extension/native/series.sql.
#include "pg/series/documents.h"

#include "pg/records.h"

extern "C"
{
#include "funcapi.h"
}

using namespace serialgrain;

Identity
serialgrain::judge_of(const Source &table, const char *callers_path)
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

// (trigger, parts, scope)
SQL_FUNCTION(serialgrain_documents)
{
	const Oid trigger = DatumGetObjectId(required_argument(fcinfo, 0, "trigger"));
	const Datum parts = required_argument(fcinfo, 1, "parts");

	const auto return_row = [&](Declaration &declaration, TupleTableSlot *row, RowKind /* unused */)
	{
		const Document document = declaration.read(row);

		append_record(*castNode(ReturnSetInfo, fcinfo->resultinfo),
					  {document.counter.empty() ? null_field : field(document.counter),
					   field(document.number), field(document.day),
					   field(declaration.stored_text(row))});
	};

	InitMaterializedSRF(fcinfo, 0);
	for_each_document(trigger, parts, std::nullopt, optional_text_argument(fcinfo, 2), return_row);
	return 0;
}
