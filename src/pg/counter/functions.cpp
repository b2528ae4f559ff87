// The SQL functions that change a counter.
#include "pg/counter/draw.h"

#include "pg/arguments.h"

extern "C"
{
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
}

using namespace serialgrain;

namespace
{

Number
batch_size(FunctionCallInfo fcinfo)
{
	const Number count = DatumGetInt64(required_argument(fcinfo, 1, "n"));

	if (count < 0 || count > max_batch)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch size %lld is out of range", static_cast<long long>(count)),
				errdetail("It must be from 0 to %lld.", static_cast<long long>(max_batch)));
	return std::max<Number>(count, 1);
}

Datum
set_position(const char *function, FunctionCallInfo fcinfo, Verb verb)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");
	const Number last = DatumGetInt64(required_argument(fcinfo, 1, "last"));

	if (last < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a counter's position must not be negative"),
				errhint("After position 0 comes the first number."));
	return Int64GetDatum(run_command(function, name, {verb, last}));
}

} // namespace

SQL_FUNCTION(serial_next)
{
	const std::string_view name = text_argument(fcinfo, 0, "name");

	PG_RETURN_INT64(draw("serial_next()", call_site_state<DrawSite>(fcinfo), name));
}

SQL_FUNCTION(serial_next_batch)
{
	if (SRF_IS_FIRSTCALL())
	{
		const std::string_view name = text_argument(fcinfo, 0, "name");
		const Number count = batch_size(fcinfo);
		FuncCallContext *first_call = SRF_FIRSTCALL_INIT();
		auto *first = static_cast<Number *>(
			MemoryContextAlloc(first_call->multi_call_memory_ctx, sizeof(Number)));

		*first = run_command("serial_next_batch()", name, {Verb::draw, count});
		first_call->user_fctx = first;
		first_call->max_calls = count;
	}

	FuncCallContext *batch = SRF_PERCALL_SETUP();

	if (batch->call_cntr == batch->max_calls)
		SRF_RETURN_DONE(batch);

	const Number number = *static_cast<Number *>(batch->user_fctx) +
						  static_cast<Number>(batch->call_cntr) * actor_table.stride().step;

	SRF_RETURN_NEXT(batch, Int64GetDatum(number));
}

// Tells the planner how many rows serial_next_batch returns.
SQL_FUNCTION(serialgrain_batch_support)
{
	auto *request = reinterpret_cast<SupportRequestRows *>(PG_GETARG_POINTER(0));

	if (!IsA(request, SupportRequestRows) || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(nullptr);

	List *arguments = castNode(FuncExpr, request->node)->args;

	if (list_length(arguments) < 2)
		PG_RETURN_POINTER(nullptr);

	Node *count = estimate_expression_value(request->root, static_cast<Node *>(lsecond(arguments)));

	if (!IsA(count, Const) || castNode(Const, count)->constisnull)
		PG_RETURN_POINTER(nullptr);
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
