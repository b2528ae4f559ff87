#include "core/checks.h"

#include "pg/counter/commit_wait.h"

#include "pg/server.h"

extern "C"
{
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "postmaster/interrupt.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"
}

namespace serialgrain
{

Lsn awaited_lsn = InvalidXLogRecPtr;

namespace
{

// A session reloads its settings only between statements, so its list of standbys can be stale.
bool
may_wait_for_standby()
{
	return SyncRepRequested() && (SyncRepStandbyNames[0] != '\0' || ConfigReloadPending != 0);
}

bool
standby_has_confirmed(Lsn lsn)
{
	const int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ? SYNC_REP_WAIT_WRITE
																		   : SYNC_REP_WAIT_FLUSH;

	LWLockAcquire(SyncRepLock, LW_SHARED);

	const bool confirmed = lsn <= WalSndCtl->lsn[mode];

	LWLockRelease(SyncRepLock);
	return confirmed;
}

} // namespace

void
wait_for_leases()
{
	if (awaited_lsn != InvalidXLogRecPtr && synchronous_commit != SYNCHRONOUS_COMMIT_OFF &&
		!commit_covers_earlier_wal())
		wait_for_shared_record(awaited_lsn);
}

// Mirrors the test in RecordTransactionCommit().
bool
commit_covers_earlier_wal()
{
	return TransactionIdIsValid(GetTopTransactionIdIfAny()) && XactLastRecEnd != InvalidXLogRecPtr;
}

Lsn
write_empty_record()
{
	char filler = 0;

	XLogBeginInsert();
	XLogRegisterData(&filler, sizeof(filler));
	return XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

bool
wait_for_own_record(Lsn lsn)
{
	assert(synchronous_commit != SYNCHRONOUS_COMMIT_OFF);

	HOLD_INTERRUPTS();
	XLogFlush(lsn);
	SyncRepWaitForLSN(lsn, false);

	// SyncRepWaitForLSN() does not say why it returned, and it clears QueryCancelPending. But a
	// cancel also sets InterruptPending, which stays set while interrupts are held.
	const bool cut_short = (InterruptPending != 0 || ProcDiePending != 0) &&
						   may_wait_for_standby() && !standby_has_confirmed(lsn);

	RESUME_INTERRUPTS();
	return !cut_short;
}

bool
wait_for_shared_record(Lsn lsn)
{
#ifdef USE_ASSERT_CHECKING
	// Such a server aborts if two sessions wait for a standby at the same LSN.
	if (may_wait_for_standby() && !standby_has_confirmed(lsn))
		return wait_for_own_record(write_empty_record());
#endif
	return wait_for_own_record(lsn);
}

} // namespace serialgrain
