// The arguments of a series' trigger, checked against its table: which counter a row draws from,
// and what its number looks like.
#pragma once

#include <array>
#include <string_view>

#include "core/checks.h"

#include "pg/series/columns.h"
#include "pg/series/options.h"
#include "pg/series/trigger_catalog.h"

extern "C"
{
#include "executor/tuptable.h"
}

namespace serialgrain
{

constexpr const char *replace_trigger_hint =
	"Give the trigger its full form with serialgrain.alter_gapless().";

// What a stored row says of itself.
struct Document
{
	std::string_view counter;     // empty if its scope, date or template is null or bad
	std::optional<Number> number; // none if no template could have printed its text
	std::optional<DateADT> day;
};

// Raises an error unless a trigger that numbers rows fires where and when it must.
void check_firing(Relation relation, const Trigger &trigger, Job job);

class Declaration
{
public:
	struct Column
	{
		AttrNumber number = InvalidAttrNumber;
		Oid type = InvalidOid; // beneath any domain
		const char *name = nullptr;

		explicit operator bool() const { return number != InvalidAttrNumber; }
	};

	// A table that can take no more numbers, such as a closed year's, still shows those that it
	// has.
	enum class Use : uint8
	{
		numbering,
		reading,
	};

	// Raises an error if they are unsound. Both must outlive this object.
	Declaration(Relation relation, const Trigger &trigger, Use use = Use::numbering);

	const TriggerOptions &options() const { return options_; }
	const Column &number_column() const { return number_; }
	const Column &date_column() const { return date_; }
	const Column &template_column() const { return template_; }
	const Column &seal_column() const { return seal_; }
	std::size_t scope_count() const { return scope_count_; }
	const Column &scope_column(std::size_t index) const { return scopes_[index]; }
	bool is_gapless() const { return is_gapless_; }

	// The checks that are made once, when the series is set up.
	void check_new();

	// False if a hand-written trigger leaves out what read() needs.
	bool is_traceable() const { return is_traceable_; }
	void require_traceable() const;

	// Whether every template prints that scope, so that two scopes never share a text.
	bool prints_scope(std::size_t index) const { return !template_ && dated_.prints_scope(index); }

	// No row makes this fail. The counter's name lasts until the next call of any method.
	Document read(TupleTableSlot *row);

	// The row's number as it is stored, which must not be null.
	std::string_view stored_text(TupleTableSlot *row);

	// Its seal and its first scope. None for a null, or if the table has no such column.
	std::optional<std::string_view> stored_seal(TupleTableSlot *row) const;
	std::optional<std::string_view> stored_scope(TupleTableSlot *row);

	// Whether writing null over the number of `before`, to make `after`, asks for a new number. It
	// does if the old one is of no use there.
	bool needs_new_number(TupleTableSlot *before, TupleTableSlot *after);

	// Reads the row that the next ones speak of. It was written while serialgrain.time_zone was
	// `zone`. What they return lasts until the next call, within the current memory context.
	// The row must stay in its slot for that long.
	void select_row(TupleTableSlot *row, pg_tz *zone);
	std::string_view counter_name();
	DateADT day() const { return day_; }
	Number lowest_number() const { return dated_.floor(); }
	Number highest_number() const;
	std::string_view scope(std::size_t index) const { return scope_values_[index]; }
	text *print_text(Number number) const;
	const char *print(Number number) const;

	// The number's column if `after` does not hold `number`, or else a column that puts it in
	// another series or day than `before`. Null if there is none.
	const Column *find_change(TupleTableSlot *before, TupleTableSlot *after, Datum number);

private:
	[[noreturn]] void refuse(int sqlstate, const char *fault) const;
	[[noreturn]] void refuse_type(const Column &column, const char *expected) const;
	Column find_column(const char *name) const;
	void check_table() const;
	void check_fillable() const;
	void check_columns() const;
	void check_scope(const Column &scope) const;
	void select_template(std::string_view source, DateADT day);
	void check_template();
	void check_date_column() const;
	Datum required_value(TupleTableSlot *row, const Column &column) const;
	std::string_view text_of(const Column &column, Datum value) const;
	DateADT day_of(Datum date, pg_tz *zone) const;
	const Column *find_move(TupleTableSlot *before, TupleTableSlot *after);
	bool read_scopes(TupleTableSlot *row);
	DatedTemplate *select_format(std::size_t index, std::string_view source, DateADT day);
	Scopes row_scopes() const { return {scope_values_.data(), scope_count_}; }

	Relation relation_;
	bool is_gapless_;
	bool is_traceable_;
	TriggerOptions options_;
	Column number_;
	Column date_;
	Column template_;
	Column seal_;
	std::array<Column, max_scope_columns> scopes_;
	std::array<ScopePrinter, max_scope_columns> scope_printers_;
	std::size_t scope_count_ = 0;
	ScopePrinter number_printer_;
	pg_tz *declared_zone_ = nullptr;
	DatedTemplate *formers_ = nullptr; // one for each of options_.formerly

	// Of the selected row.
	DatedTemplate dated_{};
	TemplateText checked_template_;
	std::array<std::string_view, max_scope_columns> scope_values_;
	DateADT day_ = 0;
};

static_assert(need_no_destructor<Declaration>);

} // namespace serialgrain
