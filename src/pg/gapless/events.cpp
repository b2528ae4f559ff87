#include "pg/gapless/events.h"

#include "pg/gapless/commit_hook.h"
#include "pg/gapless/new_trigger.h"
#include "pg/gapless/queue.h"

namespace serialgrain
{

void
gapless_request_memory()
{
}

void
gapless_attach_memory()
{
}

void
gapless_before_commit()
{
	check_rows_are_numbered();
}

void
gapless_end_transaction()
{
	forget_queued_writes();
	forget_commit_hook();
}

void
gapless_abort_subtransaction(SubTransactionId aborted)
{
	roll_back_queued_writes(aborted);
}

int
gapless_before_utility(Node *statement)
{
	return 0;
}

void
gapless_after_utility(NodeTag kind, int mark)
{
}

void
gapless_before_truncate(Oid relation)
{
	queue_truncate(relation);
}

void
gapless_new_trigger(Oid trigger)
{
	check_new_trigger(trigger);
}

void
gapless_relation_changed(Oid relation)
{
}

} // namespace serialgrain
