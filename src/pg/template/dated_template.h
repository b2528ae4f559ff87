// A template on one date, with the counter that it draws from.
#pragma once

#include <optional>
#include <string_view>

#include "core/template/names.h"
#include "core/template/printer.h"

#include "pg/arguments.h"
#include "pg/template/calendar.h"

namespace serialgrain
{

// Zeroed memory is a valid one. It keeps its last selection, so a caller that stays with one
// template and date pays for a comparison and no more. The other methods need a selection, and
// those that take scopes raise 22023 if there are fewer than scopes_needed().
class DatedTemplate
{
public:
	// Raises an error unless all three are sound. An empty `counter` stands for the template.
	void select(std::string_view source, std::string_view counter, DateADT date)
	{
		if (unlikely(!try_select(source, counter, date)))
			report_unsound(source, counter, date);
	}

	bool try_select(std::string_view source, std::string_view counter, DateADT date)
	{
		return likely(selected_ && date == date_ && source == source_.view() &&
					  counter == counter_.view()) ||
			   fill(source, counter, date);
	}

	// Valid until the next call. An empty `series` is none. See core/template/names.h.
	std::string_view counter_name(Scopes scopes, std::string_view series = {})
	{
		const std::string_view stem = document_.stem.view();

		check_scopes(scopes);
		// With nothing to add, the stem is the name and need not be copied.
		if (series.empty() && scopes.count == 1 && scopes.values[0].empty() &&
			stem.size() <= max_name_bytes)
			return stem;
		if (unlikely(!name_counter(series, stem, scopes, name_)))
			report_long_name(scopes, series);
		return name_.view();
	}

	// Empty where counter_name() would raise an error.
	std::string_view try_counter_name(Scopes scopes, std::string_view series)
	{
		const bool has_name = scopes.count >= scopes_needed_ &&
							  name_counter(series, document_.stem.view(), scopes, name_);

		return has_name ? name_.view() : "";
	}

	std::string_view counter_name(std::string_view scope)
	{
		return counter_name(Scopes{&scope, 1});
	}

	// Raises 2200H for a number that is outside the template's range or too wide.
	text *print(Number number, Scopes scopes = {}) const;

	// The number that prints as this text, with the template's leading zeros or fewer.
	std::optional<Number> read(std::string_view printed, Scopes scopes) const;

	// The same for a text that was printed on another date, which it then selects.
	std::optional<Number> read_from_other_date(std::string_view printed, Scopes scopes);

	std::string_view stem() const { return document_.stem.view(); }
	bool prints_scope(std::size_t column) const;

	Number floor() const { return document_.number.floor(); }
	Number ceiling() const { return document_.number.highest; }
	bool range_has_end() const { return document_.number.has_end; }

	// These two count the tokens of the counter as well.
	bool has_date() const { return has_date_; }
	std::size_t scopes_needed() const { return scopes_needed_; }

	// The template is one number token, of any width and range.
	bool is_only_number() const { return is_only_number_; }

	// Raises 22023 if two dates under 99 years apart print alike but name different counters.
	void check_counter();

private:
	bool fill(std::string_view source, std::string_view counter, DateADT date);
	static void report_unsound(std::string_view source, std::string_view counter, DateADT date);

	void check_scopes(Scopes scopes) const
	{
		if (unlikely(scopes.count < scopes_needed_))
			report_missing_scope(scopes);
	}

	[[noreturn]] void report_missing_scope(Scopes scopes) const;
	[[noreturn]] void report_long_name(Scopes scopes, std::string_view series) const;

	bool selected_ = false;
	bool is_counter_checked_ = false;
	bool has_date_ = false;
	bool is_only_number_ = false;
	DateADT date_ = 0;
	std::size_t scopes_needed_ = 0;
	TemplateText source_;
	TemplateText counter_;
	FilledTemplate document_;
	CounterName name_;
};

inline DateADT
date_argument(FunctionCallInfo fcinfo, int position)
{
	return DatumGetDateADT(required_argument(fcinfo, position, "on_date"));
}

// Reads the arguments (template, scope, on_date, counter), and returns the scope.
inline std::string_view
select_template(FunctionCallInfo fcinfo, DatedTemplate &dated)
{
	const std::string_view source = text_argument(fcinfo, 0, "template");
	const std::string_view scope = text_argument(fcinfo, 1, "scope");
	const DateADT date = date_argument(fcinfo, 2);

	dated.select(source, text_argument(fcinfo, 3, "counter"), date);
	return scope;
}

} // namespace serialgrain
