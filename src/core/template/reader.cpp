#include "core/template/reader.h"

#include <array>

#include "core/template/parser.h"

namespace serialgrain
{
namespace
{

// Matching a text against scopes that repeat is NP-complete, so the search has a budget. It lasts
// for some hundredths of a second, and an ordinary text takes less than a thousand steps.
constexpr long max_search_steps = 2'000'000;

// Whether `text` is how the token prints a value. Of a {YY}, that is only the last two digits.
bool
read_date_token(const DateToken &token, std::string_view text, int &value)
{
	if (token.style == DateStyle::month_name || token.style == DateStyle::roman)
	{
		for (value = 1; token.can_print(value); value++)
			if (spell(token, value).view() == text)
				return true;
		return false;
	}

	Number digits = 0;

	if (!read_digits(text, digits))
		return false;
	value = static_cast<int>(digits);
	return (token.can_print(value) || (token.is_year() && token.digits == 2 && value == 0)) &&
		   spell(token, value).view() == text;
}

// Tries every way of cutting a text into a template's parts.
class Search
{
public:
	Search(const Template &parsed, std::string_view text) : parsed_(parsed), text_(text) {}

	// Makes it the search of read_number_and_date().
	void narrow(Scopes scopes, int year, std::size_t fewest_digits)
	{
		fewest_digits_ = fewest_digits;
		for (std::size_t column = 0; column < scopes.count; column++)
			scopes_[column] = scopes.values[column];
		near_year_ = year;
	}

	Reading run()
	{
		std::size_t longest = max_template_bytes + max_number_digits;

		// A scope is part of its counter's name, so none is longer than that.
		for (const Part &part : parsed_)
			if (part.kind == PartKind::scope)
			{
				times_printed_[part.column]++;
				longest += max_name_bytes;
			}
		if (text_.size() <= longest)
			match_afresh(parsed_.begin(), 0);
		return steps_ > max_search_steps ? Reading{Reading::ambiguous, 0, {}} : reading_;
	}

private:
	// For each scope, the position from which all its ends have been tried. What follows a scope
	// does not depend on where that began, so no end is tried twice. This keeps a row of scopes
	// linear. It holds only while the same values have been read, so each new value starts anew.
	using Tried = std::array<std::size_t, max_scope_columns>;

	bool is_over() const
	{
		return steps_ > max_search_steps || reading_.outcome == Reading::ambiguous;
	}

	void match_afresh(const Part *part, std::size_t at)
	{
		Tried tried;

		tried.fill(text_.size() + 1);
		match(part, at, tried);
	}

	// Matches the parts from `part` on with the text from `at` on.
	void match(const Part *part, std::size_t at, Tried &tried)
	{
		steps_++;
		if (is_over())
			return;
		if (part == parsed_.end())
		{
			if (at == text_.size())
				accept();
			return;
		}
		switch (part->kind)
		{
			case PartKind::text:
			case PartKind::brace:
				return match_text(parsed_.literal(*part), part, at, tried);
			case PartKind::date:
				return match_date(part, at, tried);
			case PartKind::scope:
				return match_scope(part, at, tried);
			case PartKind::number:
				return match_number(part, at);
		}
	}

	void match_text(std::string_view expected, const Part *part, std::size_t at, Tried &tried)
	{
		if (starts_with(text_.substr(at), expected))
			match(part + 1, at + expected.size(), tried);
	}

	void match_date(const Part *part, std::size_t at, Tried &tried)
	{
		const DateToken &token = part->date;
		Value &field = fields_[static_cast<std::size_t>(token.field)];

		if (field.token != nullptr)
			return match_text(spell(token, field.value).view(), part, at, tried);

		// Years are kept one by one, as they can differ in their first day and their offset.
		Value &read = token.is_year() ? years_[year_count_++] : field;

		read.token = &token;
		for (std::size_t size = 1; size <= max_date_token_bytes && at + size <= text_.size();
			 size++, steps_++)
			if (read_date_token(token, text_.substr(at, size), read.value))
				match_afresh(part + 1, at + size);
		read.token = nullptr;
		if (token.is_year())
			year_count_--;
	}

	void match_scope(const Part *part, std::size_t at, Tried &tried)
	{
		std::optional<std::string_view> &scope = scopes_[part->column];

		if (scope)
			match_text(*scope, part, at, tried);
		else if (times_printed_[part->column] == 1)
		{
			const std::size_t tried_from = tried[part->column];

			tried[part->column] = std::min(at, tried_from);
			for (std::size_t end = at; end < tried_from && !is_over(); end++)
				match(part + 1, end, tried);
		}
		else
		{
			for (std::size_t end = at; end <= text_.size() && !is_over(); end++)
			{
				scope = text_.substr(at, end - at);
				match_afresh(part + 1, end);
			}
			scope.reset();
		}
	}

	void match_number(const Part *part, std::size_t at)
	{
		const NumberFormat &format = parsed_.number;

		for (std::size_t size = fewest_digits_; at + size <= text_.size(); size++)
		{
			steps_ += static_cast<long>(size);
			if (!read_digits(text_.substr(at, size), number_))
				break;
			if (format.can_print(number_))
				match_afresh(part + 1, at + size);
			// A number that has outgrown its width has no leading zero.
			if (size >= format.width && text_[at] == '0')
				break;
		}
	}

	void accept()
	{
		if (reading_.outcome == Reading::found && reading_.number == number_)
			return;
		if (some_date_fits())
			reading_ = {reading_.outcome == Reading::found ? Reading::ambiguous : Reading::found,
						number_, date_};
	}

	bool some_date_fits()
	{
		// With no year to go by, one cycle has every kind of year. With two digits of one, five
		// centuries have. The last years of the calendar are above every negative offset.
		int first = max_year - calendar_cycle_years + 1;
		int step = 2;

		for (std::size_t index = 0; index < year_count_; index++)
		{
			const DateToken &token = *years_[index].token;
			const int year = years_[index].value - token.offset;

			if (token.digits != 2)
				return year_fits(year) || year_fits(year + 1) || year_fits(year - 1);
			first = max_year + 1 - 500 + (year % 100 + 100) % 100;
			step = 100;
		}
		if (near_year_)
			return near_year_fits();

		// A fiscal year runs on into the next calendar year.
		for (int year = first; year <= max_year; year += step)
			if (year_fits(year) || year_fits(year + 1))
				return true;
		return false;
	}

	bool near_year_fits()
	{
		for (int distance = 0; distance <= 50; distance++)
			if (year_fits(*near_year_ - distance) || year_fits(*near_year_ + distance))
				return true;
		return false;
	}

	bool year_fits(int year)
	{
		const Value &month_read = fields_[static_cast<std::size_t>(DateField::month)];

		if (year < min_year || year > max_year)
			return false;
		for (int month = 1; month <= 12; month++)
			if (month_read.token == nullptr || month_read.value == month)
				for (int day = days_in_month(year, month); day >= 1; day--)
					if (date_fits(date_ = {year, month, day}))
						return true;
		return false;
	}

	bool date_fits(const CalendarDate &date)
	{
		const auto fits = [&](const Value &read)
		{
			if (read.token == nullptr)
				return true;

			const int value = value_on(*read.token, date);

			steps_++;
			return read.token->can_print(value) &&
				   (read.token->digits == 2 ? value % 100 : value) == read.value;
		};

		return std::all_of(std::begin(fields_), std::end(fields_), fits) &&
			   std::all_of(years_, years_ + year_count_, fits);
	}

	struct Value
	{
		const DateToken *token; // null until one has been read
		int value;
	};

	const Template &parsed_;
	const std::string_view text_;
	int times_printed_[max_scope_columns] = {};
	long steps_ = 0;
	Reading reading_ = {Reading::never_printed, 0, {}};
	std::optional<int> near_year_;
	std::size_t fewest_digits_ = parsed_.number.width;

	// What the parts matched so far have read.
	Value fields_[date_field_count] = {};
	Value years_[max_template_bytes / std::string_view("{YY}").size()];
	std::size_t year_count_ = 0;
	std::optional<std::string_view> scopes_[max_scope_columns];
	Number number_ = 0;
	CalendarDate date_ = {}; // that was tried last
};

} // namespace

std::optional<Number>
read_number(const FilledTemplate &filled, std::string_view text, Scopes scopes)
{
	const std::string_view fixed = filled.text.view();
	const std::size_t others =
		printed_size_bound(filled, scopes) - std::max(filled.number.width, max_number_digits);
	std::size_t done = 0;
	Number number = 0;

	const auto skip = [&text](std::string_view expected)
	{
		const bool matches = starts_with(text, expected);

		text.remove_prefix(matches ? expected.size() : 0);
		return matches;
	};

	if (text.size() <= others)
		return std::nullopt;

	const std::size_t digit_count = text.size() - others;

	for (std::size_t index = 0; index < filled.blank_count; index++)
	{
		const FilledTemplate::Blank blank = filled.blanks[index];

		if (!skip(fixed.substr(done, blank.at - done)))
			return std::nullopt;
		done = blank.at;

		const std::string_view value =
			blank.is_number ? text.substr(0, digit_count) : scopes.values[blank.column];

		if (blank.is_number &&
			(!read_digits(value, number) || (digit_count > filled.number.width && value[0] == '0')))
			return std::nullopt;
		if (!skip(value))
			return std::nullopt;
	}
	if (text != fixed.substr(done) || !filled.number.can_print(number))
		return std::nullopt;
	return number;
}

Reading
parse_number(const Template &parsed, std::string_view text)
{
	return Search(parsed, text).run();
}

Reading
read_number_and_date(const Template &parsed, std::string_view text, Scopes scopes, int year)
{
	const auto read = [&](std::size_t fewest_digits)
	{
		Search search(parsed, text);

		search.narrow(scopes, year, fewest_digits);
		return search.run();
	};

	// The full padding comes first: {###!}{M} prints "1011" for 101 in January, and never for 10.
	const Reading as_printed = read(parsed.number.width);

	return as_printed.outcome == Reading::never_printed && parsed.number.width > 1 ? read(1)
																				   : as_printed;
}

} // namespace serialgrain
