// Checks on the arguments of SQL functions. None is STRICT: a NULL must be an error, not a NULL
// key.
#pragma once

#include <optional>
#include <string_view>

#include "core/checks.h"
#include "core/limits.h"

#include "pg/server.h"

namespace serialgrain
{

[[noreturn]] void report_null_argument(const char *argument);
[[noreturn]] void report_foreign_sql(); // a function was declared with other arguments or columns
[[noreturn]] void report_bad_name(std::string_view name);

inline Datum
required_argument(FunctionCallInfo fcinfo, int position, const char *argument)
{
	if (unlikely(position >= PG_NARGS()))
		report_foreign_sql();
	if (unlikely(PG_ARGISNULL(position)))
		report_null_argument(argument);
	return PG_GETARG_DATUM(position);
}

// The bytes of a text datum, which live as long as the current memory context.
inline std::string_view
text_view(Datum datum)
{
	auto *value = reinterpret_cast<text *>(DatumGetPointer(datum));

	if (unlikely(VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value)))
		value = pg_detoast_datum_packed(value);
	return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

Datum text_datum(std::string_view value);

inline std::string_view
text_argument(FunctionCallInfo fcinfo, int position, const char *argument)
{
	return text_view(required_argument(fcinfo, position, argument));
}

inline std::optional<std::string_view>
optional_text_argument(FunctionCallInfo fcinfo, int position)
{
	if (position >= PG_NARGS() || PG_ARGISNULL(position))
		return std::nullopt;
	return text_view(PG_GETARG_DATUM(position));
}

inline void
check_name(std::string_view name)
{
	if (unlikely(name.empty() || name.size() > max_name_bytes))
		report_bad_name(name);
}

// The argument `last`: a counter's position.
Number position_argument(FunctionCallInfo fcinfo, int position);

// The argument `n`, from 0 to max_batch.
Number batch_size_argument(FunctionCallInfo fcinfo, int position);

struct Range
{
	Number minvalue;
	Number maxvalue;
};

[[noreturn]] void report_bad_range(Range range);

// The arguments `minvalue` and `maxvalue`, of which the first is at `position`.
inline Range
range_arguments(FunctionCallInfo fcinfo, int position)
{
	const Range range{DatumGetInt64(required_argument(fcinfo, position, "minvalue")),
					  DatumGetInt64(required_argument(fcinfo, position + 1, "maxvalue"))};

	if (unlikely(range.minvalue < 1 || range.minvalue > range.maxvalue))
		report_bad_range(range);
	return range;
}

// A function returns a batch of numbers by calling the first of these on its first call, and the
// second on every call.
void begin_batch(FunctionCallInfo fcinfo, Number first, Number count);
Datum next_of_batch(FunctionCallInfo fcinfo, Number step);

// Zeroed memory that lasts as long as this call site does.
template <typename State>
State &
call_site_state(FunctionCallInfo fcinfo)
{
	static_assert(need_no_destructor<State>);

	FmgrInfo *site = fcinfo->flinfo;

	if (unlikely(site->fn_extra == nullptr))
		site->fn_extra = MemoryContextAllocZero(site->fn_mcxt, sizeof(State));
	return *static_cast<State *>(site->fn_extra);
}

} // namespace serialgrain
