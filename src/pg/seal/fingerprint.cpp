#include <algorithm>
#include <new>

#include "pg/seal/fingerprint.h"

#include "pg/arguments.h"
#include "pg/seal/lines.h"
#include "pg/seal/seal_function.h"

extern "C"
{
#include "utils/builtins.h"
}

namespace serialgrain
{
namespace
{

std::string_view
bytes_in(const StringInfoData &buffer)
{
	return {buffer.data, static_cast<std::size_t>(buffer.len)};
}

Datum
sha256_of(const StringInfoData &buffer)
{
	return DirectFunctionCall1(sha256_bytea, text_datum(bytes_in(buffer)));
}

// add_gapless() has checked the types, but ALTER TABLE can change them.
Field
field_of(Relation relation, const char *spelling, const TriggerOptions &options)
{
	const Field field(relation, spelling);

	if (!field.is_steady() && !options.is_sealed_by_function)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the default seal cannot take the type of column \"%s\" of table \"%s\"",
					   spelling, RelationGetRelationName(relation)));
	return field;
}

Array<Field>
fields_of(Relation relation, const List *spellings, const TriggerOptions &options)
{
	Array<Field> fields;

	for (int index = 0; index < list_length(spellings); index++)
		if (const auto *spelling = static_cast<char *>(list_nth(spellings, index)))
			fields.append(field_of(relation, spelling, options), CurrentMemoryContext);
	return fields;
}

} // namespace

Fingerprinter::Fingerprinter(Relation relation, const Trigger &trigger,
							 const Declaration &declaration)
{
	const TriggerOptions &options = declaration.options();

	add_column(relation, options.number_column, options);
	add_column(relation, options.date_column, options);
	for (int index = 0; index < list_length(options.sealed); index++)
	{
		if (const auto *spelling = static_cast<char *>(list_nth(options.sealed, index)))
		{
			add_column(relation, spelling, options);
			continue;
		}

		const LineLink link = link_to_lines(documents_of(trigger, options), index + 1);
		auto *lines =
			new (palloc(sizeof(Lines))) Lines{KeyColumns(relation, link.document_key),
											  KeySearch(link.lines, link.line_key, AccessShareLock),
											  {}};

		for (const KeySearch::Part &part : lines->search.parts())
			lines->fields.append(fields_of(part.relation, link.sealed, options),
								 CurrentMemoryContext);
		items_.append({nullptr, lines}, CurrentMemoryContext);
	}
}

void
Fingerprinter::add_column(Relation relation, const char *spelling, const TriggerOptions &options)
{
	Field *field = spelling != nullptr ? new (palloc(sizeof(Field)))
											 Field(field_of(relation, spelling, options))
									   : nullptr;

	items_.append({field, nullptr}, CurrentMemoryContext);
}

void
Fingerprinter::close()
{
	for (const Item &item : items_)
		if (item.lines != nullptr)
			item.lines->search.close();
}

// Lines have no order of their own, and a restore may store them in any.
void
Fingerprinter::append_lines(StringInfo content, Lines &lines, TupleTableSlot *row,
							Snapshot snapshot)
{
	MemoryContext memory = CurrentMemoryContext;
	MemoryContext line_memory = AllocSetContextCreate(memory, "line", ALLOCSET_SMALL_SIZES);
	Array<std::string_view> encodings;
	StringInfoData buffer;
	Key key;

	const auto encode = [&](std::size_t part, TupleTableSlot *line)
	{
		MemoryContextSwitchTo(line_memory);
		resetStringInfo(&buffer);
		for (Field &field : lines.fields[part])
			field.append_to(&buffer, line);
		MemoryContextSwitchTo(memory);
		MemoryContextReset(line_memory);
		encodings.append({pstrdup(buffer.data), bytes_in(buffer).size()}, memory);
	};

	initStringInfo(&buffer);
	if (lines.document_key.read(row, key))
		lines.search.for_each(key, snapshot, encode);
	MemoryContextDelete(line_memory);

	std::sort(encodings.begin(), encodings.end());
	resetStringInfo(&buffer);
	for (const std::string_view line : encodings)
		appendBinaryStringInfo(&buffer, line.data(), static_cast<int>(line.size()));
	append_field(content, bytes_in(buffer));
}

Datum
Fingerprinter::of(TupleTableSlot *row, Snapshot snapshot)
{
	StringInfoData content;

	initStringInfo(&content);
	for (const Item &item : items_)
		if (item.field != nullptr)
			item.field->append_to(&content, row);
		else if (item.lines != nullptr)
			append_lines(&content, *item.lines, row, snapshot);
		else
			append_field(&content, std::nullopt);
	return sha256_of(content);
}

const char *
default_seal(const char *previous, Datum fingerprint)
{
	const std::string_view hashed = text_view(fingerprint);
	StringInfoData link;

	initStringInfo(&link);
	appendStringInfoString(&link, previous);
	appendBinaryStringInfo(&link, hashed.data(), static_cast<int>(hashed.size()));

	const std::string_view hash = text_view(sha256_of(link));
	auto *seal = static_cast<char *>(palloc0(2 * hash.size() + 1));

	hex_encode(hash.data(), hash.size(), seal);
	return seal;
}

} // namespace serialgrain
