#include "pg/gapless/declaration.h"

extern "C"
{
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"
}

namespace serialgrain
{
namespace
{

// The largest value of an integer type, and 0 for any other type.
Number
integer_limit(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return PG_INT16_MAX;
		case INT4OID:
			return PG_INT32_MAX;
		case INT8OID:
			return PG_INT64_MAX;
		default:
			return 0;
	}
}

// Not `name`, which cuts what is too long without a word.
bool
is_text(Oid type)
{
	return TypeCategory(type) == TYPCATEGORY_STRING && type != NAMEOID;
}

// A type whose text depends on a setting, as a date's does, would give one scope two counters.
bool
can_be_scope(Oid type)
{
	return TypeCategory(type) == TYPCATEGORY_STRING || integer_limit(type) != 0 ||
		   type == NUMERICOID || type == UUIDOID || type_is_enum(type);
}

// An extension's type has no fixed OID, and its owner can add other types to the extension.
bool
is_citext(Oid type)
{
	if (type < FirstNormalObjectId || !is_text(type))
		return false;

	Oid extension = getExtensionOfObject(TypeRelationId, type);

	return OidIsValid(extension) && extension == get_extension_oid("citext", true);
}

std::string_view
trimmed(std::string_view text)
{
	text = text.substr(0, text.find_last_not_of(' ') + 1);
	return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

} // namespace

void
report_misdeclared(int sqlstate, const char *trigger, const char *fault)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("gapless trigger \"%s\" is misdeclared: %s", trigger, fault),
			errhint("The form is: AFTER INSERT OR UPDATE ON table FOR EACH ROW [WHEN (condition)] "
					"EXECUTE FUNCTION serial_gapless('column', 'INV-{YYYY}-{#####}' "
					"[, 'scope=column'] [, 'date=column'] [, 'counter=text'])"));
}

AttrNumber
column_named(Relation relation, const char *name)
{
	int number = attnameAttNum(relation, name, false);
	List *identifiers = NIL;

	if (number == InvalidAttrNumber && SplitIdentifierString(pstrdup(name), ',', &identifiers) &&
		list_length(identifiers) == 1)
		number = attnameAttNum(relation, static_cast<char *>(linitial(identifiers)), false);
	return static_cast<AttrNumber>(number);
}

bool
has_default(Relation relation, AttrNumber column)
{
	Node *value = build_column_default(relation, column);

	if (value == nullptr ||
		TupleDescAttr(RelationGetDescr(relation), column - 1)->attgenerated != '\0')
		return false;

	// Folding constants instead would run the owner's functions as whoever creates a trigger.
	value = strip_implicit_coercions(value);
	if (IsA(value, CoerceToDomain))
		value = strip_implicit_coercions(
			reinterpret_cast<Node *>(castNode(CoerceToDomain, value)->arg));
	if (IsA(value, FuncExpr) && exprIsLengthCoercion(value, nullptr))
		value = static_cast<Node *>(linitial(castNode(FuncExpr, value)->args));
	return !IsA(value, Const) || !castNode(Const, value)->constisnull;
}

GaplessDeclaration::GaplessDeclaration(Relation relation, const Trigger &trigger)
	: relation_(relation), trigger_name_(trigger.tgname)
{
	if (!TRIGGER_FOR_AFTER(trigger.tgtype) || !TRIGGER_FOR_ROW(trigger.tgtype) ||
		TRIGGER_FOR_DELETE(trigger.tgtype))
		refuse(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
			   "it must fire AFTER INSERT OR UPDATE, FOR EACH ROW");
	if (relation->rd_rel->relkind != RELKIND_RELATION)
		refuse(ERRCODE_WRONG_OBJECT_TYPE, "it must be on an ordinary or partitioned table");
	if (relation->rd_rel->relispartition && !TRIGGER_FOR_INSERT(trigger.tgtype))
		refuse(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
			   "it must fire on INSERT too, which is how a row arrives from another partition");
	if (trigger.tgnargs < 2)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, "it needs a column and a template");

	column_ = find_column(trigger.tgargs[0]);
	template_ = trigger.tgargs[1];
	for (int index = 2; index < trigger.tgnargs; index++)
		read_option(trigger.tgargs[index]);
	if (counter_ == nullptr)
		counter_ = "";

	// A bad template should fail the statement, and not wait for the commit.
	series_.select(template_, counter_, today());
	check_columns();
	scope_ignores_case_ = scope_.name != nullptr && is_citext(scope_.type);
}

void
GaplessDeclaration::refuse(int sqlstate, const char *fault) const
{
	report_misdeclared(sqlstate, trigger_name_, fault);
}

void
GaplessDeclaration::refuse_type(const Column &column, const char *expected) const
{
	refuse(ERRCODE_DATATYPE_MISMATCH, psprintf("column \"%s\" is of type %s, and must be %s",
											   column.name, format_type_be(column.type), expected));
}

GaplessDeclaration::Column
GaplessDeclaration::find_column(const char *name) const
{
	AttrNumber number = column_named(relation_, name);

	if (number == InvalidAttrNumber)
		refuse(ERRCODE_UNDEFINED_COLUMN, psprintf("table \"%s\" has no column \"%s\"",
												  RelationGetRelationName(relation_), name));

	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), number - 1);

	if (attribute->attgenerated != '\0' && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, psprintf("column \"%s\" is virtual", name));
	return {number, getBaseType(attribute->atttypid), pstrdup(NameStr(attribute->attname))};
}

void
GaplessDeclaration::read_option(const char *option)
{
	const char *equals = strchr(option, '=');

	if (equals == nullptr)
		refuse(ERRCODE_INVALID_PARAMETER_VALUE, psprintf("option \"%s\" has no \"=\"", option));

	std::string_view key = trimmed({option, static_cast<std::size_t>(equals - option)});
	std::string_view value_view = trimmed(equals + 1);
	const char *value = pnstrdup(value_view.data(), value_view.size());

	if (equal_ignoring_case(key, "SCOPE") && scope_.name == nullptr)
		scope_ = find_column(value);
	else if (equal_ignoring_case(key, "DATE") && date_.name == nullptr)
		date_ = find_column(value);
	else if (equal_ignoring_case(key, "COUNTER") && counter_ == nullptr)
		counter_ = value;
	else
		refuse(ERRCODE_INVALID_PARAMETER_VALUE,
			   psprintf("option \"%s\" is unknown or repeated", option));
}

void
GaplessDeclaration::check_columns() const
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation_), column_.number - 1);

	if (attribute->attnotnull || attribute->attgenerated != '\0')
		refuse(
			ERRCODE_INVALID_COLUMN_DEFINITION,
			psprintf("column \"%s\" must be nullable and not generated, as it is filled at commit",
					 column_.name));
	if (has_default(relation_, column_.number))
		refuse(ERRCODE_INVALID_COLUMN_DEFINITION,
			   psprintf("column \"%s\" of \"%s\" must have no default, as only a null is filled",
						column_.name, RelationGetRelationName(relation_)));
	if (!is_text(column_.type) &&
		(integer_limit(column_.type) == 0 || strcmp(template_, "{#}") != 0))
		refuse_type(column_, "of a text type, or of an integer type with the template {#}");
	if (scope_.name != nullptr)
		check_scope();
	if (date_.name != nullptr && date_.type != DATEOID && date_.type != TIMESTAMPOID &&
		date_.type != TIMESTAMPTZOID)
		refuse_type(date_, "a date or a timestamp");
}

void
GaplessDeclaration::check_scope() const
{
	Oid collation = TupleDescAttr(RelationGetDescr(relation_), scope_.number - 1)->attcollation;

	if (!can_be_scope(scope_.type))
		refuse_type(scope_, "of a text, integer, numeric, uuid or enum type to be a scope");

	// Scopes that it finds equal would each have a series, and print the same numbers.
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
			   psprintf("column \"%s\" has a nondeterministic collation, and cannot be a scope",
						scope_.name));
}

Datum
GaplessDeclaration::required_value(TupleTableSlot *row, const Column &column) const
{
	bool is_null;
	Datum value = slot_getattr(row, column.number, &is_null);

	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("cannot number a row whose column \"%s\" is null", column.name),
				errtablecol(relation_, column.number));
	return value;
}

// Values that the column finds equal give one text, or their series would print the same numbers.
const char *
GaplessDeclaration::scope_of(TupleTableSlot *row) const
{
	if (scope_.name == nullptr)
		return "";

	Datum value = required_value(row, scope_);
	Oid output;
	bool is_varlena;

	if (scope_.type == BPCHAROID)
		value = DirectFunctionCall1(rtrim1, value);
	else if (scope_.type == NUMERICOID)
		value = DirectFunctionCall1(numeric_trim_scale, value);
	else if (scope_ignores_case_)
		value = DirectFunctionCall1Coll(lower, DEFAULT_COLLATION_OID, value);
	getTypeOutputInfo(scope_.type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

DateADT
GaplessDeclaration::date_of(TupleTableSlot *row) const
{
	if (date_.name == nullptr)
		return today();

	Datum value = required_value(row, date_);

	if (date_.type == TIMESTAMPTZOID)
		return date_of_instant(DatumGetTimestampTz(value));
	if (date_.type == TIMESTAMPOID)
		value = DirectFunctionCall1(timestamp_date, value);
	return DatumGetDateADT(value);
}

std::string_view
GaplessDeclaration::counter_of(TupleTableSlot *row)
{
	series_.select(template_, counter_, date_of(row));
	return series_.counter_name(scope_of(row));
}

Datum
GaplessDeclaration::value_for(Number number) const
{
	if (Number limit = integer_limit(column_.type); limit != 0 && number > limit)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("number %lld does not fit column \"%s\" of type %s",
					   static_cast<long long>(number), column_.name, format_type_be(column_.type)));

	Oid input;
	Oid input_parameter;

	// The UPDATE applies the column's length and its domain, and fails where they do not fit.
	getTypeInputInfo(column_.type, &input, &input_parameter);
	return OidInputFunctionCall(input, text_to_cstring(series_.print(number)), input_parameter, -1);
}

} // namespace serialgrain
