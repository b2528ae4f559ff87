// What holds for every template, tried on seeded random ones. Their alphabet is tiny and rich in
// braces and digits, so that near misses abound. The models here take their calendar from the C
// library, and share no code with the extension.
#include <ctime>
#include <map>
#include <set>
#include <tuple>

#include <gtest/gtest.h>

#include "core/template/periods.h"
#include "core/template/reader.h"

#include "../support/random.h"
#include "template_support.h"

namespace serialgrain
{
namespace
{

using Strings = std::vector<std::string>;

// A day that is out of range runs on into the next months.
std::tm
day_of(int year, int month, int day)
{
	std::tm parts = {};

	parts.tm_year = year - 1900;
	parts.tm_mon = month - 1;
	parts.tm_mday = day;
	timegm(&parts);
	return parts;
}

CalendarDate
date_of(const std::tm &day)
{
	return {day.tm_year + 1900, day.tm_mon + 1, day.tm_mday};
}

std::vector<CalendarDate>
every_day(int first_year, int last_year)
{
	std::vector<CalendarDate> days;

	for (CalendarDate day = {first_year, 1, 1}; day.year <= last_year;
		 day = date_of(day_of(day.year, day.month, day.day + 1)))
		days.push_back(day);
	return days;
}

std::string
padded(Number value, std::size_t width)
{
	const std::string digits = std::to_string(value);

	return std::string(width - std::min(width, digits.size()), '0') + digits;
}

int
field_of(const std::tm &day, const char *format)
{
	char text[16];

	return std::stoi(std::string(text, std::strftime(text, sizeof text, format, &day)));
}

// A template of 0.1.0, with what that version printed for it and how it named its counter.
struct Released
{
	std::string source;
	std::string text;
	std::string name;

	void add(const std::string &written, const std::string &printed, const std::string &named)
	{
		source += written;
		text += printed;
		name += named;
	}
};

class TemplateProperty : public testing::TestWithParam<unsigned>
{
protected:
	std::string any_of(const Strings &items) { return items[random.below(items.size())]; }

	std::string some_of(const Strings &items, int most)
	{
		std::string text;

		for (int count = random.below(most + 1); count > 0; count--)
			text += any_of(items);
		return text;
	}

	// Dates whose parts look like each other, and lie around the turns of the years.
	CalendarDate any_date()
	{
		return {random.among({11, 111, 1111, 1112, 2011, 2012, 2111}),
				random.among({1, 2, 3, 4, 11, 12}), random.among({1, 2, 6, 11, 12, 21, 28})};
	}

	std::string any_scope()
	{
		return some_of({"{", "}", "@", "+", "1", "-", "{@", "}{+", "{#}"}, 3);
	}

	// Draws until the parser accepts one, so a rule that it lacks shows in the properties.
	const Template &any_template(const Strings &tokens, const Strings &numbers)
	{
		Strings pieces = {"1", "0", "-", "I", "{{", "}}"};

		pieces.insert(pieces.end(), tokens.begin(), tokens.end());
		do
		{
			source_ = some_of(pieces, 3);
			source_ += any_of(numbers);
			source_ += some_of(pieces, 3);
		} while (parse_template(source_, TemplateRole::document, parsed_));
		return parsed_;
	}

	static Strings with_scopes(Strings tokens)
	{
		tokens.insert(tokens.end(), {"{scope}", "{scope}", "{scope:2}", "-", "-"});
		return tokens;
	}

	const Strings dates = {"{YYYY}",   "{YY}",     "{MM}",      "{DD}",       "{DDD}",
						   "{IYYY}",   "{IW}",     "{Q}",       "{M}",        "{D}",
						   "{MON}",    "{RM}",     "{YY:apr6}", "{YYYY:feb}", "{YY:dec12+1}",
						   "{YYYY+1}", "{YY+543}", "{YYYY-10}", "{YYYY+9000}"};
	const Strings numbers = {"{#}", "{##}", "{###!}", "{#:9..}", "{##!:10..99}"};
	Random random{GetParam()};

private:
	std::string source_;
	Template parsed_;
};

TEST_P(TemplateProperty, ATemplateNeverPrintsATextTwiceInOneScope)
{
	const Strings tight = {"{M}", "{D}", "{M}1", "1{D}", "{YYYY+1}", "{RM}"};

	for (int round = 0; round < 300; round++)
	{
		const Template &parsed = any_template(round % 2 == 0 ? with_scopes(dates) : tight, numbers);
		const Strings scopes = {any_scope(), any_scope()};
		// A text may only ever come from one number of one counter.
		std::map<std::string, std::pair<std::string, Number>> origins;

		for (int draw = 0; draw < 600; draw++)
		{
			const Number number = random.among({1, 2, 10, 11, 12, 21, 101, 111, 112, 121, 1111});
			FilledTemplate filled;

			ASSERT_FALSE(fill_template(parsed, any_date(), filled));
			if (!parsed.number.can_print(number))
				continue;

			const std::pair origin = {*name_of(filled, scopes), number};
			const std::string text = text_of(filled, number, scopes);

			ASSERT_EQ(origins.emplace(text, origin).first->second, origin)
				<< parsed.source << " printed " << text;
		}
	}
}

TEST_P(TemplateProperty, ReadingInvertsPrinting)
{
	for (int round = 0; round < 6000; round++)
	{
		const Template &parsed = any_template(with_scopes(dates), numbers);
		const Strings scopes = {any_scope(), any_scope()};
		const CalendarDate date =
			random.one_in(2) ? any_date()
							 : date_of(day_of(11 + random.below(9988), 12, 20 + random.below(90)));
		const Number number = random.among<Number>({0, 1, 11, 99, 100, 1111, max_number});
		FilledTemplate filled;

		if (fill_template(parsed, date, filled) || !parsed.number.can_print(number))
			continue;

		const std::string text = text_of(filled, number, scopes);
		const Reading reading = parse_number(parsed, text);

		SCOPED_TRACE(std::string(parsed.source) + " printed " + text);
		ASSERT_EQ(read_number(filled, text, ScopeList(scopes)), number);
		ASSERT_TRUE(reads_back_with_date(parsed, text, scopes, number, date.year));
		if (reading.outcome == Reading::ambiguous)
			ASSERT_NE(parsed.source.find("{scope"), parsed.source.rfind("{scope"));
		else
		{
			ASSERT_EQ(reading.outcome, Reading::found);
			ASSERT_EQ(reading.number, number);
		}
	}
}

// Prints a template on every day of 400 years, after which the calendar repeats. Then it changes
// the texts a little, keeping any four-digit year within those years.
TEST_P(TemplateProperty, ATextIsReadExactlyIfSomeDatePrintsIt)
{
	static const std::vector<CalendarDate> days = every_day(1998, 2401);
	const Strings tokens = {"{YY}", "{MM}",  "{DD}", "{DDD}",     "{IW}",         "{Q}",     "{M}",
							"{D}",  "{MON}", "{RM}", "{YY:apr6}", "{YY:dec12+1}", "{YY+543}"};

	for (int round = 0; round < 4; round++)
	{
		const std::string start = any_of({"{#!}", "{#!}", "{YYYY}{#!}", "{IYYY}{#!}"});
		std::string source;
		Template parsed;

		do
			source = start + any_of(tokens) + some_of(tokens, 3);
		while (parse_template(source, TemplateRole::document, parsed));

		const std::size_t fixed = start == "{#!}" ? 1 : 5;
		std::set<std::string> printable;
		FilledTemplate filled;

		for (const CalendarDate &day : days)
		{
			ASSERT_FALSE(fill_template(parsed, day, filled));
			printable.insert(text_of(filled, 7));
		}
		for (int attempt = 0; attempt < 1000; attempt++)
		{
			ASSERT_FALSE(
				fill_template(parsed, days[800 + random.below(days.size() - 1600)], filled));

			std::string text = text_of(filled, 7);
			const std::size_t at = fixed + random.below(text.size() - fixed);

			text.replace(at, random.one_in(8) ? 0 : 1,
						 any_of({"0", "1", "2", "3", "5", "9", "I", ""}));
			ASSERT_EQ(parse_number(parsed, text).outcome == Reading::found, printable.count(text))
				<< source << " on " << text;
		}
	}
}

// Every scope of a short text is one of its substrings, so all of them can be tried.
TEST_P(TemplateProperty, ATextIsReadExactlyIfSomeScopesPrintIt)
{
	for (int round = 0; round < 600; round++)
	{
		const Template &parsed = any_template(with_scopes({"{scope:2}", "-"}), {"{#}", "{#!}"});
		FilledTemplate filled;

		ASSERT_FALSE(fill_template(parsed, any_date(), filled));

		const Strings letters = {"-", "1", "2", "-1"};
		std::string text = text_of(filled, 1, {some_of(letters, 2), some_of(letters, 2)});
		std::set<std::string> substrings = {""};
		std::set<Number> readings;

		text.replace(random.below(text.size()), random.below(2), some_of(letters, 1));
		if (text.size() > 9)
			continue;
		for (std::size_t at = 0; at < text.size(); at++)
			for (std::size_t size = 1; at + size <= text.size(); size++)
				substrings.insert(text.substr(at, size));
		for (const std::string &digits : substrings)
		{
			if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos ||
				!parsed.number.can_print(std::stoll(digits)))
				continue;
			for (const std::string &first : substrings)
				for (const std::string &second : substrings)
					if (text_of(filled, std::stoll(digits), {first, second}) == text)
						readings.insert(std::stoll(digits));
		}

		const Reading reading = parse_number(parsed, text);

		SCOPED_TRACE(std::string(parsed.source) + " on " + text);
		ASSERT_EQ(reading.outcome, readings.empty()       ? Reading::never_printed
								   : readings.size() == 1 ? Reading::found
														  : Reading::ambiguous);
		ASSERT_TRUE(readings.size() != 1 || reading.number == *readings.begin());
	}
}

TEST_P(TemplateProperty, AReleasedTemplateKeepsItsTextAndItsName)
{
	const Strings months = {"jan", "FEB", "Mar", "apr", "may", "jun",
							"jul", "aug", "sep", "oct", "nov", "DEC"};

	for (int round = 0; round < 10'000; round++)
	{
		const std::tm day = day_of(2 + random.below(9996), 1, random.below(random.among({9, 366})));
		const int year = date_of(day).year;
		const bool weekly = random.one_in(3); // and then without a calendar year
		const Number number = random.among<Number>({0, 1, 42, 99'999, max_number});
		const std::size_t width = random.among({1, 2, 5, 19, 22});
		const int count = 1 + random.below(7);
		const int number_at = random.below(count);
		const std::string scope = any_scope();
		Released model;

		for (int index = 0; index < count; index++)
		{
			const int month = weekly ? 1 + random.below(11) : random.below(12);
			const int fiscal = year - (day.tm_mon < month ? 1 : 0);
			const std::string brace = any_of({"{", "}"});
			const std::string text =
				any_of({"#", "@", "1", "0", "-", "=", "+", ":", "M", "scope", "发"});
			const std::pair<std::string, std::string> pieces[] = {
				{text, text},
				{weekly ? "{iw}" : "{yyyy}",
				 weekly ? padded(field_of(day, "%V"), 2) : padded(year, 4)},
				{weekly ? "{IW}" : "{YY}", padded(weekly ? field_of(day, "%V") : year % 100, 2)},
				{"{IYYY}", padded(field_of(day, "%G"), 4)},
				{"{Mm}", padded(day.tm_mon + 1, 2)},
				{"{DD}", padded(day.tm_mday, 2)},
				{"{ddd}", padded(day.tm_yday + 1, 3)},
				{"{YYYY:" + months[month] + "}", padded(fiscal, 4)},
				{"{yy:" + months[month] + "+1}", padded((fiscal + 1) % 100, 2)},
			};
			const auto &[written, printed] =
				pieces[random.one_in(4) ? 0 : random.below(std::size(pieces))];

			if (index == number_at)
				model.add("{" + std::string(width, '#') + (width >= 19 ? any_of({"}", "!}"}) : "}"),
						  padded(number, width), "{#}");
			else if (random.one_in(5))
				model.add(brace + brace, brace, brace + brace);
			else
				model.add(written, printed, printed);
		}
		if (!scope.empty())
			model.name += "{@" + scope + "}";

		Template parsed;
		FilledTemplate filled;

		SCOPED_TRACE(model.source);
		ASSERT_FALSE(parse_template(model.source, TemplateRole::document, parsed));
		ASSERT_FALSE(fill_template(parsed, date_of(day), filled));
		ASSERT_EQ(text_of(filled, number), model.text);
		ASSERT_EQ(name_of(filled, {scope}), model.name);
	}
}

TEST_P(TemplateProperty, NoTwoSeriesOrScopesShareAName)
{
	// Series, template and scopes. Each of these templates is its own stem.
	using Declaration = std::tuple<std::string, std::string, Strings>;

	std::map<std::string, Declaration> declarations;

	for (int round = 0; round < 40'000; round++)
	{
		const Strings letters = {"{", "}", "}", "a", "@", "+", "=", "}{@", "}{+", "{#}"};
		const Strings pieces = {"{{", "}}", "}}", "a", "@", "+", "=", "{#}", "{scope}"};
		const std::string series = some_of(letters, 2);
		const std::string source = any_of(pieces) + some_of(pieces, 1);
		Strings scopes(random.among({1, 1, 1, 2, 2, 3}));
		Template parsed;
		FilledTemplate filled;

		for (std::string &scope : scopes)
			scope = random.one_in(2) ? "" : some_of(letters, 3);
		if (parse_template(source, TemplateRole::counter, parsed))
			continue;
		ASSERT_FALSE(fill_template(parsed, any_date(), filled));

		const std::string name = *name_of(filled, scopes, series);
		const Declaration declaration = {series, source, scopes};
		std::string_view scope;

		SCOPED_TRACE(name);
		ASSERT_EQ(declarations.emplace(name, declaration).first->second, declaration);
		ASSERT_EQ(scope_of(name, scope), !scopes[0].empty());
		ASSERT_EQ(scope, scopes[0]);
		ASSERT_FALSE(is_unfilled_template(name));
		ASSERT_TRUE(splits_into(name, series, filled, scopes));
	}
}

// Compares with the definition, over 98 years that include a century without a leap day.
TEST_P(TemplateProperty, ACounterIsSafeExactlyIfDatesThatPrintAlikeShareIt)
{
	static const std::vector<CalendarDate> days = every_day(2050, 2147);
	static PeriodCheck check;

	for (int round = 0; round < 25; round++)
	{
		const Template &document = any_template(dates, {"{#!}"});
		const std::string counter_source = any_of(dates);
		Template counter;
		std::map<std::string, std::string> stems;
		bool safe = true;

		ASSERT_FALSE(parse_template(counter_source, TemplateRole::counter, counter));
		for (auto day = days.begin(); safe && day != days.end(); ++day)
		{
			FilledTemplate printed;
			FilledTemplate named;

			ASSERT_FALSE(fill_template(document, *day, printed));
			ASSERT_FALSE(fill_template(counter, *day, named));
			safe = stems.emplace(printed.text.view(), named.stem.view()).first->second ==
				   named.stem.view();
		}
		ASSERT_EQ(check.is_safe(document, counter), safe)
			<< document.source << " with " << counter_source;
	}
}

INSTANTIATE_TEST_SUITE_P(Seeds, TemplateProperty, testing::Range(1U, 4U));

} // namespace
} // namespace serialgrain
