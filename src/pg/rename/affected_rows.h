// Finds the rows of one of our tables that a renaming applies to, at a cost that follows their
// number. Before version 0.3.0 the SQL has no index for that, and the whole table is read.
#pragma once

#include "pg/rename/renaming.h"
#include "pg/tables/tables.h"

namespace serialgrain
{

class AffectedRows
{
public:
	// The table and the renaming must outlast the scan.
	AffectedRows(const OwnTable &table, const Renaming &renaming, Snapshot snapshot);
	void close();

	// Puts the next one in `row`. False if there is none.
	bool next(TupleTableSlot *row);

private:
	const OwnTable &table_;
	const Renaming &renaming_;
	Relation index_;
	IndexScanDesc index_scan_ = nullptr;
	TableScanDesc table_scan_ = nullptr;
};

static_assert(need_no_destructor<AffectedRows>);

} // namespace serialgrain
