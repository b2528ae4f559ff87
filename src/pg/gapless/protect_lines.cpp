// The trigger that keeps the lines of a numbered document as they are.
//
// Writing a line locks its document as a foreign key's check does, and a stamp first waits for all
// such locks. So a line is either committed before the seal is made, or finds the number and fails.
#include <algorithm>
#include <new>

#include "pg/arguments.h"
#include "pg/gapless/protection.h"
#include "pg/gapless/written_off.h"
#include "pg/seal/field.h"
#include "pg/seal/key_search.h"
#include "pg/seal/lines.h"
#include "pg/series/restoring.h"
#include "pg/series/rights.h"

extern "C"
{
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{
namespace
{

// A deferred unique key can give a line two documents for a while, and the later status counts.
enum class Status : uint8
{
	absent,
	draft,
	written_off,
	numbered,
	changing, // another transaction has just updated it
};

// False if that is no longer the row's latest version. The lock passes over an update that leaves
// the key alone, so it must also be taken on the versions that such an update has made.
bool
lock_against_stamps(Relation table, ItemPointerData version)
{
	TupleTableSlot *locked = table_slot_create(table, nullptr);
	TM_FailureData failure;
	const TM_Result result = table_tuple_lock(
		table, &version, SnapshotSelf, locked, GetCurrentCommandId(true), LockTupleKeyShare,
		LockWaitBlock, TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure);

	// A version that the running command has written cannot be locked, and is nobody else's to
	// stamp.
	const bool is_latest =
		result == TM_Invisible ||
		(result == TM_Ok && table_tuple_satisfies_snapshot(table, locked, SnapshotSelf));

	ExecDropSingleTupleTableSlot(locked);
	return is_latest;
}

// Lives in the memory context that it was made in, and for no longer than a statement.
class LineGuard
{
public:
	LineGuard(Relation lines, const LineLink &link);

	bool is_changed(TupleTableSlot *before, TupleTableSlot *after);
	void check_removed(TupleTableSlot *line);
	void check_changed(TupleTableSlot *line);
	void check_added(TupleTableSlot *line);

private:
	Status status_of_document(TupleTableSlot *line);
	Status lock_document(Relation table, TupleTableSlot *document);
	[[noreturn]] void refuse(const char *action) const;

	Relation lines_;
	LineLink link_;
	KeyColumns key_;
	Array<Field> sealed_;
	WrittenOff written_off_;

	// The lines of one document mostly come together.
	MemoryContext last_memory_;
	std::optional<Key> last_key_;
	Status last_status_ = Status::absent;
	uint64 last_stamp_count_ = 0;
};

LineGuard::LineGuard(Relation lines, const LineLink &link)
	: lines_(lines), link_(link), key_(lines, link.line_key), written_off_(CurrentMemoryContext),
	  last_memory_(AllocSetContextCreate(CurrentMemoryContext, "last key", ALLOCSET_SMALL_SIZES))
{
	const List *columns = list_concat_copy(link.line_key, link.sealed);

	for (int index = 0; index < list_length(columns); index++)
		if (const auto *spelling = static_cast<char *>(list_nth(columns, index)))
			sealed_.append(Field(lines, spelling), CurrentMemoryContext);
}

bool
LineGuard::is_changed(TupleTableSlot *before, TupleTableSlot *after)
{
	for (Field &field : sealed_)
		if (field.differs(before, after, link_.documents.is_sealed_by_function))
			return true;
	return false;
}

Status
LineGuard::lock_document(Relation table, TupleTableSlot *document)
{
	const AttrNumber number = column_named(table, link_.documents.number_column);

	if (number == InvalidAttrNumber)
		elog(ERROR, "table \"%s\" has lost its number", RelationGetRelationName(table));
	if (slot_attisnull(document, number))
		return lock_against_stamps(table, document->tts_tid) ? Status::draft : Status::changing;

	const Trigger *stamp = Triggers(table).numbering(table, number);

	return stamp != nullptr &&
				   written_off_.contains(
					   Declaration(table, *stamp, Declaration::Use::reading).read(document))
			   ? Status::written_off
			   : Status::numbered;
}

// A line whose key has a null belongs to no document, which is as good as to a draft.
Status
LineGuard::status_of_document(TupleTableSlot *line)
{
	Key key;

	if (last_key_ && last_stamp_count_ == stamp_count && key_.matches(line, *last_key_))
		return last_status_;
	if (!key_.read(line, key))
		return Status::draft;

	KeySearch documents(link_.documents.root, link_.document_key, RowShareLock);
	Status status = Status::changing;

	while (status == Status::changing)
	{
		status = Status::absent;
		documents.for_each(
			key, nullptr,
			[&](std::size_t part, TupleTableSlot *document) {
				status =
					std::max(status, lock_document(documents.parts()[part].relation, document));
			});
	}
	documents.close();

	MemoryContextReset(last_memory_);

	MemoryContext caller = MemoryContextSwitchTo(last_memory_);

	last_key_ = key_.copy_of(key);
	last_status_ = status;
	last_stamp_count_ = stamp_count;
	MemoryContextSwitchTo(caller);
	return status;
}

void
LineGuard::refuse(const char *action) const
{
	ereport(ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
			errmsg("cannot %s a line of a numbered row of table %s", action,
				   qualified_name(link_.documents.root)),
			errdetail("Its lines in table \"%s\" are sealed.", RelationGetRelationName(lines_)),
			errhint("%s", lifting_hint), errtable(lines_));
}

// A document that is gone has been judged by its own trigger.
void
LineGuard::check_removed(TupleTableSlot *line)
{
	if (status_of_document(line) == Status::numbered)
		refuse("remove");
}

void
LineGuard::check_changed(TupleTableSlot *line)
{
	if (status_of_document(line) >= Status::written_off)
		refuse("change");
}

// A deferred foreign key would let the line wait for a document that another transaction is
// sealing.
void
LineGuard::check_added(TupleTableSlot *line)
{
	const Status status = status_of_document(line);

	if (status >= Status::written_off)
		refuse("add");
	if (status == Status::absent)
		ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
				errmsg("a line of table \"%s\" refers to no row of table %s",
					   RelationGetRelationName(lines_), qualified_name(link_.documents.root)),
				errdetail("A document must be written before its sealed lines."), errtable(lines_));
}

// Null if there is nothing to guard.
LineGuard *
new_guard(Relation lines, const Trigger &trigger)
{
	TriggerOptions options;

	if (const char *fault = options.read(trigger.tgnargs, trigger.tgargs))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("trigger \"%s\" is unsound: %s", trigger.tgname, fault));

	const std::optional<LineLink> link = link_to_documents(lines, options);

	return link ? new (palloc(sizeof(LineGuard))) LineGuard(lines, *link) : nullptr;
}

struct Site
{
	bool is_prepared;
	LineGuard *guard;
};

} // namespace

// A parallel restore truncates each new partition, which may have the trigger before the foreign
// key.
void
refuse_truncate_of_lines(Relation lines, const Trigger &trigger)
{
	if (lines->rd_rel->relkind != RELKIND_RELATION || is_lifted(lines) ||
		RelationGetNumberOfBlocks(lines) == 0)
		return;
	if (LineGuard *guard = new_guard(lines, trigger))
		LatestRows(lines).for_each([&](TupleTableSlot *line) { guard->check_removed(line); });
}

} // namespace serialgrain

using namespace serialgrain;

SQL_FUNCTION(serialgrain_protect_lines)
{
	const TriggerData &event = guard_event(fcinfo, is_protecting_event);
	auto &site = call_site_state<Site>(fcinfo);

	if (TRIGGER_FIRED_BY_TRUNCATE(event.tg_event))
	{
		refuse_truncate_of_lines(event.tg_relation, *event.tg_trigger);
		return null_pointer_datum;
	}
	if (is_lifted(event.tg_relation) || how_restored(event) != Restored::no)
		return null_pointer_datum;
	if (!site.is_prepared)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		site = {true, new_guard(event.tg_relation, *event.tg_trigger)};
		MemoryContextSwitchTo(caller);
	}
	if (site.guard == nullptr)
		return null_pointer_datum;

	if (TRIGGER_FIRED_BY_INSERT(event.tg_event))
		site.guard->check_added(event.tg_trigslot);
	else if (TRIGGER_FIRED_BY_DELETE(event.tg_event))
		site.guard->check_removed(event.tg_trigslot);
	else if (site.guard->is_changed(event.tg_trigslot, event.tg_newslot))
	{
		site.guard->check_changed(event.tg_trigslot);
		site.guard->check_added(event.tg_newslot);
	}
	return null_pointer_datum;
}
