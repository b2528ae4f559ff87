// The part of Declaration that reads a stored row: which counter it belongs to, and its number.
#include "pg/series/declaration.h"

#include "pg/settings.h"

namespace serialgrain
{
namespace
{

NullableDatum
value_of(TupleTableSlot *row, const Declaration::Column &column)
{
	NullableDatum field{0, true};

	if (column)
		field.value = slot_getattr(row, column.number, &field.isnull);
	return field;
}

// Counters start at 1, so a 0 can only be a placeholder.
bool
is_better(std::optional<Number> reading, std::optional<Number> best)
{
	return reading > 0 && (!best || reading < best);
}

} // namespace

bool
Declaration::read_scopes(TupleTableSlot *row)
{
	for (std::size_t index = 0; index < scope_count_; index++)
	{
		const NullableDatum scope = value_of(row, scopes_[index]);

		if (scope.isnull)
			return false;
		scope_values_[index] = scope_printers_[index].view(scope.value);
	}
	return true;
}

// Format 0 is `source`, the row's template of today, and the former ones follow. Null if that one
// cannot be printed on that day, or for the row's scopes.
DatedTemplate *
Declaration::select_format(std::size_t index, std::string_view source, DateADT day)
{
	DatedTemplate *format = &dated_;
	std::string_view counter = options_.counter_pattern();

	if (index > 0)
	{
		const FormerTemplate &former = options_.formerly[index - 1];

		format = &formers_[index - 1];
		counter = former.counter != nullptr ? former.counter : counter.empty() ? source : counter;
		source = former.number_template;
	}
	return format->try_select(source, counter, day) && format->scopes_needed() <= scope_count_
			   ? format
			   : nullptr;
}

std::string_view
Declaration::stored_text(TupleTableSlot *row)
{
	const Datum number = value_of(row, number_).value;

	return integer_limit(number_.type) != 0 ? number_printer_.view(number)
											: text_of(number_, number);
}

std::optional<std::string_view>
Declaration::stored_seal(TupleTableSlot *row) const
{
	const NullableDatum seal = value_of(row, seal_);

	return seal.isnull ? std::nullopt : std::optional(text_of(seal_, seal.value));
}

std::optional<std::string_view>
Declaration::stored_scope(TupleTableSlot *row)
{
	const NullableDatum scope = value_of(row, scopes_[0]);

	if (scope.isnull)
		return std::nullopt;
	return scope_printers_[0].view(scope.value);
}

Document
Declaration::read(TupleTableSlot *row)
{
	const NullableDatum date = value_of(row, date_);
	const NullableDatum own_template = value_of(row, template_);
	Document document;

	if (!date.isnull)
		document.day = day_of(date.value, declared_zone_ ? declared_zone_ : settings::time_zone);
	if (!read_scopes(row) || (template_ && own_template.isnull))
		return document;

	const std::string_view source =
		template_ ? text_of(template_, own_template.value) : options_.number_template;
	const bool has_day = document.day && is_printable(*document.day);
	const DateADT day = has_day ? *document.day : today();
	DatedTemplate *reader = nullptr;

	// If two templates read the text, the one with the smaller number has explained more of it.
	const auto read_with = [&](auto method)
	{
		const std::string_view text = stored_text(row);

		for (std::size_t index = 0; index <= options_.former_count; index++)
			if (DatedTemplate *format = select_format(index, source, day))
				if (const std::optional<Number> reading = (format->*method)(text, row_scopes());
					is_better(reading, document.number))
				{
					document.number = reading;
					reader = format;
				}
	};

	if (!value_of(row, number_).isnull)
		read_with(&DatedTemplate::read);

	// A number counts in the period that it prints, whatever the date of its row has become.
	if (!value_of(row, number_).isnull && reader == nullptr)
		read_with(&DatedTemplate::read_from_other_date);

	// Without a number to go by, a bad date matters to a template that prints it.
	if (reader == nullptr)
		reader = select_format(0, source, day);
	if (reader != nullptr && (document.number || has_day || !reader->has_date()))
		document.counter = reader->try_counter_name(row_scopes(), options_.series);
	if (document.counter.empty())
		document.number.reset();
	return document;
}

bool
Declaration::needs_new_number(TupleTableSlot *before, TupleTableSlot *after)
{
	CounterName old_counter;

	if (!is_traceable_)
		return false;

	const Document numbered = read(before);

	if (!numbered.number)
		return true;

	// A number can lie in another counter than its row's date says, and the row has then not moved.
	old_counter.assign(numbered.counter);
	return find_move(before, after) != nullptr && read(after).counter != old_counter.view();
}

} // namespace serialgrain
