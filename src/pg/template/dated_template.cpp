#include "core/template/periods.h"
#include "core/template/reader.h"

#include "pg/template/dated_template.h"
#include "pg/template/faults.h"

namespace serialgrain
{

static_assert(need_no_destructor<DatedTemplate, PeriodCheck, std::optional<Number>>);

namespace
{

// Null if it is unsound, and otherwise valid until the next call for that role. Rows that are not
// in the order of their dates have one template filled again and again.
const Template *
parse_recent(std::string_view source, TemplateRole role)
{
	static struct
	{
		bool is_sound;
		TemplateText source;
		Template parsed;
	} by_role[2];
	auto &recent = by_role[role == TemplateRole::document ? 0 : 1];

	if (!recent.is_sound || recent.source.view() != source)
		recent.is_sound = recent.source.assign(source) &&
						  !parse_template(recent.source.view(), role, recent.parsed);
	return recent.is_sound ? &recent.parsed : nullptr;
}

} // namespace

bool
DatedTemplate::fill(std::string_view source, std::string_view counter, DateADT date)
{
	const Template *parsed = parse_recent(source, TemplateRole::document);
	CalendarDate day;

	selected_ = is_counter_checked_ = false;
	if (!to_calendar_date(date, day) || parsed == nullptr || fill_template(*parsed, day, document_))
		return false;
	has_date_ = parsed->has_date;
	scopes_needed_ = parsed->scopes_needed;
	is_only_number_ = parsed->part_count == 1;

	if (!counter.empty())
	{
		FilledTemplate replacement;

		parsed = parse_recent(counter, TemplateRole::counter);
		if (parsed == nullptr || fill_template(*parsed, day, replacement))
			return false;
		document_.stem.assign(replacement.stem.view());
		has_date_ = has_date_ || parsed->has_date;
		scopes_needed_ = std::max(scopes_needed_, parsed->scopes_needed);
	}

	source_.assign(source);
	counter_.assign(counter);
	date_ = date;
	selected_ = true;
	return true;
}

// Takes the steps of fill() again, to say which one failed.
void
DatedTemplate::report_unsound(std::string_view source, std::string_view counter, DateADT date)
{
	const CalendarDate day = calendar_date(date);
	Template parsed;
	FilledTemplate filled;

	parse_or_report(source, TemplateRole::document, parsed);
	fill_or_report(parsed, day, filled);
	parse_or_report(counter, TemplateRole::counter, parsed);
	fill_or_report(parsed, day, filled);
}

text *
DatedTemplate::print(Number number, Scopes scopes) const
{
	const NumberFormat &format = document_.number;

	assert(selected_);
	check_scopes(scopes);
	if (unlikely(!format.can_print(number)))
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("number %lld does not fit template \"%s\"", static_cast<long long>(number),
					   terminated(source_.view())),
				format.lowest > 0
					? errhint("Its range is %lld to %lld.", static_cast<long long>(format.lowest),
							  static_cast<long long>(format.highest))
					: errhint("Give the number more digits, or remove its \"!\" to let it widen."));

	auto *result = static_cast<text *>(palloc(VARHDRSZ + printed_size_bound(document_, scopes)));
	std::size_t size = print_number(document_, number, scopes, VARDATA(result));

	SET_VARSIZE(result, VARHDRSZ + size);
	return result;
}

std::optional<Number>
DatedTemplate::read(std::string_view printed, Scopes scopes) const
{
	assert(selected_);
	check_scopes(scopes);
	return read_number(document_, printed, scopes);
}

std::optional<Number>
DatedTemplate::read_from_other_date(std::string_view printed, Scopes scopes)
{
	// Copies, as selecting a date overwrites these.
	const TemplateText source = source_;
	const TemplateText counter = counter_;
	Template parsed;

	assert(selected_);
	check_scopes(scopes);
	parse_or_report(source.view(), TemplateRole::document, parsed);
	if (!parsed.has_date)
		return std::nullopt;

	const Reading reading =
		read_number_and_date(parsed, printed, scopes, calendar_date(date_).year);

	if (reading.outcome != Reading::found ||
		!fill(source.view(), counter.view(), server_date(reading.date)))
		return std::nullopt;
	return reading.number;
}

bool
DatedTemplate::prints_scope(std::size_t column) const
{
	return std::any_of(document_.blanks, document_.blanks + document_.blank_count,
					   [=](FilledTemplate::Blank blank)
					   { return !blank.is_number && blank.column == column; });
}

void
DatedTemplate::check_counter()
{
	assert(selected_);
	if (counter_.size() == 0 || is_counter_checked_)
		return;

	static PeriodCheck periods;
	Template document;
	Template counter;

	parse_or_report(source_.view(), TemplateRole::document, document);
	parse_or_report(counter_.view(), TemplateRole::counter, counter);
	if (!periods.is_safe(document, counter))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("counter \"%s\" would make template \"%s\" print a number twice",
					   terminated(counter_.view()), terminated(source_.view())),
				errdetail("Two dates that the template prints alike draw from different counters."),
				errhint("Print the counter's date tokens in the template too, or take them out of "
						"the counter."));
	is_counter_checked_ = true;
}

void
DatedTemplate::report_missing_scope(Scopes scopes) const
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		counter_.size() == 0
			? errmsg("template \"%s\" needs a scope that is not given", terminated(source_.view()))
			: errmsg("template \"%s\" with counter \"%s\" needs a scope that is not given",
					 terminated(source_.view()), terminated(counter_.view())),
		errdetail("It uses scope column %zu, and this call has %zu.", scopes_needed_, scopes.count),
		errhint("format_number() has no scope, and serial_next_text() has one. A table that "
				"is numbered by serialgrain.add_gapless() can have several."));
}

void
DatedTemplate::report_long_name(Scopes scopes, std::string_view series) const
{
	const char *stem = terminated(document_.stem.view());
	std::size_t scope_bytes = 0;

	for (std::size_t column = 0; column < scopes.count; column++)
		scope_bytes += scopes.values[column].size();
	ereport(
		ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("counter name is too long"),
		series.empty()
			? errdetail("\"%s\" with a scope of %zu bytes makes a name of more than %zu bytes.",
						stem, scope_bytes, max_name_bytes)
			: errdetail("\"%s\" with a series of %zu bytes and a scope of %zu bytes makes a name "
						"of more than %zu bytes.",
						stem, series.size(), scope_bytes, max_name_bytes),
		series.empty() ? errhint("Shorten the scope, or name a shorter counter.")
					   : errhint("Shorten the scope, or name a shorter series or counter."));
}

} // namespace serialgrain
