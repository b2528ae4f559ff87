#include "pg/seal/field.h"

#include "pg/arguments.h"
#include "pg/series/columns.h"

extern "C"
{
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

bool
has_steady_text(Oid type)
{
	return TypeCategory(type) == TYPCATEGORY_STRING || integer_limit(type) != 0 ||
		   type == NUMERICOID || type == UUIDOID || type == JSONBOID || type == BOOLOID ||
		   type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == BYTEAOID ||
		   type_is_enum(type);
}

std::string_view
in_hex(std::string_view bytes)
{
	auto *text = static_cast<char *>(palloc(2 + 2 * bytes.size()));

	text[0] = '\\';
	text[1] = 'x';
	return {text, 2 + hex_encode(bytes.data(), bytes.size(), text + 2)};
}

std::string_view
in_utf8(std::string_view text)
{
	const char *converted = pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8);

	return converted == text.data() ? text : converted;
}

} // namespace

void
append_field(StringInfo content, std::optional<std::string_view> bytes)
{
	if (!bytes)
		return appendStringInfoString(content, "-,");
	appendStringInfo(content, "%zu:", bytes->size());
	appendBinaryStringInfo(content, bytes->data(), static_cast<int>(bytes->size()));
	appendStringInfoChar(content, ',');
}

Field::Field(Relation relation, const char *spelling) : column_(column_named(relation, spelling))
{
	if (column_ == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table \"%s\" has no column \"%s\" to seal",
					   RelationGetRelationName(relation), spelling));

	Oid function = InvalidOid;
	bool is_varlena = false;

	type_ = getBaseType(TupleDescAttr(RelationGetDescr(relation), column_ - 1)->atttypid);
	is_steady_ = has_steady_text(type_);
	getTypeOutputInfo(type_, &function, &is_varlena);
	fmgr_info(function, &output_);
}

std::string_view
Field::text_of(Datum value)
{
	const int utc = 0;

	switch (type_)
	{
		case BOOLOID:
			return DatumGetBool(value) ? "true" : "false";
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return JsonEncodeDateTime(nullptr, value, type_, &utc);
		case BYTEAOID:
			return in_hex(text_view(value));
		case BPCHAROID:
			value = DirectFunctionCall1(rtrim1, value);
			break;
		case NUMERICOID:
			value = DirectFunctionCall1(numeric_trim_scale, value);
			break;
		default:
			break;
	}
	return in_utf8(OutputFunctionCall(&output_, value));
}

void
Field::append_to(StringInfo content, TupleTableSlot *row)
{
	bool is_null = false;
	const Datum value = slot_getattr(row, column_, &is_null);

	append_field(content, is_null ? std::nullopt : std::optional(text_of(value)));
}

bool
Field::differs(TupleTableSlot *before, TupleTableSlot *after, bool exactly)
{
	Form_pg_attribute attribute = TupleDescAttr(before->tts_tupleDescriptor, column_ - 1);
	bool was_null = false;
	bool is_null = false;
	const Datum old_value = slot_getattr(before, column_, &was_null);
	const Datum new_value = slot_getattr(after, column_, &is_null);

	if (was_null || is_null)
		return was_null != is_null;

	// The first test spares a long value that was left alone from being fetched.
	if (datumIsEqual(old_value, new_value, attribute->attbyval, attribute->attlen) ||
		datum_image_eq(old_value, new_value, attribute->attbyval, attribute->attlen))
		return false;
	return exactly || !is_steady_ || text_of(old_value) != text_of(new_value);
}

} // namespace serialgrain
