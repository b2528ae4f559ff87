// The calendar, and what a date token such as {MM} or {YY:apr+1} prints.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/text.h"

namespace serialgrain
{

// A day of the Gregorian calendar, from min_year to max_year.
struct CalendarDate
{
	int year;
	int month; // 1 to 12
	int day;
};

int days_in_month(int year, int month);

// Between two century years, weekdays and leap days repeat after this many years.
constexpr int calendar_cycle_years = 28;

// What a token tells about a date.
enum class DateField : std::uint8_t
{
	quarter,
	month,
	day,
	day_of_year,
	iso_week,
	iso_year,
	year, // calendar or fiscal
};

constexpr std::size_t date_field_count = static_cast<std::size_t>(DateField::year) + 1;

enum class DateStyle : std::uint8_t
{
	padded, // the last `digits` digits
	unpadded,
	month_name,
	roman,
};

struct DateToken
{
	DateField field;
	DateStyle style;
	std::uint8_t digits;
	std::int16_t highest; // it prints the values from 1 to this

	// For DateField::year: the day on which a year starts, and what is added to it.
	std::uint8_t first_month;
	std::uint8_t first_day;
	std::int16_t offset;

	bool is_year() const { return field == DateField::year || field == DateField::iso_year; }
	bool can_print(int value) const { return value >= 1 && value <= highest; }
};

int value_on(const DateToken &token, const CalendarDate &date);

// The longest is a year with an offset.
constexpr std::size_t max_date_token_bytes = 5;

Text<max_date_token_bytes> spell(const DateToken &token, int value);

// 1 to 12 for "jan" to "DEC", or 0.
int month_named(std::string_view name);

} // namespace serialgrain
