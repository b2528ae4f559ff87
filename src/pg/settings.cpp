#include <climits>

#include "core/limits.h"

#include "pg/settings.h"

#include "pg/compat.h"

namespace serialgrain::settings
{

int max_actors = 16384;
int max_workers = 4;
int settle_after = 1000;
int max_lease = 1048576;
int wait_timeout = 10000;
int node_count = 1;
int node_id = 1;
pg_tz *time_zone = nullptr;
bool protect = true;
bool group_commit = false;

namespace
{

char *time_zone_name = nullptr;
char *library_version = nullptr;

void
assign_time_zone(const char * /* name */, void *checked)
{
	time_zone = *static_cast<pg_tz **>(checked);
}

void
define_integer(const char *name, const char *description, int &variable, int minimum, int maximum,
			   GucContext context, int flags = 0)
{
	DefineCustomIntVariable(name, description, nullptr, &variable, variable, minimum, maximum,
							context, flags, nullptr, nullptr, nullptr);
}

// The server would warn of a bad value and use 1, and two nodes would then issue the same numbers.
void
define_node_setting(const char *name, const char *description, int &variable, int maximum)
{
	const char *configured = GetConfigOption(name, true, false);
	int value = 0;

	if (configured != nullptr &&
		(!parse_int(configured, &value, 0, nullptr) || value < 1 || value > maximum))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for parameter \"%s\": \"%s\"", name, configured),
				errhint("serialgrain.node_count must be from 1 to %d, and serialgrain.node_id "
						"from 1 to serialgrain.node_count.",
						max_nodes));
	define_integer(name, description, variable, 1, max_nodes, PGC_POSTMASTER);
}

} // namespace

void
define_for_sessions()
{
	DefineCustomStringVariable(
		"serialgrain.time_zone", "Sets the time zone in which document numbers are dated.", nullptr,
		&time_zone_name, "UTC", PGC_USERSET, 0, check_timezone, assign_time_zone, nullptr);
	DefineCustomBoolVariable("serialgrain.protect",
							 "Protects numbered rows. Only a table's owner can turn that off.",
							 nullptr, &protect, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
	DefineCustomStringVariable("serialgrain.library_version",
							   "Shows the version of the loaded library.", nullptr,
							   &library_version, SERIALGRAIN_VERSION, PGC_INTERNAL,
							   GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, nullptr, nullptr, nullptr);
}

void
define_for_server()
{
	define_integer("serialgrain.max_actors", "Sets the number of counters kept in shared memory.",
				   max_actors, 16, 1 << 24, PGC_POSTMASTER);
	define_integer("serialgrain.max_workers",
				   "Sets the number of databases that can be served at the same time.", max_workers,
				   1, 128, PGC_POSTMASTER);
	define_integer("serialgrain.settle_after",
				   "Sets the idle time after which a counter's exact position is stored.",
				   settle_after, 10, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS);
	define_integer("serialgrain.max_lease",
				   "Sets how many numbers a counter may reserve ahead of its callers.", max_lease,
				   0, INT_MAX, PGC_SIGHUP);
	define_integer("serialgrain.wait_timeout", "Sets the longest wait for the worker.",
				   wait_timeout, 1, INT_MAX, PGC_USERSET, GUC_UNIT_MS);
	DefineCustomBoolVariable("serialgrain.group_commit",
							 "Lets commits that take gapless numbers share a flush of the WAL.",
							 nullptr, &group_commit, false, PGC_SUSET, 0, nullptr, nullptr,
							 nullptr);
	define_node_setting("serialgrain.node_count",
						"Sets the number of writable servers that share each counter.", node_count,
						max_nodes);
	define_node_setting("serialgrain.node_id", "Sets which of those servers this one is.", node_id,
						node_count);
	MarkGUCPrefixReserved("serialgrain");
}

} // namespace serialgrain::settings
