// How the extension's SQL reads and stores seals: see sql/extension/native/series.sql.
#include <tuple>

#include "pg/records.h"
#include "pg/seal/fingerprint.h"
#include "pg/seal/seal_function.h"
#include "pg/series/owners_code.h"
#include "pg/series/rights.h"
#include "pg/series/scope_rows.h"

extern "C"
{
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
}

using namespace serialgrain;

namespace
{

void
return_sealed_documents(const Source &part, std::optional<std::string_view> scope,
						bool with_fingerprints, ReturnSetInfo &result)
{
	Declaration declaration(part.relation, *part.trigger, Declaration::Use::reading);
	std::optional<Fingerprinter> fingerprinter;

	if (with_fingerprints && declaration.seal_column())
		fingerprinter.emplace(part.relation, *part.trigger, declaration);

	const auto return_row = [&](TupleTableSlot *row)
	{
		const Document document = declaration.read(row);

		if (!document.number)
			return;

		const std::optional<std::string_view> seal = declaration.stored_seal(row);
		Datum values[] = {text_datum(document.counter),
						  Int64GetDatum(*document.number),
						  field(seal).value,
						  fingerprinter ? fingerprinter->of(row, GetActiveSnapshot()) : 0,
						  ObjectIdGetDatum(RelationGetRelid(part.relation)),
						  PointerGetDatum(&row->tts_tid)};
		bool nulls[] = {false, false, !seal, !fingerprinter, false, false};

		tuplestore_putvalues(result.setResult, result.setDesc, values, nulls);
	};

	ScopeRows(part.relation, declaration, scope, false).for_each(return_row);
	if (fingerprinter)
		fingerprinter->close();
}

// An audit asks for one row after another, and finding the function takes longer than running it.
// PL/pgSQL can keep a call site for a whole transaction, in which the table may be altered.
struct FunctionSite
{
	using Occasion = std::tuple<Oid, Oid, Oid, CommandId, SubTransactionId>;

	Occasion occasion; // the trigger, the part, the caller and the time
	AttrNumber seal_column;
	bool is_for_owner;
	MemoryContext memory;
	Identity judge;
	std::optional<SealFunction> function;
};

void
prepare_site(FunctionSite &site, Oid trigger, const Source &part, const char *path)
{
	const Source table = open_source(trigger);
	const Declaration declaration(part.relation, *part.trigger, Declaration::Use::reading);

	require_every_row(table.relation);
	site.seal_column = declaration.seal_column().number;
	site.is_for_owner = has_privs_of_role(GetUserId(), table.relation->rd_rel->relowner);
	site.judge = owner_to_run(table, path, true);
	site.function.emplace(documents_of(*part.trigger, declaration.options()), part.relation,
						  declaration.seal_column().number);
	relation_close(table.relation, NoLock);
}

FunctionSite &
function_site(FunctionCallInfo fcinfo, Oid trigger, Oid part)
{
	auto &site = call_site_state<FunctionSite>(fcinfo);
	const FunctionSite::Occasion occasion{trigger, part, GetUserId(), GetCurrentCommandId(false),
										  GetCurrentSubTransactionId()};

	if (site.memory != nullptr && site.occasion == occasion)
		return site;
	if (site.memory == nullptr)
		site.memory =
			AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "seal function", ALLOCSET_SMALL_SIZES);
	site.occasion = {};
	MemoryContextReset(site.memory);

	MemoryContext caller = MemoryContextSwitchTo(site.memory);
	const Source source = open_source(trigger, part);

	if (source.relation->rd_rel->relkind != RELKIND_RELATION)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("a partitioned table has no rows of its own"));
	prepare_site(site, trigger, source, TextDatumGetCString(PG_GETARG_DATUM(4)));
	relation_close(source.relation, NoLock);
	MemoryContextSwitchTo(caller);
	site.occasion = occasion;
	return site;
}

// A char(n) is padded with blanks.
bool
has_seal(TupleTableSlot *row, AttrNumber column, std::string_view seal)
{
	bool is_null = column == InvalidAttrNumber;
	const Datum value = is_null ? 0 : slot_getattr(row, column, &is_null);

	return !is_null &&
		   (text_view(value) == seal || text_view(DirectFunctionCall1(rtrim1, value)) == seal);
}

// Its parameters are the rows' partitions, their addresses and their seals.
const char *
update_of_seals(const Source &table)
{
	const Declaration declaration(table.relation, *table.trigger, Declaration::Use::reading);

	if (!declaration.seal_column())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" has no seal column", RelationGetRelationName(table.relation)));
	return psprintf(
		"UPDATE %s AS t SET %s = s.seal "
		"FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2), pg_catalog.unnest($3)) "
		"AS s (part, version, seal) "
		"WHERE t.ctid OPERATOR(pg_catalog.=) ANY ($2) AND t.ctid OPERATOR(pg_catalog.=) s.version "
		"AND t.tableoid OPERATOR(pg_catalog.=) s.part",
		qualified_name(RelationGetRelid(table.relation)),
		quote_identifier(declaration.seal_column().name));
}

} // namespace

// (trigger, parts, scope, with_fingerprints)
SQL_FUNCTION(serialgrain_sealed_documents)
{
	const Source table = open_readable(DatumGetObjectId(required_argument(fcinfo, 0, "trigger")));
	const Datum parts = required_argument(fcinfo, 1, "parts");
	const bool with_fingerprints = DatumGetBool(required_argument(fcinfo, 3, "with_fingerprints"));

	InitMaterializedSRF(fcinfo, 0);
	for_each_part(table, parts,
				  [&](const Source &part)
				  {
					  return_sealed_documents(part, optional_text_argument(fcinfo, 2),
											  with_fingerprints,
											  *castNode(ReturnSetInfo, fcinfo->resultinfo));
				  });
	relation_close(table.relation, NoLock);
	return 0;
}

// (trigger, part, version, previous, path)
SQL_FUNCTION(serialgrain_seal_by_function)
{
	FunctionSite &site = function_site(fcinfo, PG_GETARG_OID(0), PG_GETARG_OID(1));
	ItemPointerData version = *reinterpret_cast<ItemPointer>(PG_GETARG_POINTER(2));
	const char *previous = TextDatumGetCString(PG_GETARG_DATUM(3));
	Relation part = relation_open(PG_GETARG_OID(1), AccessShareLock);
	TupleTableSlot *row = table_slot_create(part, nullptr);
	const char *seal = nullptr;

	if (ItemPointerIsValid(&version) &&
		ItemPointerGetBlockNumber(&version) < RelationGetNumberOfBlocks(part) &&
		table_tuple_fetch_row_version(part, &version, GetActiveSnapshot(), row))
		run_as_owner(site.judge, [&] { seal = site.function->call(row, previous); });
	if (seal != nullptr && !site.is_for_owner && !has_seal(row, site.seal_column, seal))
		seal = nullptr;
	ExecDropSingleTupleTableSlot(row);
	relation_close(part, NoLock);
	if (seal == nullptr)
		PG_RETURN_NULL();
	return CStringGetTextDatum(seal);
}

// (trigger, parts, versions, seals, path)
SQL_FUNCTION(serialgrain_store_seals)
{
	const Source table = open_readable(PG_GETARG_OID(0));
	const char *statement = update_of_seals(table);
	Oid types[] = {OIDARRAYOID, TIDARRAYOID, TEXTARRAYOID};
	Datum values[] = {PG_GETARG_DATUM(1), PG_GETARG_DATUM(2), PG_GETARG_DATUM(3)};

	const auto update = [&]
	{ SPI_execute_with_args(statement, lengthof(types), types, values, nullptr, false, 0); };

	SPI_connect();
	write_as_owner(table, TextDatumGetCString(PG_GETARG_DATUM(4)), update);
	SPI_finish();
	relation_close(table.relation, NoLock);
	PG_RETURN_VOID();
}
