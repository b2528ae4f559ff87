#include "pg/gapless/arrivals.h"

#include "pg/gapless/commit_hook.h"
#include "pg/gapless/queue.h"
#include "pg/serial/imports.h"
#include "pg/series/held_numbers.h"
#include "pg/series/rights.h"
#include "pg/shared_memory.h"

extern "C"
{
#include "access/xact.h"
#include "catalog/namespace.h"
#include "storage/lmgr.h"
}

namespace serialgrain
{
namespace
{

void
note_rows_of(Relation partition, const Trigger &trigger)
{
	if (!trigger.tgisclone)
		return;

	Declaration declaration(partition, trigger);
	HeldNumbers held;

	if (!declaration.is_traceable())
		return;
	require_own_series(partition, trigger, declaration.options());
	if (declaration.is_gapless())
		return queue_arrival(partition, trigger.tgoid, ItemPointerData{});
	held.add_table(partition, declaration);
	held.for_each([](std::string_view counter, const Held &rows)
				  { note_import(counter, rows.highest); });
}

} // namespace

void
queue_arrival(Relation relation, Oid trigger, ItemPointerData version)
{
	require_preloaded();
	number_rows_at_commit();
	queue_write({current_writer(), RelationGetRelid(relation), relation->rd_rel->relfilenode,
				 trigger, InvalidOid, GetCurrentCommandId(true), version, ItemPointerData{}});
}

// The grammar allows no other subcommand beside it.
const RangeVar *
partition_attached_by(const Node *statement)
{
	if (!IsA(statement, AlterTableStmt))
		return nullptr;

	const auto *alter = reinterpret_cast<const AlterTableStmt *>(statement);
	const AlterTableCmd *command =
		alter->cmds != NIL ? linitial_node(AlterTableCmd, alter->cmds) : nullptr;

	return command != nullptr && command->subtype == AT_AttachPartition &&
				   alter->objtype == OBJECT_TABLE
			   ? castNode(PartitionCmd, command->def)->name
			   : nullptr;
}

// The statement has locked the table and its partitions, unless IF EXISTS made it do nothing.
void
note_attached(const RangeVar *partition)
{
	CommandCounterIncrement();

	const Oid attached = RangeVarGetRelid(partition, NoLock, true);

	if (OidIsValid(attached) && CheckRelationOidLockedByMe(attached, AccessExclusiveLock, false))
		for_each_numbering_trigger(attached, note_rows_of);
}

} // namespace serialgrain
