// The arguments of a serial_gapless() trigger, checked against its table.
#pragma once

#include <string_view>

#include "pg/template/series.h"

extern "C"
{
#include "executor/tuptable.h"
#include "utils/rel.h"
}

namespace serialgrain
{

// Raises an error whose hint shows the right form.
[[noreturn]] void report_misdeclared(int sqlstate, const char *trigger, const char *fault);

// By its exact name, or else as SQL would spell it. InvalidAttrNumber if there is none.
AttrNumber column_named(Relation relation, const char *name);

// DEFAULT NULL, which an ORM may need in order to read a column back, is none.
bool has_default(Relation relation, AttrNumber column);

class GaplessDeclaration
{
public:
	struct Column
	{
		AttrNumber number = InvalidAttrNumber;
		Oid type = InvalidOid; // beneath any domain
		const char *name = nullptr;
	};

	// Both must outlive this object.
	GaplessDeclaration(Relation relation, const Trigger &trigger);

	const Column &column() const { return column_; }

	// The name of a row's counter. Valid until the next call.
	std::string_view counter_of(TupleTableSlot *row);

	// The column's value for a number from the counter that was last asked for.
	Datum value_for(Number number) const;

private:
	[[noreturn]] void refuse(int sqlstate, const char *fault) const;
	[[noreturn]] void refuse_type(const Column &column, const char *expected) const;
	Column find_column(const char *name) const;
	void read_option(const char *option);
	void check_columns() const;
	void check_scope() const;
	Datum required_value(TupleTableSlot *row, const Column &column) const;
	const char *scope_of(TupleTableSlot *row) const;
	DateADT date_of(TupleTableSlot *row) const;

	Relation relation_;
	const char *trigger_name_;
	Column column_;
	Column scope_;
	bool scope_ignores_case_ = false;
	Column date_;
	const char *template_ = nullptr;
	const char *counter_ = nullptr;
	Series series_;
};

} // namespace serialgrain
