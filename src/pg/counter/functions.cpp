// The SQL functions that change a counter.
#include "pg/counter/draw.h"

#include "pg/arguments.h"
#include "pg/template/dated_template.h"

extern "C"
{
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
}

using namespace serialgrain;

namespace
{

struct TextSite
{
	DatedTemplate dated;
	DrawSite draws;
};

Datum
set_position(const char *function, FunctionCallInfo fcinfo, Verb verb)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");

	return Int64GetDatum(run_command(function, name, {verb, position_argument(fcinfo, 1)}));
}

} // namespace

SQL_FUNCTION(serial_next)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");

	PG_RETURN_INT64(draw("serial_next()", call_site_state<DrawSite>(fcinfo), name));
}

SQL_FUNCTION(serial_next_text)
{
	auto &site = call_site_state<TextSite>(fcinfo);
	const std::string_view scope = select_template(fcinfo, site.dated);
	const Scopes scopes = {&scope, 1};
	Number number = draw("serial_next_text()", site.draws, site.dated.counter_name(scopes),
						 site.dated.ceiling(), site.dated.floor(),
						 site.dated.range_has_end() ? Bound::range : Bound::width);

	PG_RETURN_TEXT_P(site.dated.print(number, scopes));
}

SQL_FUNCTION(serial_next_batch)
{
	if (SRF_IS_FIRSTCALL())
	{
		const std::string_view name = text_argument(fcinfo, 0, "name");

		// As released, a batch of 0 yields one number.
		const Number count = std::max<Number>(batch_size_argument(fcinfo, 1), 1);

		begin_batch(fcinfo, run_command("serial_next_batch()", name, {Verb::draw, count}), count);
	}
	return next_of_batch(fcinfo, actor_table.stride().step);
}

// Tells the planner how many rows serial_next_batch returns.
SQL_FUNCTION(serialgrain_batch_support)
{
	auto *request = reinterpret_cast<SupportRequestRows *>(PG_GETARG_POINTER(0));

	if (!IsA(request, SupportRequestRows) || !IsA(request->node, FuncExpr))
		return null_pointer_datum;

	List *arguments = castNode(FuncExpr, request->node)->args;

	if (list_length(arguments) < 2)
		return null_pointer_datum;

	Node *count = estimate_expression_value(request->root, static_cast<Node *>(lsecond(arguments)));

	if (!IsA(count, Const) || castNode(Const, count)->constisnull)
		return null_pointer_datum;
	request->rows = static_cast<double>(
		std::clamp<Number>(DatumGetInt64(castNode(Const, count)->constvalue), 1, max_batch));
	PG_RETURN_POINTER(request);
}

SQL_FUNCTION(serialgrain_advance)
{
	return set_position("serialgrain.advance()", fcinfo, Verb::advance);
}

SQL_FUNCTION(serialgrain_reset)
{
	return set_position("serialgrain.reset()", fcinfo, Verb::reset);
}

SQL_FUNCTION(serialgrain_forget)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");

	PG_RETURN_BOOL(run_command("serialgrain.forget()", name, {Verb::forget, 0}) != 0);
}
