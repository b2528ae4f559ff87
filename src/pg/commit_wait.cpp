#include "pg/commit_wait.h"

#include "pg/server.h"

extern "C"
{
#include "access/xact.h"
#include "access/xlog.h"
#include "replication/syncrep.h"
}

namespace serialgrain
{

Lsn awaited_lsn = InvalidXLogRecPtr;

void
wait_for_leases()
{
	if (awaited_lsn == InvalidXLogRecPtr || synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		return;

	// RecordTransactionCommit() waits in just this case, and for a later record than ours.
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()) && XactLastRecEnd != InvalidXLogRecPtr)
		return;

	HOLD_INTERRUPTS();
	XLogFlush(awaited_lsn);
	SyncRepWaitForLSN(awaited_lsn, false);
	RESUME_INTERRUPTS();
}

} // namespace serialgrain
