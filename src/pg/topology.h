// Refuses a call if this database shares its names with other servers, and the call would repeat or
// miss their numbers. The database can be a node of Citus, or one of our shards.
//
// In any other database each check is a comparison or two.
#pragma once

#include <string_view>

#include "core/counter/counter.h"

namespace serialgrain
{

bool has_citus();
bool has_several_citus_nodes();

// Whether sharding/shard.sql has been run here.
bool is_shard();

// Before any command on an ordinary counter. On a shard, a split then waits for this transaction.
void check_topology(std::string_view name, const Command &command);

void forget_topology(); // on an invalidation of any relation

} // namespace serialgrain
