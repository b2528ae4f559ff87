#include "core/template/date.h"

#include <charconv>
#include <iterator>
#include <utility>

#include "core/checks.h"

namespace serialgrain
{
namespace
{

constexpr std::string_view month_names[] = {"JAN", "FEB", "MAR", "APR", "MAY", "JUN",
											"JUL", "AUG", "SEP", "OCT", "NOV", "DEC"};
constexpr std::string_view roman_months[] = {"I",   "II",   "III", "IV", "V",  "VI",
											 "VII", "VIII", "IX",  "X",  "XI", "XII"};

bool
is_leap(int year)
{
	return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

int
days_before_month(int year, int month)
{
	constexpr int in_common_year[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};

	return in_common_year[month - 1] + (month > 2 && is_leap(year) ? 1 : 0);
}

int
days_in_year(int year)
{
	return days_before_month(year, 13);
}

int
day_of_year(const CalendarDate &date)
{
	return days_before_month(date.year, date.month) + date.day;
}

struct IsoWeek
{
	int year;
	int week;
};

// A week runs from Monday to Sunday, and belongs to the year that has its Thursday.
IsoWeek
iso_week(const CalendarDate &date)
{
	const int past = date.year - 1;
	const int day = day_of_year(date);
	// The first day of the year 1 was a Monday.
	const int since_monday = (past * 365 + past / 4 - past / 100 + past / 400 + day - 1) % 7;
	int year = date.year;
	int thursday = day - since_monday + 3;

	if (thursday < 1)
		thursday += days_in_year(--year);
	else if (thursday > days_in_year(year))
		thursday -= days_in_year(year++);
	return {year, (thursday + 6) / 7};
}

} // namespace

int
days_in_month(int year, int month)
{
	return days_before_month(year, month + 1) - days_before_month(year, month);
}

int
value_on(const DateToken &token, const CalendarDate &date)
{
	switch (token.field)
	{
		case DateField::quarter:
			return (date.month + 2) / 3;
		case DateField::month:
			return date.month;
		case DateField::day:
			return date.day;
		case DateField::day_of_year:
			return day_of_year(date);
		case DateField::iso_week:
			return iso_week(date).week;
		case DateField::iso_year:
			return iso_week(date).year;
		case DateField::year:
			break;
	}

	const bool before_start =
		std::pair(date.month, date.day) < std::pair<int, int>(token.first_month, token.first_day);

	return date.year - (before_start ? 1 : 0) + token.offset;
}

Text<max_date_token_bytes>
spell(const DateToken &token, int value)
{
	Text<max_date_token_bytes> text;
	char digits[max_date_token_bytes];
	std::size_t count = token.digits;

	assert(token.can_print(value) || (token.digits == 2 && value == 0));
	switch (token.style)
	{
		case DateStyle::month_name:
			text.assign(month_names[value - 1]);
			return text;
		case DateStyle::roman:
			text.assign(roman_months[value - 1]);
			return text;
		case DateStyle::unpadded:
			count = std::to_chars(std::begin(digits), std::end(digits), value).ptr - digits;
			break;
		case DateStyle::padded:
			for (std::size_t index = count; index-- > 0; value /= 10)
				digits[index] = static_cast<char>('0' + value % 10);
			break;
	}
	text.assign({digits, count});
	return text;
}

int
month_named(std::string_view name)
{
	for (std::size_t index = 0; index < std::size(month_names); index++)
		if (equal_ignoring_case(name, month_names[index]))
			return static_cast<int>(index) + 1;
	return 0;
}

} // namespace serialgrain
