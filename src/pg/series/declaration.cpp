#include "pg/series/declaration.h"
#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/settings.h"

extern "C"
{
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{
namespace
{

// Whatever serialgrain.time_zone takes, since add_gapless records that setting's text.
pg_tz *
zone_named(const char *name)
{
	char *text = pstrdup(name);
	void *checked = nullptr;

	if (!check_timezone(&text, &checked, PGC_S_SESSION))
		return nullptr;

	pg_tz *zone = *static_cast<pg_tz **>(checked);

	compat::free_setting_extra(checked);
	return zone;
}

// Two values of one column. Two nulls are alike, and `alike` judges two that are not null.
template <typename Alike>
bool
differs(TupleTableSlot *before, TupleTableSlot *after, AttrNumber column, Alike alike)
{
	Form_pg_attribute attribute = TupleDescAttr(before->tts_tupleDescriptor, column - 1);
	bool was_null = false;
	bool is_null = false;
	const Datum old_value = slot_getattr(before, column, &was_null);
	const Datum new_value = slot_getattr(after, column, &is_null);

	if (was_null || is_null)
		return was_null != is_null;
	return !datum_image_eq(old_value, new_value, attribute->attbyval, attribute->attlen) &&
		   !alike(old_value, new_value);
}

[[noreturn]] void
refuse_table(Relation relation, bool is_gapless, int sqlstate, const char *fault)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("table \"%s\" cannot have %s numbers: %s", RelationGetRelationName(relation),
				   is_gapless ? "gapless" : "serial", fault));
}

// By their timing, which is quicker than by their function. check_firing() holds them to it.
bool
is_gapless_trigger(const Trigger &trigger)
{
	return !TRIGGER_FOR_BEFORE(trigger.tgtype) || TRIGGER_FOR_TRUNCATE(trigger.tgtype);
}

} // namespace

void
check_firing(Relation relation, const Trigger &trigger, Job job)
{
	const char kind = relation->rd_rel->relkind;
	const bool is_gapless = job == Job::stamp;

	if (is_gapless && (!TRIGGER_FOR_AFTER(trigger.tgtype) || !TRIGGER_FOR_ROW(trigger.tgtype) ||
					   TRIGGER_FOR_DELETE(trigger.tgtype) ||
					   (relation->rd_rel->relispartition && !TRIGGER_FOR_INSERT(trigger.tgtype))))
		refuse_table(relation, is_gapless, ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
					 "its trigger must fire AFTER INSERT OR UPDATE, FOR EACH ROW");
	if (!is_gapless &&
		trigger.tgtype != (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_ROW))
		refuse_table(relation, is_gapless, ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
					 "its trigger must fire BEFORE INSERT, FOR EACH ROW");
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		refuse_table(relation, is_gapless, ERRCODE_WRONG_OBJECT_TYPE,
					 "it is not an ordinary table");
}

Declaration::Declaration(Relation relation, const Trigger &trigger, Use use)
	: relation_(relation), is_gapless_(is_gapless_trigger(trigger))
{
	if (const char *fault = options_.read(trigger.tgnargs, trigger.tgargs))
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, fault);

	number_ = find_column(options_.number_column);
	date_ = find_column(options_.date_column);
	template_ = find_column(options_.template_column);
	seal_ = find_column(options_.seal_column);
	for (; scope_count_ < options_.scope_count(); scope_count_++)
		scopes_[scope_count_] = find_column(options_.scope_columns[scope_count_]);
	if (options_.zone != nullptr)
		declared_zone_ = zone_named(options_.zone);
	if (options_.former_count > 0)
		formers_ =
			static_cast<DatedTemplate *>(palloc0(options_.former_count * sizeof(DatedTemplate)));

	// A bad template should fail the statement, and not wait for the commit.
	dated_.select(options_.number_template, options_.counter_pattern(), today());
	is_traceable_ = (date_ || !dated_.has_date()) &&
					(!template_ || options_.series[0] != '\0' || options_.counter[0] != '\0');
	check_table();
	if (use == Use::numbering)
		check_fillable();
	check_columns();
	if (!template_)
		check_template();
	else
		check_date_column();
	for (std::size_t index = 0; index < scope_count_; index++)
		scope_printers_[index].prepare(scopes_[index].type);
	number_printer_.prepare(number_.type);
}

void
Declaration::check_new()
{
	scope_values_.fill("x");
	counter_name();
	for (std::size_t index = 0; index < options_.former_count; index++)
	{
		const FormerTemplate &former = options_.formerly[index];

		formers_[index].select(former.number_template,
							   former.counter != nullptr ? former.counter : "", today());
		formers_[index].counter_name(row_scopes(), options_.series);
		if (!is_text(number_.type) && !formers_[index].is_only_number())
			refuse(ERRCODE_INVALID_PARAMETER_VALUE,
				   psprintf("an integer column cannot hold the numbers of template \"%s\"",
							former.number_template));
	}
}

void
Declaration::require_traceable() const
{
	if (!is_traceable_)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot tell which counter each row of table \"%s\" belongs to",
				   RelationGetRelationName(relation_)),
			errdetail("Its trigger was written by hand, and names no date column or no series."),
			errhint("%s", replace_trigger_hint));
}

void
Declaration::refuse(int sqlstate, const char *fault) const
{
	refuse_table(relation_, is_gapless_, sqlstate, fault);
}

void
Declaration::refuse_type(const Column &column, const char *expected) const
{
	refuse(ERRCODE_DATATYPE_MISMATCH, psprintf("column \"%s\" is of type %s, and must be %s",
											   column.name, format_type_be(column.type), expected));
}

Declaration::Column
Declaration::find_column(const char *name) const
{
	if (name == nullptr)
		return {};

	AttrNumber number = column_named(relation_, name);

	if (number == InvalidAttrNumber)
		refuse(ERRCODE_UNDEFINED_COLUMN, psprintf("table \"%s\" has no column \"%s\"",
												  RelationGetRelationName(relation_), name));

	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), number - 1);

	if (attribute->attgenerated != '\0' && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("column \"%s\" is virtual", name));
	if (attribute->attgenerated != '\0' && !is_gapless_)
		refuse(
			ERRCODE_FEATURE_NOT_SUPPORTED,
			psprintf("column \"%s\" is generated, which happens after the number is drawn", name));
	return {number, getBaseType(attribute->atttypid), pstrdup(NameStr(attribute->attname))};
}

void
Declaration::check_table() const
{
	if (options_.series[0] == '\0' && !is_gapless_)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, "its trigger names no series");
	if (options_.zone != nullptr && declared_zone_ == nullptr)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE,
			   psprintf("time zone \"%s\" is unknown", options_.zone));
	if (options_.in_date_order && !date_)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, "numbering in date order needs a date column");
}

void
Declaration::check_fillable() const
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), number_.number - 1);

	if (options_.series[0] != '\0' && !RelationIsPermanent(relation_))
		refuse(ERRCODE_WRONG_OBJECT_TYPE, "it is temporary or unlogged, and could lose its rows");
	if (is_gapless_ && (attribute->attnotnull || attribute->attgenerated != '\0'))
		refuse(
			ERRCODE_INVALID_COLUMN_DEFINITION,
			psprintf("column \"%s\" must be nullable and not generated, as it is filled at commit",
					 number_.name));
	for (const Column *filled : {&number_, &seal_})
		if (*filled && has_default(relation_, filled->number))
			refuse(
				ERRCODE_INVALID_COLUMN_DEFINITION,
				psprintf("column \"%s\" of \"%s\" must have no default, as only a null is filled",
						 filled->name, RelationGetRelationName(relation_)));
}

void
Declaration::check_columns() const
{
	if (!is_text(number_.type) && integer_limit(number_.type) == 0)
		refuse_type(number_, "of a text type, or of an integer type with the template {#}");
	if (date_ && date_.type != DATEOID && date_.type != TIMESTAMPOID &&
		date_.type != TIMESTAMPTZOID)
		refuse_type(date_, "a date or a timestamp");
	if (template_ && !is_text(template_.type))
		refuse_type(template_, "of a text type to hold a template");
	if (seal_ && !is_text(seal_.type))
		refuse_type(seal_, "of a text type to hold a seal");
	if (template_.number == number_.number)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, "the number cannot be its own template");
	for (std::size_t index = 0; index < scope_count_; index++)
		check_scope(scopes_[index]);
}

void
Declaration::check_scope(const Column &scope) const
{
	Oid collation = TupleDescAttr(RelationGetDescr(relation_), scope.number - 1)->attcollation;

	if (!can_be_scope(scope.type))
		refuse_type(scope, "of a text, integer, numeric, uuid or enum type to be a scope");
	if (scope.number == number_.number)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, "the number cannot be its own scope");

	// Scopes that it finds equal would each have a series, and print the same numbers.
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
			   psprintf("column \"%s\" has a nondeterministic collation, and cannot be a scope",
						scope.name));
}

// Whether the template that `dated_` has selected suits the columns.
void
Declaration::check_template()
{
	if (!is_text(number_.type) && !dated_.is_only_number())
		refuse_type(number_, "of a text type, or of an integer type with the template {#}");
	if (dated_.scopes_needed() > scope_count_)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE,
			   psprintf("the template prints scope column %zu, and there is none",
						dated_.scopes_needed()));

	check_date_column();

	// Hand-written triggers were not held to this.
	if (options_.series[0] != '\0')
		dated_.check_counter();
}

// The audit must be able to tell from a row alone which counter numbered it. A hand-written trigger
// may go by the day of the commit instead.
void
Declaration::check_date_column() const
{
	if (options_.series[0] != '\0' && dated_.has_date() && !date_)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE,
			   "a template or counter with a date in it needs date_column");
}

void
Declaration::select_template(std::string_view source, DateADT day)
{
	dated_.select(source, options_.counter_pattern(), day);
	if (template_ && source != checked_template_.view())
	{
		check_template();
		checked_template_.assign(source);
	}
}

Datum
Declaration::required_value(TupleTableSlot *row, const Column &column) const
{
	bool is_null = false;
	Datum value = slot_getattr(row, column.number, &is_null);

	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("cannot number a row whose column \"%s\" is null", column.name),
				errtablecol(relation_, column.number));
	return value;
}

// Trailing blanks mean nothing in a char(n), and its cast to text drops them.
std::string_view
Declaration::text_of(const Column &column, Datum value) const
{
	if (column.type == BPCHAROID)
		value = DirectFunctionCall1(rtrim1, value);
	return text_view(value);
}

DateADT
Declaration::day_of(Datum date, pg_tz *zone) const
{
	if (date_.type == TIMESTAMPTZOID)
		return date_of_instant(DatumGetTimestampTz(date), zone);
	if (date_.type == TIMESTAMPOID)
		date = DirectFunctionCall1(timestamp_date, date);
	return DatumGetDateADT(date);
}

void
Declaration::select_row(TupleTableSlot *row, pg_tz *zone)
{
	std::string_view source = options_.number_template;

	if (declared_zone_ != nullptr)
		zone = declared_zone_;
	day_ = date_ ? day_of(required_value(row, date_), zone) : today(zone);

	if (template_)
		source = text_of(template_, required_value(row, template_));
	select_template(source, day_);
	for (std::size_t index = 0; index < scope_count_; index++)
		scope_values_[index] = scope_printers_[index].view(required_value(row, scopes_[index]));
}

std::string_view
Declaration::counter_name()
{
	return dated_.counter_name(row_scopes(), options_.series);
}

Number
Declaration::highest_number() const
{
	const Number limit = integer_limit(number_.type);

	return std::min(dated_.ceiling(), limit != 0 ? limit : max_number);
}

text *
Declaration::print_text(Number number) const
{
	if (Number limit = integer_limit(number_.type); limit != 0 && number > limit)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("number %lld does not fit column \"%s\" of type %s",
					   static_cast<long long>(number), number_.name, format_type_be(number_.type)));
	return dated_.print(number, row_scopes());
}

const char *
Declaration::print(Number number) const
{
	return text_to_cstring(print_text(number));
}

const Declaration::Column *
Declaration::find_change(TupleTableSlot *before, TupleTableSlot *after, Datum number)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), number_.number - 1);
	bool is_null = false;
	const Datum held = slot_getattr(after, number_.number, &is_null);

	if (is_null || !datum_image_eq(held, number, attribute->attbyval, attribute->attlen))
		return &number_;
	return find_move(before, after);
}

const Declaration::Column *
Declaration::find_move(TupleTableSlot *before, TupleTableSlot *after)
{
	pg_tz *zone = declared_zone_ != nullptr ? declared_zone_ : settings::time_zone;
	const auto never = [](Datum, Datum) { return false; };
	const auto same_day = [&](Datum one, Datum other)
	{ return day_of(one, zone) == day_of(other, zone); };

	if (template_ && differs(before, after, template_.number, never))
		return &template_;
	if (date_ && differs(before, after, date_.number, same_day))
		return &date_;
	for (std::size_t index = 0; index < scope_count_; index++)
	{
		ScopePrinter &printer = scope_printers_[index];
		const auto same_scope = [&](Datum one, Datum other)
		{ return strcmp(printer.print(one), printer.print(other)) == 0; };

		if (differs(before, after, scopes_[index].number, same_scope))
			return &scopes_[index];
	}
	return nullptr;
}

} // namespace serialgrain
