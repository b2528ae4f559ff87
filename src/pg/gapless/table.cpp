#include <new>

#include "pg/compat.h"
#include "pg/gapless/protection.h"
#include "pg/gapless/table.h"

extern "C"
{
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

constexpr const char *number_earlier_hint =
	"Call serial_gapless_now(), or commit, before changing the table.";

[[noreturn]] void
report_lost_trigger(Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("gapless trigger on table \"%s\" was dropped or replaced while rows awaited "
				   "their numbers",
				   RelationGetRelationName(relation)),
			errhint("%s", number_earlier_hint));
}

void
check_foreign_key(Relation relation, Trigger &trigger, TupleTableSlot *row)
{
	LOCAL_FCINFO(call, 0);
	TriggerData event = {};

	event.type = T_TriggerData;
	event.tg_event = TRIGGER_EVENT_INSERT | TRIGGER_EVENT_ROW;
	event.tg_relation = relation;
	event.tg_trigger = &trigger;
	event.tg_trigslot = row;
	InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, reinterpret_cast<Node *>(&event),
							 nullptr);
	RI_FKey_check_ins(call);
}

} // namespace

GaplessTable *
GaplessTable::open(const GaplessWrite &write)
{
	Relation relation = try_table_open(write.relation, RowExclusiveLock);

	if (relation == nullptr)
		return nullptr;

	const Triggers triggers(relation);

	for (const Trigger &trigger : triggers)
		if (trigger.tgoid == write.trigger &&
			(write.is_arrival() ? job_of(trigger.tgfoid) == Job::stamp
								: trigger.tgfoid == write.function))
		{
			check_firing(relation, trigger, Job::stamp);
			return new (palloc(sizeof(GaplessTable))) GaplessTable(relation, triggers, trigger);
		}
	if (!write.is_arrival())
		report_lost_trigger(relation);
	table_close(relation, NoLock);
	return nullptr;
}

GaplessTable::GaplessTable(Relation relation, const Triggers &triggers, const Trigger &trigger)
	: memory_(CurrentMemoryContext), relation_(relation), triggers_(triggers), trigger_(trigger),
	  declaration_(relation, trigger), row_(table_slot_create(relation, nullptr)),
	  old_row_(table_slot_create(relation, nullptr)), condition_(relation, trigger)
{
}

void
GaplessTable::close()
{
	if (stamp_)
		stamp_->close();
	if (numberer_)
		numberer_->close();
	condition_.close();
	ExecDropSingleTupleTableSlot(row_);
	ExecDropSingleTupleTableSlot(old_row_);
	table_close(relation_, NoLock);
}

bool
GaplessTable::still_has(const GaplessWrite &write)
{
	// CREATE OR REPLACE keeps the OID, and the new WHEN may name OLD, which an insert lacks.
	if (!write.is_arrival() && !ItemPointerIsValid(&write.old_version) &&
		!TRIGGER_FOR_INSERT(trigger_.tgtype))
		report_lost_trigger(relation_);
	if (!CheckRelationLockedByMe(relation_, AccessExclusiveLock, false))
		return true;
	if (write.file != relation_->rd_rel->relfilenode)
	{
		lost_writer_ = write.writer;
		return false;
	}

	// A file that is new in this subtransaction is truncated in place. So the address may lie past
	// its end, or belong to a row that was written afterwards.
	ItemPointerData version = write.new_version;

	if (ItemPointerGetBlockNumber(&version) >= RelationGetNumberOfBlocks(relation_) ||
		!table_tuple_fetch_row_version(relation_, &version, SnapshotAny, row_))
		return false;

	HeapTupleHeader header = ExecFetchSlotHeapTuple(row_, false, nullptr)->t_data;

	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
		   HeapTupleHeaderGetCmin(header) <= write.command;
}

// Both TRUNCATE and a rewrite give a table a new file. After a TRUNCATE, each row in it that wants
// a number was written later, and so we have found it. No hook of the server's would tell us as
// surely: a subscription truncates without calling any.
void
GaplessTable::check_none_was_lost()
{
	if (lost_writer_ == nullptr)
		return;

	TableScanDesc scan = compat::begin_table_scan(relation_, GetActiveSnapshot());
	const bool can_ask = !condition_.reads_old();
	int64 wanting = 0;

	run_as(lost_writer_->identity,
		   [&]
		   {
			   while (table_scan_getnextslot(scan, ForwardScanDirection, row_))
				   wanting += lacks_number() && (!can_ask || condition_.holds(row_));
		   });
	table_endscan(scan);
	if (wanting > rows_prepared_)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("table \"%s\" was rewritten while rows awaited their gapless numbers",
					   RelationGetRelationName(relation_)),
				errhint("%s", number_earlier_hint));
}

TupleTableSlot *
GaplessTable::fetch_latest(ItemPointerData &version)
{
	if (table_tuple_fetch_row_version(relation_, &version, SnapshotSelf, row_))
		return row_;

	// A scan knows only the pages that the table had when it began, so it cannot be kept.
	TableScanDesc scan = table_beginscan_tid(relation_, SnapshotSelf);

	table_tuple_get_latest_tid(scan, &version);
	table_endscan(scan);
	return table_tuple_fetch_row_version(relation_, &version, SnapshotSelf, row_) ? row_ : nullptr;
}

TupleTableSlot *
GaplessTable::fetch_any(ItemPointerData version, TupleTableSlot *slot)
{
	if (!table_tuple_fetch_row_version(relation_, &version, SnapshotAny, slot))
		elog(ERROR, "could not fetch an earlier version of a row");
	return slot;
}

void
GaplessTable::note_arrival(const GaplessWrite &write)
{
	ItemPointerData version = write.new_version;

	if (has_arrived_whole_)
		return;

	// A rewrite has moved the row to where only a scan can find it.
	has_arrived_whole_ =
		!ItemPointerIsValid(&version) || write.file != relation_->rd_rel->relfilenode;
	if (has_arrived_whole_)
		arrived_.add_table(relation_, declaration_);
	else if (still_has(write) && fetch_latest(version) != nullptr && !lacks_number())
		arrived_.add(declaration_, row_);
}

bool
GaplessTable::asks_for_new_number(const GaplessWrite &update)
{
	return !update.writer->protects &&
		   declaration_.needs_new_number(fetch_any(update.old_version, old_row_),
										 fetch_any(update.new_version, row_));
}

bool
GaplessTable::read_number(ItemPointerData version, Datum &number)
{
	AttrNumber column = declaration_.number_column().number;
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), column - 1);
	bool is_null;
	Datum stored = slot_getattr(fetch_any(version, old_row_), column, &is_null);

	if (!is_null)
		number = datumCopy(stored, attribute->attbyval, attribute->attlen);
	return !is_null;
}

bool
GaplessTable::lacks_number() const
{
	return slot_attisnull(row_, declaration_.number_column().number);
}

// The server asked as the writer, and the answer may depend on who asks.
bool
GaplessTable::meets_condition(const GaplessWrite &last_write)
{
	const bool is_update = ItemPointerIsValid(&last_write.old_version);
	TupleTableSlot *old_row = is_update ? fetch_any(last_write.old_version, old_row_) : nullptr;
	bool met = false;

	run_as(last_write.writer->identity, [&] { met = condition_.holds(row_, old_row); });
	return met;
}

// Opening the indexes can run the functions in their expressions.
void
GaplessTable::open_stamp(const GaplessWrite &last_write)
{
	if (stamp_)
		return;

	MemoryContext caller = MemoryContextSwitchTo(memory_);

	run_as(last_write.writer->identity, [&] { stamp_.emplace(relation_, trigger_, declaration_); });
	numberer_.emplace(relation_, declaration_);
	MemoryContextSwitchTo(caller);
}

// Waiting for these while holding a counter would deadlock with a holder who wants that counter.
void
GaplessTable::lock_row_and_parents(bool committing)
{
	ItemPointerData version = row_->tts_tid;
	TM_FailureData failure;

	// Changing a unique column waits for those who have just referred to the row, and a seal for
	// those who are writing its lines.
	if (table_tuple_lock(relation_, &version, SnapshotSelf, row_, GetCurrentCommandId(true),
						 LockTupleExclusive, LockWaitBlock, 0, &failure) != TM_Ok)
		elog(ERROR, "could not lock a row that this transaction wrote");

	// A transaction's second write to a row checks its foreign keys, changed or not, which locks
	// the rows that it refers to. Before the commit, a deferred key need not hold yet.
	for (Trigger &trigger : triggers_)
		if (trigger.tgfoid == F_RI_FKEY_CHECK_INS && trigger.tgenabled != TRIGGER_DISABLED &&
			SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA &&
			(committing || !trigger.tgdeferrable))
			check_foreign_key(relation_, trigger, row_);
}

// Nobody else can see a new row, and its insert has locked the rows that it refers to.
void
GaplessTable::prepare_stamp(const GaplessWrite &last_write, bool is_new, bool committing)
{
	rows_prepared_++;
	open_stamp(last_write);
	if (!is_new)
		lock_row_and_parents(committing);
	if (stamp_->can_conflict())
		run_as(last_write.writer->identity, [&] { stamp_->wait_for_conflicts(row_, committing); });
}

Drawn
GaplessTable::draw(const GaplessWrite &last_write, GaplessPosition &position, HeldNumbers &held)
{
	open_stamp(last_write);

	const char *number = numberer_->draw(position, row_, held);

	return {number, declaration_.seal_column() ? numberer_->previous_seal(position, trigger_, held)
											   : nullptr};
}

ItemPointerData
GaplessTable::stamp(const GaplessWrite &last_write, Drawn &drawn, Datum old_number, bool is_checked)
{
	ItemPointerData old_version = row_->tts_tid;
	ItemPointerData new_version = old_version;
	Datum number = old_number;
	bool written = false;

	open_stamp(last_write);
	run_as(last_write.writer->identity,
		   [&]
		   {
			   if (drawn.number != nullptr)
				   number = stamp_->value_of(drawn.number);
			   written = stamp_->write(row_, number, drawn.seal, is_checked, new_version);
		   });
	stamp_count++;
	if (!stamp_->fires_triggers())
		return {};

	ItemPointerData latest = new_version;

	if (!written || (fetch_latest(latest) != nullptr && lacks_number()))
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("a trigger kept a row from getting its gapless number"),
				errhint("Let an UPDATE set column \"%s\" where it is null.",
						declaration_.number_column().name));
	if (stamp_->has_silenced_protection())
		check_stamped_row(relation_, declaration_, fetch_any(old_version, old_row_),
						  fetch_any(new_version, row_), number);
	return is_checked && stamp_->can_conflict() && !stamp_->has_deferred_a_check()
			   ? new_version
			   : ItemPointerData{};
}

void
GaplessTable::release_rows()
{
	ExecClearTuple(row_);
	ExecClearTuple(old_row_);
}

const char *
GaplessTable::root_name() const
{
	// A partition that is being detached has no ancestors any more.
	List *ancestors = get_partition_ancestors(RelationGetRelid(relation_));
	const Oid root = relation_->rd_rel->relispartition && ancestors != NIL
						 ? llast_oid(ancestors)
						 : RelationGetRelid(relation_);

	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(root)),
									  get_rel_name(root));
}

const char *
GaplessTable::name_if_may_jam() const
{
	return stamp_ && stamp_->has_deferred_a_check() ? root_name() : nullptr;
}

// A series is jammed when a row already holds its next number: the commit that fails gives that
// number back, so every later one fails in the same way.
void
hint_at_catch_up(const char *table)
{
	if (geterrcode() == ERRCODE_UNIQUE_VIOLATION)
		errhint("If the table holds numbers that its counters did not issue, as after an import, "
				"run SELECT serialgrain.catch_up(%s).",
				quote_literal_cstr(table));
}

void
GaplessTable::describe(void *table)
{
	auto *self = static_cast<GaplessTable *>(table);

	// The catalogs must not be read for just any message: one is logged from within a lock wait.
	if (self->stamp_ && self->stamp_->is_indexing() && geterrcode() == ERRCODE_UNIQUE_VIOLATION)
		hint_at_catch_up(self->root_name());
	errcontext("numbering a row of table \"%s\" for trigger \"%s\"",
			   RelationGetRelationName(self->relation_), self->trigger_.tgname);
}

} // namespace serialgrain
