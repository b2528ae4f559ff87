#include "core/template/periods.h"

#include <functional>
#include <iterator>

namespace serialgrain
{
namespace
{

// The years tried begin here, and hold no century year.
constexpr int first_year_tried = 2001;

// A number that is the same for two of the days tried exactly if all the date tokens are.
std::uint64_t
period_of(const Template &parsed, const CalendarDate &date)
{
	constexpr unsigned bits_per_field = 9;
	constexpr std::uint64_t field_mask = (1U << bits_per_field) - 1;
	std::uint64_t fields = 0;
	std::uint64_t years = 0;

	for (const Part &part : parsed)
	{
		if (part.kind != PartKind::date)
			continue;

		const int value = value_on(part.date, date);

		// Years only rise, so their sum changes whenever one of them does.
		if (part.date.is_year())
			years += value - part.date.offset;
		else
			fields |= (value & field_mask)
					  << bits_per_field * static_cast<unsigned>(part.date.field);
	}
	return years << bits_per_field * static_cast<unsigned>(DateField::iso_year) | fields;
}

} // namespace

PeriodCheck::Fields
PeriodCheck::fields_of(const Template &parsed)
{
	Fields fields;

	for (const Part &part : parsed)
		if (part.kind == PartKind::date && part.date.field == DateField::year)
			fields[date_field_count + (part.date.first_month - 1) * 31 + part.date.first_day - 1] =
				true;
		else if (part.kind == PartKind::date)
			fields[static_cast<std::size_t>(part.date.field)] = true;
	return fields;
}

// One cycle of the calendar is enough. If the template prints a year, even in two digits, dates
// that print alike are within a year of each other or 99 years apart. If it prints none, a year
// prints like every other that has the same weekdays and leap day, and a cycle has all the kinds.
bool
PeriodCheck::try_every_day(const Template &document, const Template &counter)
{
	auto *end = days_;

	for (int year = first_year_tried; year < first_year_tried + years_tried; year++)
		for (int month = 1; month <= 12; month++)
			for (int day = 1; day <= days_in_month(year, month); day++)
				*end++ = {period_of(document, {year, month, day}),
						  period_of(counter, {year, month, day})};

	std::sort(days_, end);
	return std::adjacent_find(days_, end,
							  [](const auto &one, const auto &other) {
								  return one.first == other.first && one.second != other.second;
							  }) == end;
}

bool
PeriodCheck::is_safe(const Template &document, const Template &counter)
{
	const Fields printed = fields_of(document);
	const Fields named = fields_of(counter);

	if ((named & ~printed).none())
		return true;

	const std::hash<Fields> hash;
	Answer &answer = answers_[(hash(printed) + 31 * hash(named)) % std::size(answers_)];

	if (answer.printed != printed || answer.named != named)
		answer = {printed, named, !try_every_day(document, counter)};
	return !answer.is_unsafe;
}

} // namespace serialgrain
