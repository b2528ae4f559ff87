#include "pg/gapless/counters.h"

#include "pg/gapless/commit_hook.h"
#include "pg/gapless/events.h"
#include "pg/gapless/new_trigger.h"
#include "pg/gapless/protection.h"
#include "pg/gapless/queue.h"

namespace serialgrain
{

void
gapless_request_memory()
{
	request_counter_hint_memory();
}

void
gapless_attach_memory()
{
	attach_counter_hint_memory();
}

void
gapless_before_commit()
{
	check_rows_are_numbered();
	save_gapless_counters();
}

void
gapless_end_transaction()
{
	forget_queued_writes();
	forget_gapless_counters();
	forget_commit_hook();
}

void
gapless_abort_subtransaction(SubTransactionId aborted)
{
	roll_back_queued_writes(aborted);
	roll_back_gapless_counters(aborted);
}

int
gapless_before_utility(Node *statement)
{
	if (IsA(statement, TransactionStmt) &&
		castNode(TransactionStmt, statement)->kind == TRANS_STMT_PREPARE)
		note_prepare();
	return static_cast<int>(queue_length());
}

void
gapless_after_utility(NodeTag kind, int mark)
{
	if (kind == T_TruncateStmt)
		forget_writes_lost_to_truncate(mark);
}

void
gapless_before_truncate(Oid relation)
{
	protect_partition_from_truncate(relation);
	queue_truncate(relation);
}

void
gapless_new_trigger(Oid trigger)
{
	check_new_trigger(trigger);
}

} // namespace serialgrain
