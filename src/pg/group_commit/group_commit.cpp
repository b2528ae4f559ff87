#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <utility>

#include "core/checks.h"

#include "pg/counter/commit_wait.h"
#include "pg/gapless/commit_hook.h"
#include "pg/group_commit/client_watch.h"
#include "pg/group_commit/group_commit.h"
#include "pg/group_commit/reading.h"
#include "pg/settings.h"
#include "pg/topology.h"

extern "C"
{
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"
}

namespace serialgrain::group_commit
{
namespace
{

constexpr const char *shared_name = "serialgrain group commit";

// What the readers of one database must wait for. They take no lock.
struct Entry
{
	std::atomic<Oid> database{InvalidOid};

	// A commit becomes visible before we learn its LSN. So it is counted here from before it is
	// visible until `newest` includes it, or until it has failed.
	std::atomic<int> committing{0};
	std::atomic<Lsn> newest{InvalidXLogRecPtr};
};

// Followed by MaxBackends entries. A crash empties them, and a standby never has any.
struct Shared
{
	LWLock *lock; // for joining an entry, and for giving one to a database
	std::atomic<int> entries_used;

	// For each level of synchronous_commit, how far some wait has seen the WAL become durable.
	std::array<std::atomic<Lsn>, SYNCHRONOUS_COMMIT_REMOTE_FLUSH + 1> durable;
};

static_assert(need_no_destructor<Entry, Shared>);
static_assert(std::atomic<Lsn>::is_always_lock_free && sizeof(Shared) % alignof(Entry) == 0);

Shared *shared = nullptr;
Entry *entries = nullptr;

Entry *joined = nullptr;            // from begin() to the end of the transaction
int chosen_level = 0;               // the user's synchronous_commit, meanwhile
Lsn own_commit = InvalidXLogRecPtr; // from then until wait_as_writer()

Size
bytes_needed()
{
	return add_size(sizeof(Shared), mul_size(MaxBackends, sizeof(Entry)));
}

void
raise_to(std::atomic<Lsn> &position, Lsn lsn)
{
	Lsn seen = position;

	while (seen < lsn && !position.compare_exchange_weak(seen, lsn))
		continue;
}

// Only a commit record can be awaited under remote_apply, so a reader waits for the remote flush.
std::atomic<Lsn> &
durable_at_own_level()
{
	return shared->durable[std::min<int>(synchronous_commit, SYNCHRONOUS_COMMIT_REMOTE_FLUSH)];
}

Entry *
find_own_entry()
{
	static Entry *last_found = nullptr;

	if (last_found == nullptr || last_found->database != MyDatabaseId)
	{
		Entry *end = entries + shared->entries_used;
		Entry *found = std::find_if(
			entries, end, [](const Entry &entry) { return entry.database == MyDatabaseId; });

		last_found = found == end ? nullptr : found;
	}
	return last_found;
}

// An entry can pass to another database once none of its readers has anything left to wait for.
Entry *
claim_entry()
{
	const Lsn durable = shared->durable[SYNCHRONOUS_COMMIT_REMOTE_FLUSH];
	Entry *end = entries + shared->entries_used;
	Entry *entry = std::find_if(entries, end,
								[durable](const Entry &other)
								{ return other.committing == 0 && other.newest <= durable; });

	if (entry == entries + MaxBackends)
		return nullptr;
	if (entry == end)
		shared->entries_used++;
	entry->newest = InvalidXLogRecPtr;
	entry->database = MyDatabaseId;
	return entry;
}

Entry *
join_entry()
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);

	Entry *entry = find_own_entry();

	if (entry == nullptr)
		entry = claim_entry();
	if (entry != nullptr)
		entry->committing++;
	LWLockRelease(shared->lock);
	return entry;
}

// A login trigger runs before the main loop has set its error handler, and answers no client.
//
// A walsender must not wait. A subscriber queries it when it connects, and may be the very standby
// that is being waited for.
bool
is_client_transaction()
{
	return MyBackendType == B_BACKEND && PG_exception_stack != nullptr;
}

// When it is cancelled, the server's wait warns that the transaction has committed. A reader's has
// not, so its client is spared that warning.
bool
wait_without_warning(Lsn lsn)
{
	const int chosen = std::exchange(client_min_messages, ERROR);

	start_watching_client();

	const bool is_durable = wait_for_shared_record(lsn);

	stop_watching_client();
	client_min_messages = chosen;
	return is_durable;
}

} // namespace

void
request_memory()
{
	RequestAddinShmemSpace(bytes_needed());
	RequestNamedLWLockTranche(shared_name, 1);
}

void
attach_memory()
{
	bool found = false;

	shared = static_cast<Shared *>(ShmemInitStruct(shared_name, bytes_needed(), &found));
	entries = reinterpret_cast<Entry *>(shared + 1);
	if (found)
		return;
	new (shared) Shared{&GetNamedLWLockTranche(shared_name)->lock, {0}, {}};
	std::uninitialized_default_construct_n(entries, MaxBackends);
}

void
wait_as_reader()
{
	// Every commit on the server comes here. Where the setting has never been on, this is all.
	if (shared->entries_used == 0)
		return;

	if (!has_read() || !is_client_transaction() || synchronous_commit == SYNCHRONOUS_COMMIT_OFF ||
		commit_covers_earlier_wal())
		return;

	const Entry *entry = find_own_entry();

	if (entry == nullptr)
		return;

	// If we have seen a commit whose LSN is not known yet, it lies before any record that we write
	// now. GetXLogInsertRecPtr() would not do, as it can point past a page header that no flush
	// reaches. `committing` is read first, because a writer lowers it last.
	const Lsn lsn = entry->committing > 0 ? write_empty_record() : entry->newest.load();

	if (lsn <= durable_at_own_level())
		return;

	// The flush cannot be interrupted, so whatever came during it is dealt with afterwards.
	XLogFlush(lsn);
	CHECK_FOR_INTERRUPTS();

	if (!wait_without_warning(lsn))
	{
		CHECK_FOR_INTERRUPTS();
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling the wait for a group commit to reach the synchronous standby"),
				errdetail("This transaction is rolled back. A gapless number that it has read "
						  "can be issued again after a failover."),
				errhint("Check the synchronous standby. A session whose synchronous_commit is "
						"\"local\" does not wait for it."));
	}
	raise_to(durable_at_own_level(), lsn);
}

// A writer whose synchronous_commit is off has nothing to gain, but takes part for its readers.
// Under remote_apply the commit record must ask the standby for a reply, which it does only if
// synchronous_commit says so at the time.
//
// Citus finishes a distributed transaction from its commit callback, which comes before our wait. A
// crash could then take back the decision to commit, after the other participants have acted on it.
void
begin()
{
	assert(joined == nullptr && own_commit == InvalidXLogRecPtr);

	if (!settings::group_commit || !was_stamped_at_commit() || !commit_covers_earlier_wal() ||
		synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_APPLY || has_citus())
		return;

	// If other databases need all the entries, this is an ordinary commit.
	joined = join_entry();

	// Only the variable changes. The setting's assign hook has told SyncRepWaitForLSN() what to
	// wait for, and that must stay.
	if (joined != nullptr)
		chosen_level = std::exchange(synchronous_commit, SYNCHRONOUS_COMMIT_OFF);
}

// A commit can still fail after begin(), for example with a serialization failure. This runs before
// AtEOXact_GUC() in either case, so that SET LOCAL is undone as usual.
void
end_transaction(bool committed)
{
	forget_reading(committed);
	if (joined == nullptr)
		return;

	synchronous_commit = chosen_level;
	if (committed)
	{
		own_commit = XactLastCommitEnd;
		raise_to(joined->newest, own_commit);
	}
	std::exchange(joined, nullptr)->committing--;
}

// A cancel or a termination has the effect that it has on an ordinary commit's wait. The commit is
// then not known to be durable, so readers go on waiting for it.
void
wait_as_writer()
{
	const Lsn lsn = std::exchange(own_commit, InvalidXLogRecPtr);

	if (lsn != InvalidXLogRecPtr && synchronous_commit != SYNCHRONOUS_COMMIT_OFF &&
		wait_for_own_record(lsn))
		raise_to(durable_at_own_level(), lsn);
}

} // namespace serialgrain::group_commit
