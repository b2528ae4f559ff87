#include "pg/arguments.h"

extern "C"
{
#include "funcapi.h"
#include "utils/builtins.h"
}

namespace serialgrain
{

void
report_null_argument(const char *argument)
{
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("argument \"%s\" must not be null", argument));
	pg_unreachable();
}

void
report_foreign_sql()
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the SQL of serialgrain in this database does not match the loaded library"),
			errhint("Install the latest version of serialgrain and restart the server."));
	pg_unreachable();
}

void
report_bad_name(std::string_view name)
{
	if (name.empty())
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("counter name must not be empty"));
	ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("counter name is too long"),
			errdetail("It has %zu bytes, and the limit is %zu.", name.size(), max_name_bytes));
	pg_unreachable();
}

void
report_bad_range(Range range)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the range from %lld to %lld is invalid", static_cast<long long>(range.minvalue),
				   static_cast<long long>(range.maxvalue)),
			errdetail("minvalue must be from 1 to maxvalue."));
	pg_unreachable();
}

Datum
text_datum(std::string_view value)
{
	return PointerGetDatum(cstring_to_text_with_len(value.data(), static_cast<int>(value.size())));
}

Number
position_argument(FunctionCallInfo fcinfo, int position)
{
	const Number last = DatumGetInt64(required_argument(fcinfo, position, "last"));

	if (last < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a counter's position must not be negative"),
				errhint("After position 0 comes the first number."));
	return last;
}

Number
batch_size_argument(FunctionCallInfo fcinfo, int position)
{
	const Number count = DatumGetInt64(required_argument(fcinfo, position, "n"));

	if (count < 0 || count > max_batch)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch size %lld is out of range", static_cast<long long>(count)),
				errdetail("It must be from 0 to %lld.", static_cast<long long>(max_batch)));
	return count;
}

void
begin_batch(FunctionCallInfo fcinfo, Number first, Number count)
{
	FuncCallContext *batch = SRF_FIRSTCALL_INIT();

	batch->user_fctx = MemoryContextAlloc(batch->multi_call_memory_ctx, sizeof(Number));
	*static_cast<Number *>(batch->user_fctx) = first;
	batch->max_calls = count;
}

Datum
next_of_batch(FunctionCallInfo fcinfo, Number step)
{
	FuncCallContext *batch = SRF_PERCALL_SETUP();

	if (batch->call_cntr == batch->max_calls)
		SRF_RETURN_DONE(batch);

	const Number number =
		*static_cast<Number *>(batch->user_fctx) + static_cast<Number>(batch->call_cntr) * step;

	SRF_RETURN_NEXT(batch, Int64GetDatum(number));
}

} // namespace serialgrain
