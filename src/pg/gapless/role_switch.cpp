#include "pg/gapless/role_switch.h"

extern "C"
{
#include "catalog/partition.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{

void
override_setting(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

Oid
root_table(Relation relation)
{
	// A partition that is being detached has no ancestors any more.
	List *ancestors = relation->rd_rel->relispartition
						  ? get_partition_ancestors(RelationGetRelid(relation))
						  : NIL;

	return ancestors != NIL ? llast_oid(ancestors) : RelationGetRelid(relation);
}

const char *
search_path_for(Relation relation)
{
	return psprintf("%s, public, pg_temp",
					quote_identifier(get_namespace_name(get_rel_namespace(root_table(relation)))));
}

// From PostgreSQL 18 on they run as the role that queued them, which is the one that stamped.
void
fire_deferred_triggers(const char *path)
{
	if (path == nullptr)
		return AfterTriggerFireDeferred();

	const int nest_level = NewGUCNestLevel();

	override_setting("search_path", path);
	AfterTriggerFireDeferred();
	AtEOXact_GUC(true, nest_level);
}

} // namespace serialgrain
