#include "pg/arguments.h"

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

} // namespace serialgrain
