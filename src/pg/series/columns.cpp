#include <algorithm>
#include <charconv>

#include "pg/series/columns.h"

#include "pg/arguments.h"

extern "C"
{
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
}

namespace serialgrain
{
namespace
{

// An extension's type has no fixed OID, and its owner can add other types to the extension.
bool
is_citext(Oid type)
{
	if (type < FirstNormalObjectId || !is_text(type))
		return false;

	Oid extension = getExtensionOfObject(TypeRelationId, type);

	return OidIsValid(extension) && extension == get_extension_oid("citext", true);
}

bool
is_integer_up_to(Number limit, std::string_view text)
{
	Number value = 0;
	const auto [end, fault] = std::from_chars(text.begin(), text.end(), value);

	return fault == std::errc() && end == text.end() && value <= limit && value >= -limit - 1;
}

// Whether it is `shape` with one of `digits` for each x.
bool
has_shape(std::string_view text, std::string_view shape, std::string_view digits)
{
	return std::equal(text.begin(), text.end(), shape.begin(), shape.end(),
					  [=](char c, char wanted)
					  { return wanted == 'x' ? digits.find(c) != digits.npos : c == wanted; });
}

bool
is_decimal(std::string_view text)
{
	const auto is_digits = [](std::string_view part)
	{ return !part.empty() && part.find_first_not_of("0123456789") == part.npos; };

	text.remove_prefix(text.substr(0, 1) == "-" ? 1 : 0);
	return text == "NaN" || text == "Infinity" ||
		   (is_digits(text.substr(0, text.find('.'))) &&
			is_digits(text.substr(text.find('.') + 1)));
}

// An input function raises an error for a bad text, and before PostgreSQL 16 nothing else.
bool
is_valid_input(Oid type, const char *text)
{
	if (integer_limit(type) != 0)
		return is_integer_up_to(integer_limit(type), text);
	if (type == UUIDOID)
		return has_shape(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "0123456789abcdef");
	return type != NUMERICOID || is_decimal(text);
}

} // namespace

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

std::optional<Datum>
value_printed_as(Oid type, std::string_view printed)
{
	char *text = pnstrdup(printed.data(), printed.size());
	Oid input = InvalidOid;
	Oid parameter = InvalidOid;

	// The input function would refuse a label that this transaction has added.
	if (type_is_enum(type))
	{
		const Oid label = printed.size() >= NAMEDATALEN
							  ? InvalidOid
							  : GetSysCacheOid2(ENUMTYPOIDNAME, Anum_pg_enum_oid,
												ObjectIdGetDatum(type), CStringGetDatum(text));

		return OidIsValid(label) ? std::optional(ObjectIdGetDatum(label)) : std::nullopt;
	}
	if (!is_valid_input(type, text))
		return std::nullopt;
	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, text, parameter, -1);
}

void
ScopePrinter::prepare(Oid type)
{
	Oid function = InvalidOid;
	bool is_varlena = false;

	type_ = type;
	ignores_case_ = is_citext(type);
	getTypeOutputInfo(type, &function, &is_varlena);
	fmgr_info(function, &output_);
}

const char *
ScopePrinter::print(Datum value)
{
	if (type_ == BPCHAROID)
		value = DirectFunctionCall1(rtrim1, value);
	else if (type_ == NUMERICOID)
		value = DirectFunctionCall1(numeric_trim_scale, value);
	else if (ignores_case_)
		value = DirectFunctionCall1Coll(lower, DEFAULT_COLLATION_OID, value);
	return OutputFunctionCall(&output_, value);
}

std::string_view
ScopePrinter::view(Datum value)
{
	if (type_ == TEXTOID || type_ == VARCHAROID)
		return text_view(value);
	if (integer_limit(type_) == 0)
		return print(value);

	const Number integer = type_ == INT8OID   ? DatumGetInt64(value)
						   : type_ == INT4OID ? DatumGetInt32(value)
											  : DatumGetInt16(value);
	const char *end = std::to_chars(std::begin(digits_), std::end(digits_), integer).ptr;

	return {digits_, static_cast<std::size_t>(end - digits_)};
}

} // namespace serialgrain
