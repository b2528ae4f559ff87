#include <map>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "core/template/advice.h"
#include "core/template/names.h"
#include "core/template/parser.h"
#include "core/template/printer.h"

namespace serialgrain
{
namespace
{

constexpr CalendarDate march_31 = {2026, 3, 31};
constexpr CalendarDate april_1 = {2026, 4, 1};
constexpr CalendarDate december_30 = {2024, 12, 30};
constexpr CalendarDate first_day = {1, 1, 1};
constexpr CalendarDate last_day = {9999, 12, 31};

TemplateFault
fill_template(std::string_view source, TemplateRole role, const CalendarDate &date,
			  FilledTemplate &result)
{
	Template parsed;
	TemplateFault fault = parse_template(source, role, parsed);

	return fault ? fault : fill_template(parsed, date, result);
}

bool
name_counter(std::string_view stem, std::string_view scope, CounterName &name)
{
	return name_counter("", stem, {&scope, 1}, name);
}

FilledTemplate
filled(std::string_view source, const CalendarDate &date = march_31,
	   TemplateRole role = TemplateRole::document)
{
	FilledTemplate result;

	EXPECT_FALSE(fill_template(source, role, date, result)) << source;
	return result;
}

std::string
printed(std::string_view source, Number number, const CalendarDate &date = march_31)
{
	FilledTemplate document = filled(source, date);
	std::string text(printed_size_bound(document, {}), '?');

	text.resize(print_number(document, number, {}, text.data()));
	return text;
}

std::string
named(std::string_view source, std::string_view scope, const CalendarDate &date = march_31)
{
	CounterName name;

	EXPECT_TRUE(name_counter(filled(source, date, TemplateRole::counter).stem.view(), scope, name));
	return std::string(name.view());
}

TemplateFault
fault_of(std::string_view source, const CalendarDate &date = march_31)
{
	FilledTemplate ignored;

	return fill_template(source, TemplateRole::document, date, ignored);
}

TEST(Template, PrintsEveryTokenInAnyCase)
{
	EXPECT_EQ(printed("{YYYY} {YY} {MM} {DD} {DDD} {###}", 7), "2026 26 03 31 090 007");
	EXPECT_EQ(printed("{yyyy} {Yy} {mm} {dD} {ddd} {#}", 7), "2026 26 03 31 090 7");
	EXPECT_EQ(printed("{IYYY}-W{iw}-{#}", 1, december_30), "2025-W01-1");
	EXPECT_EQ(printed("{YYYY}{YY}-{#}", 1, first_day), "000101-1");
	EXPECT_EQ(printed("{{{#}}}{{x}}", 1), "{1}{x}");
	EXPECT_EQ(printed("发票{YYYY}第{##}号", 5), "发票2026第05号");
}

TEST(Template, WidensTheNumberAndNeverCutsIt)
{
	EXPECT_EQ(printed("A{####}Z", 9999), "A9999Z");
	EXPECT_EQ(printed("A{####}Z", 10000), "A10000Z");
	EXPECT_EQ(printed("{#}", max_number), "9223372036854775807");
	EXPECT_EQ(printed("{" + std::string(25, '#') + "}", 1), std::string(24, '0') + "1");
}

TEST(Template, FixedWidthSetsACeiling)
{
	EXPECT_EQ(filled("{####}").number.highest, max_number);
	EXPECT_EQ(filled("{####!}").number.highest, 9999);
	EXPECT_EQ(filled("{" + std::string(18, '#') + "!}").number.highest, 999'999'999'999'999'999);
	EXPECT_EQ(filled("{" + std::string(19, '#') + "!}").number.highest, max_number);
}

TEST(Template, FiscalYearTurnsOnTheFirstOfItsMonth)
{
	EXPECT_EQ(printed("{YYYY:apr}-{YY:APR+1}/{#}", 1, march_31), "2025-26/1");
	EXPECT_EQ(printed("{YYYY:apr}-{YY:APR+1}/{#}", 1, april_1), "2026-27/1");
	EXPECT_EQ(fault_of("{YYYY:apr}{#}", first_day).problem, TemplateProblem::year_out_of_range);
	EXPECT_EQ(fault_of("{YY:apr+1}{#}", last_day).problem, TemplateProblem::year_out_of_range);
}

TEST(Template, CounterNamesKeepTheirStoredFormat)
{
	EXPECT_EQ(named("INV-{YYYY}-{#####}", ""), "INV-2026-{#}");
	EXPECT_EQ(named("INV-{yyyy}-{###!}", "acme"), "INV-2026-{#}{@acme}");
	EXPECT_EQ(named("inv-{YYYY:apr}", ""), "inv-2025");
	EXPECT_EQ(named("{{{#}}}", "{a}"), "{{{#}}}{@{a}}");
}

TEST(Template, RefusesWhatIsTooLong)
{
	CounterName name;

	EXPECT_TRUE(name_counter(std::string(255, 'a'), "", name));
	EXPECT_FALSE(name_counter(std::string(256, 'a'), "", name));
	EXPECT_TRUE(name_counter("{#}", std::string(249, 'a'), name));
	EXPECT_FALSE(name_counter("{#}", std::string(250, 'a'), name));
	EXPECT_FALSE(fault_of(std::string(max_template_bytes - 3, 'a') + "{#}"));
	EXPECT_EQ(fault_of(std::string(max_template_bytes - 2, 'a') + "{#}").problem,
			  TemplateProblem::too_long);
}

TEST(Template, FindsTheFaultAndGuessesTheSpelling)
{
	using Problem = TemplateProblem;

	const std::tuple<const char *, Problem, const char *, const char *> cases[] = {
		{"A-{0000}", Problem::unknown_token, "{0000}", "{####}"},
		{"A-{NNN!}", Problem::unknown_token, "{NNN!}", "{###!}"},
		{"A-{ ## }", Problem::unknown_token, "{ ## }", "{##}"},
		{"A-{seq}", Problem::unknown_token, "{seq}", "{####}"},
		{"{YYYY-MM}{#}", Problem::unknown_token, "{YYYY-MM}", "{YYYY}-{MM}"},
		{"{%Y%m}{#}", Problem::unknown_token, "{%Y%m}", "{YYYY}{MM}"},
		{"{tenant}{#}", Problem::unknown_token, "{tenant}", ""},
		{"{#}{@acme}", Problem::unknown_token, "{@acme}", ""},
		{"{}", Problem::unknown_token, "{}", ""},
		{"A-{YYYY-{##}", Problem::unclosed_brace, "{YYYY-", "{YYYY}-"},
		{"A-{##", Problem::unclosed_brace, "{##", "{##}"},
		{"{#}{", Problem::unclosed_brace, "{", ""},
		{"INV-YYYY}-{#}", Problem::unopened_brace, "INV-YYYY}", "{YYYY}"},
		{"{#}}", Problem::unopened_brace, "}", ""},
		{"INV-%Y-", Problem::no_number, "INV-%Y-", "INV-{YYYY}-{####}"},
		{"INV-###", Problem::no_number, "INV-###", "INV-{###}"},
		{"INV-{YY}-00000", Problem::no_number, "INV-{YY}-00000", "INV-{YY}-{#####}"},
		{"INV-0001", Problem::no_number, "INV-0001", "INV-{####}"},
		{"INV-%05d", Problem::no_number, "INV-%05d", "INV-{#####}"},
		{"MM-2000-", Problem::no_number, "MM-2000-", "MM-2000-{####}"},
		{"SKYY-001", Problem::no_number, "SKYY-001", "SKYY-{###}"},
		{"{YY}-ADD-###", Problem::no_number, "{YY}-ADD-###", "{YY}-ADD-{###}"},
		{"INVYYYY###", Problem::no_number, "INVYYYY###", "INV{YYYY}{###}"},
		{"INV-YYYY-NNNN", Problem::no_number, "INV-YYYY-NNNN", "INV-{YYYY}-{####}"},
		{"A{YY}MMDD-###", Problem::no_number, "A{YY}MMDD-###", "A{YY}{MM}{DD}-{###}"},
		{"{{##}}", Problem::no_number, "{{##}}", ""},
		{"", Problem::no_number, "", "{####}"},
		{"{#}-{##}", Problem::second_number, "{##}", ""},
		{"{YYYY:april}{#}", Problem::bad_fiscal_year, "{YYYY:april}", ""},
		{"{YYYY:apr+2}{#}", Problem::bad_fiscal_year, "{YYYY:apr+2}", ""},
		{"{MM:apr}{#}", Problem::bad_fiscal_year, "{MM:apr}", ""},
		{"{IW}{YY}{#}", Problem::week_with_calendar_year, "{IW}", ""},
		{"{YYYY:jan}{IW}{#}", Problem::week_with_calendar_year, "{IW}", ""},
	};

	for (const auto &[source, problem, where, spelling] : cases)
	{
		TemplateFault fault = fault_of(source);

		EXPECT_EQ(fault.problem, problem) << source;
		EXPECT_EQ(fault.where, where) << source;
		EXPECT_EQ(guess_spelling(fault).view(), spelling) << source;
	}
}

// The properties. Their alphabet is tiny and rich in braces and digits, so that near misses abound.
class TemplateProperty : public testing::TestWithParam<unsigned>
{
protected:
	// A template, and what it means: its text with the date filled in and a newline for the number.
	struct Sample
	{
		std::string source;
		std::string meaning;
	};

	int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }

	template <typename Item>
	Item any_of(const std::vector<Item> &items)
	{
		return items[between(0, static_cast<int>(items.size()) - 1)];
	}

	CalendarDate any_date()
	{
		return {any_of<int>({11, 111, 1111, 2011}), any_of<int>({1, 11}), any_of<int>({1, 11})};
	}

	Sample any_template(const CalendarDate &date, bool with_number)
	{
		auto two_digits = [](int value) { return std::to_string(100 + value % 100).substr(1); };
		const std::vector<Sample> pieces = {
			{"{{", "{"},
			{"}}", "}"},
			{"#", "#"},
			{"@", "@"},
			{"1", "1"},
			{"0", "0"},
			{"{YY}", two_digits(date.year)},
			{"{MM}", two_digits(date.month)},
		};
		int count = between(0, 5);
		int number_at = with_number ? between(0, count) : -1;
		Sample sample;

		for (int index = 0; index <= count; index++)
		{
			Sample piece = index == number_at ? Sample{any_of<std::string>({"{#}", "{##}"}), "\n"}
											  : any_of(pieces);

			sample.source += piece.source;
			sample.meaning += piece.meaning;
		}
		return sample;
	}

	std::string any_scope()
	{
		std::string scope;

		for (int count = between(0, 3); count > 0; count--)
			scope += any_of<std::string>({"{", "}", "@", "#", "1", "{@", "{#}"});
		return scope;
	}

private:
	std::mt19937 random_{GetParam()};
};

TEST_P(TemplateProperty, ATemplateNeverPrintsATextTwiceInOneScope)
{
	for (int round = 0; round < 100; round++)
	{
		std::string source = any_template(any_date(), true).source;
		std::string scope = any_scope();
		std::map<std::string, Number> counters;
		std::map<std::string, int> times_printed;

		for (int draw = 0; draw < 500; draw++)
		{
			CalendarDate date = any_date();
			std::string text = printed(source, ++counters[named(source, scope, date)], date);

			ASSERT_EQ(++times_printed[text], 1) << source << " printed " << text;
		}
	}
}

TEST_P(TemplateProperty, CountersAreSharedExactlyWhenMeaningAndScopeAgree)
{
	using Series = std::pair<std::string, std::string>;

	std::map<std::string, Series> series_of_name;
	std::map<Series, std::string> name_of_series;

	for (int round = 0; round < 40'000; round++)
	{
		CalendarDate date = any_date();
		Sample sample = any_template(date, between(0, 1) == 1);
		Series series = {sample.meaning, any_scope()};
		std::string name = named(sample.source, series.second, date);

		ASSERT_EQ(series_of_name.emplace(name, series).first->second, series) << name;
		ASSERT_EQ(name_of_series.emplace(series, name).first->second, name);
	}
}

INSTANTIATE_TEST_SUITE_P(Seeds, TemplateProperty, testing::Range(1U, 6U));

} // namespace
} // namespace serialgrain
