// Reads and writes the rows of one of our tables, and keeps its indexes up to date.
#include <algorithm>

#include "pg/tables/tables.h"

#include "core/template/names.h"

#include "pg/arguments.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
}

namespace serialgrain
{
namespace
{

// A name with no scope does not belong in that index. The server would compile the index's
// predicate to find that out, and the worker would pay for it in each of its short transactions.
void
spare_index_of_scopes(ResultRelInfo *indexes, Oid scope_index, bool has_scope)
{
	for (int at = 0; at < indexes->ri_NumIndices; at++)
		if (Relation index = indexes->ri_IndexRelationDescs[at];
			RelationGetRelid(index) == scope_index)
			indexes->ri_IndexRelationInfo[at]->ii_ReadyForInserts =
				index->rd_index->indisready && has_scope;
}

} // namespace

void
OwnTable::close()
{
	if (executor_ != nullptr)
	{
		CatalogCloseIndexes(indexes_);
		FreeExecutorState(executor_);
	}
	ExecDropSingleTupleTableSlot(new_row_);
	table_close(relation_, NoLock);
}

NullableDatum
OwnTable::get(TupleTableSlot *row, Column column) const
{
	NullableDatum result{0, true};

	if (has(column))
		result.value = slot_getattr(row, number_of(column), &result.isnull);
	return result;
}

void
OwnTable::begin_row(TupleTableSlot *old_row)
{
	const int columns = RelationGetNumberOfAttributes(relation_);

	ExecClearTuple(new_row_);
	if (old_row == nullptr)
	{
		std::fill_n(new_row_->tts_isnull, columns, true);
		return;
	}
	slot_getallattrs(old_row);
	std::copy_n(old_row->tts_values, columns, new_row_->tts_values);
	std::copy_n(old_row->tts_isnull, columns, new_row_->tts_isnull);
}

void
OwnTable::set(Column column, NullableDatum value)
{
	assert(TTS_EMPTY(new_row_));
	if (!has(column))
		return;
	new_row_->tts_values[number_of(column) - 1] = value.value;
	new_row_->tts_isnull[number_of(column) - 1] = value.isnull;
}

HeapTuple
OwnTable::built_row() const
{
	return heap_form_tuple(RelationGetDescr(relation_), new_row_->tts_values, new_row_->tts_isnull);
}

void
OwnTable::insert()
{
	table_tuple_insert(relation_, ExecStoreVirtualTuple(new_row_), GetCurrentCommandId(true), 0,
					   nullptr);
	if (layout_.has_no_other_index && !new_row_has_scope())
		insert_key();
	else
		index_new_row(false, compat::all_indexes);
}

bool
OwnTable::new_row_has_scope() const
{
	const NullableDatum name = get(new_row_, Column::name);
	std::string_view scope;

	return !name.isnull && scope_of(text_view(name.value), scope);
}

// Setting up the executor for this one entry would take half as long as making it.
void
OwnTable::insert_key()
{
	Relation index = index_open(primary_key(), RowExclusiveLock);
	NullableDatum name = get(new_row_, Column::name);

	// A btree has no use for an IndexInfo.
	index_insert(index, &name.value, &name.isnull, &new_row_->tts_tid, relation_, UNIQUE_CHECK_YES,
				 false, nullptr);
	index_close(index, RowExclusiveLock);
}

// The steps are those of ExecInsert().
void
OwnTable::insert_unless_taken()
{
	const TransactionId transaction = GetCurrentTransactionId();
	const uint32 token = SpeculativeInsertionLockAcquire(transaction);
	bool conflict = false;

	table_tuple_insert_speculative(relation_, ExecStoreVirtualTuple(new_row_),
								   GetCurrentCommandId(true), 0, nullptr, token);
	index_new_row(false, compat::all_indexes, &conflict);
	table_tuple_complete_speculative(relation_, new_row_, token, !conflict);
	SpeculativeInsertionLockRelease(transaction);
}

bool
OwnTable::update(ItemPointerData version)
{
	compat::IndexUpdate which = compat::no_indexes;

	if (compat::update_row(relation_, &version, ExecStoreVirtualTuple(new_row_),
						   GetCurrentCommandId(true), which) != TM_Ok)
		return false;
	if (which != compat::no_indexes)
		index_new_row(true, which);
	return true;
}

bool
OwnTable::erase(ItemPointerData version)
{
	return compat::delete_row(relation_, &version, GetCurrentCommandId(true)) == TM_Ok;
}

// An index's expression is the only code of the table's that our writes run. It must run as the
// table's owner, and not as the worker or as whoever happens to draw.
void
OwnTable::index_new_row(bool update, compat::IndexUpdate which, bool *conflict)
{
	Oid user = InvalidOid;
	int security = 0;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(relation_->rd_rel->relowner,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);

	// Most updates stay on their page and never come here, so the indexes are opened only now.
	if (executor_ == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory_);

		executor_ = CreateExecutorState();
		indexes_ = CatalogOpenIndexes(relation_);
		MemoryContextSwitchTo(caller);
	}
	spare_index_of_scopes(indexes_, layout_.scope_index, new_row_has_scope());
	compat::insert_index_entries(indexes_, new_row_, executor_, update, which, conflict,
								 primary_key());
	ResetPerTupleExprContext(executor_);
	SetUserIdAndSecContext(user, security);
}

} // namespace serialgrain
