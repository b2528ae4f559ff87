#include "pg/counter/commit_wait.h"

#include "pg/server.h"

extern "C"
{
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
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

#ifdef USE_ASSERT_CHECKING
	// Such a server aborts if two sessions wait for a standby at one LSN, as those on a lease do.
	if (SyncRepRequested() && SyncRepStandbyNames[0] != '\0')
	{
		char filler = 0;

		XLogBeginInsert();
		XLogRegisterData(&filler, sizeof(filler));
		awaited_lsn = XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	}
#endif

	HOLD_INTERRUPTS();
	XLogFlush(awaited_lsn);
	SyncRepWaitForLSN(awaited_lsn, false);
	RESUME_INTERRUPTS();
}

} // namespace serialgrain
