// A series names its columns in its triggers' arguments, where the server does not see them. So we
// follow a rename ourselves, and refuse a drop.
#pragma once

#include <cstddef>

#include "pg/server.h"

extern "C"
{
#include "access/attnum.h"
#include "nodes/nodes.h"
}

namespace serialgrain
{

// From the hook on object access: after any change to a column, and before a drop.
void follow_rename(Oid relation, AttrNumber column);
void note_dropped_column(Oid relation, AttrNumber column);
void note_dropped_trigger(Oid trigger);

// The server drops a trigger before the column or the table that takes it along. Only when the
// statement has ended can we tell whether a table was left without its numbering.
class DropWatch
{
public:
	explicit DropWatch(const Node *statement);
	void check() const;

private:
	std::size_t earlier_drops_;
	bool drops_triggers_by_name_;
};

void roll_back_drops(SubTransactionId aborted);
void forget_drops(); // at the end of the transaction

} // namespace serialgrain
