#include <cstdint>
#include <utility>

#include "pg/topology.h"

#include "pg/compat.h"
#include "pg/settings.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/resowner.h"
}

namespace serialgrain
{
namespace
{

struct Topology
{
	bool has_citus;
	bool has_citus_workers;
	Oid place; // the table sharding.place
};

// Citus invalidates its table of nodes whenever it changes a row there. Counting the invalidations
// catches one that arrives while we read the catalogs.
std::uint64_t invalidations = 1;
std::uint64_t known_after = 0;
Topology known{};

// Zero if the table has no such integer, or if it is null.
int32
integer_in(Relation table, HeapTuple row, const char *column)
{
	const int number = attnameAttNum(table, column, false);
	bool is_null = false;

	if (number == InvalidAttrNumber || attnumTypeId(table, number) != INT4OID)
		return 0;

	const Datum value = compat::column_of(row, number, RelationGetDescr(table), &is_null);

	return is_null ? 0 : DatumGetInt32(value);
}

// Reads the table as a catalog: its latest rows, whatever the caller's snapshot and rights. A table
// that has just been dropped has none.
template <typename Visit>
void
for_each_row(Oid relation, Visit visit)
{
	Relation table = try_table_open(relation, AccessShareLock);

	if (table == nullptr)
		return;

	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, nullptr, 0, nullptr);

	while (HeapTuple row = systable_getnext(scan))
		visit(table, row);
	systable_endscan(scan);
	table_close(table, AccessShareLock);
}

Oid
table_in(Oid schema, const char *name)
{
	const Oid relation = get_relname_relid(name, schema);

	return OidIsValid(relation) && get_rel_relkind(relation) == RELKIND_RELATION ? relation
																				 : InvalidOid;
}

Topology
read_topology()
{
	const Oid nodes = table_in(PG_CATALOG_NAMESPACE, "pg_dist_node");
	const Oid sharding = get_namespace_oid("sharding", true);
	Topology found{OidIsValid(nodes), false, InvalidOid};

	// Group 0 is the coordinator and its standbys. It exists whether or not it is listed.
	if (found.has_citus)
		for_each_row(nodes, [&](Relation table, HeapTuple row)
					 { found.has_citus_workers |= integer_in(table, row, "groupid") != 0; });
	if (OidIsValid(sharding) && OidIsValid(table_in(sharding, "identity")))
		found.place = table_in(sharding, "place");
	return found;
}

const Topology &
topology()
{
	if (unlikely(known_after != invalidations))
	{
		const std::uint64_t seen = invalidations;

		known = read_topology();
		known_after = seen;
	}
	return known;
}

// The same as sharding.bucket(), in sharding/routing.sql.
int
bucket_of(std::string_view name)
{
	const char *utf8 = pg_server_to_any(pnstrdup(name.data(), name.size()),
										static_cast<int>(name.size()), PG_UTF8);
	const Datum hash = DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(utf8));

	return DatumGetInt32(DirectFunctionCall2(byteaGetByte, hash, Int32GetDatum(0)));
}

// The lock outlasts a rollback to a savepoint, because a call site that has passed the check can do
// so too, and goes on drawing without it.
void
hold_off_splits(Oid place)
{
	ResourceOwner caller = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);

	LockRelationOid(place, AccessShareLock);
	CurrentResourceOwner = caller;
}

// A shard that is not numbered yet has no row, and serves every name as a single server does.
void
require_home(std::string_view name)
{
	const Oid place = topology().place;

	if (likely(!OidIsValid(place)))
		return;

	int shard = 0;
	int shard_count = 0;

	hold_off_splits(place);
	for_each_row(place,
				 [&](Relation table, HeapTuple row)
				 {
					 shard = integer_in(table, row, "shard");
					 shard_count = integer_in(table, row, "shard_count");
				 });
	if (shard_count <= 1)
		return;

	const int home = bucket_of(name) % shard_count;

	if (home != shard)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("counter \"%.*s\" does not live on this shard",
					   static_cast<int>(name.size()), name.data()),
				errdetail("Among %d shards it belongs to shard %d, and this one is numbered %d.",
						  shard_count, home, shard),
				errhint("Draw through the coordinator, and do anything else on the name's shard."));
}

} // namespace

bool
has_citus()
{
	return topology().has_citus;
}

bool
has_several_citus_nodes()
{
	return topology().has_citus_workers;
}

bool
is_shard()
{
	return OidIsValid(topology().place);
}

void
check_topology(std::string_view name, const Command &command)
{
	if (command.verb == Verb::draw && settings::node_count == 1 && has_several_citus_nodes())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot draw in a Citus cluster whose nodes are not numbered"),
				errdetail("Each node counts for itself, so they would issue the same numbers."),
				errhint("Give all nodes the same serialgrain.node_count and each its own "
						"serialgrain.node_id, and restart them."));

	// Advancing to 0 moves no counter. That is how a split reads the names that it has released.
	if (command.verb != Verb::advance || command.amount != 0)
		require_home(name);
}

void
forget_topology()
{
	invalidations++;
}

} // namespace serialgrain
