// What the extension's SQL asks about a series: see sql/extension/native/series.sql.
#include "core/template/names.h"

#include "pg/records.h"
#include "pg/series/rights.h"
#include "pg/series/source.h"

extern "C"
{
#include "access/relation.h"
}

using namespace serialgrain;

namespace
{

// A scan of the counters asks about one series many times in a row.
struct LastAnswer
{
	bool is_known;
	bool may_read;
	Oid role;
	CounterName series;
};

} // namespace

SQL_FUNCTION(serialgrain_trigger_options)
{
	TriggerOptions options;
	List *scopes = NIL;
	List *templates = NIL;
	List *counters = NIL;

	(void) options.read(text_argument(fcinfo, 0, "tgargs"));
	for (const char *column : options.scope_columns)
		if (column != nullptr)
			scopes = lappend(scopes, const_cast<char *>(column));
	for (std::size_t index = 0; index < options.former_count; index++)
	{
		templates = lappend(templates, const_cast<char *>(options.formerly[index].number_template));
		counters = lappend(counters, const_cast<char *>(options.formerly[index].counter));
	}
	return record_of(fcinfo,
					 {field(options.number_column), field(options.number_template),
					  field(options.template_column), field(scopes), field(options.date_column),
					  field(options.zone), field(options.counter), field(options.series),
					  field(options.in_date_order), field(options.counted_as), field(templates),
					  field(counters), field(options.is_default_series),
					  field(options.ignores_unreadable), field(options.sealed),
					  field(options.seal_column), field(options.is_sealed_by_function),
					  field(options.key_columns)});
}

SQL_FUNCTION(serialgrain_check_trigger)
{
	const Source table = open_source(PG_GETARG_OID(0));

	Declaration(table.relation, *table.trigger).check_new();
	relation_close(table.relation, AccessShareLock);
	PG_RETURN_VOID();
}

SQL_FUNCTION(serialgrain_has_own_series)
{
	PG_RETURN_BOOL(has_own_series(PG_GETARG_OID(0)));
}

SQL_FUNCTION(serialgrain_require_own_series)
{
	require_own_series(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

SQL_FUNCTION(serialgrain_counter_for)
{
	const Source table = open_source(PG_GETARG_OID(0));

	require_reader(table.relation);

	Declaration declaration(table.relation, *table.trigger);

	require_own_series(table.relation, *table.trigger, declaration.options());

	TupleTableSlot *row = select_fields(table.relation, declaration, PG_GETARG_DATUM(1));
	const Datum result =
		record_of(fcinfo, {field(declaration.counter_name()), field(declaration.lowest_number()),
						   field(declaration.highest_number())});

	ExecDropSingleTupleTableSlot(row);
	relation_close(table.relation, NoLock);
	return result;
}

SQL_FUNCTION(serialgrain_may_read_counter)
{
	const std::string_view series = series_in(text_argument(fcinfo, 0, "name"));
	auto &last = call_site_state<LastAnswer>(fcinfo);

	if (!last.is_known || last.role != GetUserId() || last.series.view() != series)
	{
		last.may_read = may_read_counters(series);
		last.role = GetUserId();
		last.is_known = last.series.assign(series);
	}
	PG_RETURN_BOOL(last.may_read);
}
