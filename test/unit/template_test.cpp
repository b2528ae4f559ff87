// Templates by example. template_property_test.cpp has what holds for all of them.
#include <tuple>

#include <gtest/gtest.h>

#include "core/template/periods.h"
#include "core/template/reader.h"

#include "template_support.h"

namespace serialgrain
{
namespace
{

using Problem = TemplateProblem;
using Strings = std::vector<std::string>;

constexpr CalendarDate march_31 = {2026, 3, 31};
constexpr CalendarDate april_1 = {2026, 4, 1};
constexpr CalendarDate first_day = {1, 1, 1};
constexpr CalendarDate last_day = {9999, 12, 31};

Template
parsed(std::string_view source)
{
	Template result;

	EXPECT_FALSE(parse_template(source, TemplateRole::counter, result)) << source;
	return result;
}

FilledTemplate
filled(std::string_view source, const CalendarDate &date = march_31)
{
	FilledTemplate result;

	EXPECT_FALSE(fill_template(parsed(source), date, result)) << source;
	return result;
}

std::string
printed(std::string_view source, Number number, const CalendarDate &date = march_31)
{
	return text_of(filled(source, date), number);
}

TemplateFault
fault_of(std::string_view source, const CalendarDate &date = march_31)
{
	Template parts;
	FilledTemplate ignored;
	const TemplateFault fault = parse_template(source, TemplateRole::document, parts);

	return fault ? fault : fill_template(parts, date, ignored);
}

std::string
reading_of(std::string_view source, std::string_view text)
{
	const Reading reading = parse_number(parsed(source), text);

	if (reading.outcome == Reading::found)
		return std::to_string(reading.number);
	return reading.outcome == Reading::ambiguous ? "ambiguous" : "none";
}

std::string
repeated(const std::string &piece, int count)
{
	std::string text;

	while (count-- > 0)
		text += piece;
	return text;
}

TEST(Template, PrintsEveryTokenInAnyCase)
{
	EXPECT_EQ(printed("{YYYY} {YY} {MM} {DD} {DDD} {###}", 7), "2026 26 03 31 090 007");
	EXPECT_EQ(printed("{yyyy} {Yy} {mm} {dD} {ddd} {#}", 7), "2026 26 03 31 090 7");
	EXPECT_EQ(printed("{IYYY}-W{iw}-{#}", 1, {2024, 12, 30}), "2025-W01-1");
	EXPECT_EQ(printed("{q} {mon} {rm} {m} {d} {#}", 1, april_1), "2 APR IV 4 1 1");
	EXPECT_EQ(printed("{YYYY+543} {YY+543} {yyyy-1911} {#}", 1), "2569 69 115 1");
	EXPECT_EQ(printed("{YYYY}{YY}-{#}", 1, first_day), "000101-1");
	EXPECT_EQ(printed("{YYYY+9999}-{#}", 1, last_day), "19998-1");
	EXPECT_EQ(printed("{{{#}}}{{x}}", 1), "{1}{x}");
	EXPECT_EQ(printed("发票{YYYY}第{##}号", 5), "发票2026第05号");
	EXPECT_EQ(text_of(filled("{SCOPE:2}/{#}/{scope}/{scope:1}"), 5, {"{YY}", "b"}),
			  "b/5/{YY}/{YY}");
}

TEST(Template, HasRoomForTheMostScopesThatFit)
{
	EXPECT_EQ(text_of(filled(repeated("{scope}-", 63) + "{#}"), 1, {std::string(250, 'x')}),
			  repeated(std::string(250, 'x') + "-", 63) + "1");
}

TEST(Template, WidensTheNumberAndNeverCutsIt)
{
	EXPECT_EQ(printed("A{####}Z", 9999), "A9999Z");
	EXPECT_EQ(printed("A{####}Z", 10000), "A10000Z");
	EXPECT_EQ(printed("{#}", max_number), "9223372036854775807");
	EXPECT_EQ(printed("{" + std::string(25, '#') + "}", 1), std::string(24, '0') + "1");
}

TEST(Template, FixedWidthsAndRangesSetTheBounds)
{
	const std::tuple<std::string, Number, Number> cases[] = {
		{"{####}", 1, max_number},
		{"{####!}", 1, 9999},
		{"{" + std::string(18, '#') + "!}", 1, 999'999'999'999'999'999},
		{"{" + std::string(19, '#') + "!}", 1, max_number},
		{"{####:1000..}", 1000, max_number},
		{"{####!:1000..}", 1000, 9999},
		{"{#:0501..503}", 501, 503},
		{"{#:..7}", 1, 7},
		{"{#:9223372036854775807..}", max_number, max_number},
	};

	for (const auto &[source, floor, ceiling] : cases)
	{
		EXPECT_EQ(parsed(source).number.floor(), floor) << source;
		EXPECT_EQ(parsed(source).number.highest, ceiling) << source;
	}
}

TEST(Template, FiscalYearTurnsOnItsFirstDay)
{
	EXPECT_EQ(printed("{YYYY:apr}-{YY:APR+1}/{#}", 1, march_31), "2025-26/1");
	EXPECT_EQ(printed("{YYYY:apr}-{YY:APR+1}/{#}", 1, april_1), "2026-27/1");
	EXPECT_EQ(printed("{YYYY:apr6}-{YY:apr6+1}/{#}", 1, {2026, 4, 5}), "2025-26/1");
	EXPECT_EQ(printed("{YYYY:apr6}-{YY:apr6+1}/{#}", 1, {2026, 4, 6}), "2026-27/1");
	EXPECT_EQ(printed("{YYYY:apr6}/{#}", 1, {2026, 5, 1}), "2026/1");
	EXPECT_EQ(fault_of("{YYYY:apr}{#}", first_day).problem, Problem::year_out_of_range);
	EXPECT_EQ(fault_of("{YY:apr+1}{#}", last_day).problem, Problem::year_out_of_range);
	EXPECT_EQ(fault_of("{YY-2026}{#}").problem, Problem::year_out_of_range);
	EXPECT_EQ(printed("{YY-2025}{#}", 1), "011");
}

TEST(Template, FindsTheFault)
{
	const std::tuple<const char *, Problem, const char *> cases[] = {
		{"{tenant}{#}", Problem::unknown_token, "{tenant}"},
		{"{#}{@acme}", Problem::unknown_token, "{@acme}"},
		{"{=a}{#}", Problem::unknown_token, "{=a}"},
		{"{#}{+a}", Problem::unknown_token, "{+a}"},
		{"{}", Problem::unknown_token, "{}"},
		{"{#:1..9!}", Problem::bad_range, "{#:1..9!}"},
		{"{MM+1}{#}", Problem::unknown_token, "{MM+1}"},
		{"{YY+}{#}", Problem::unknown_token, "{YY+}"},
		{"{YY+-1}{#}", Problem::unknown_token, "{YY+-1}"},
		{"{YY+10000}{#}", Problem::unknown_token, "{YY+10000}"},
		{"A-{YYYY-{##}", Problem::unclosed_brace, "{YYYY-"},
		{"{#}{", Problem::unclosed_brace, "{"},
		{"INV-YYYY}-{#}", Problem::unopened_brace, "INV-YYYY}"},
		{"{#}}", Problem::unopened_brace, "}"},
		{"{{##}}", Problem::no_number, "{{##}}"},
		{"{#}-{##}", Problem::second_number, "{##}"},
		{"{YYYY:april}{#}", Problem::bad_fiscal_year, "{YYYY:april}"},
		{"{YYYY:apr+2}{#}", Problem::bad_fiscal_year, "{YYYY:apr+2}"},
		{"{MM:apr}{#}", Problem::bad_fiscal_year, "{MM:apr}"},
		{"{YY:feb29}{#}", Problem::bad_fiscal_day, "{YY:feb29}"},
		{"{YY:apr0}{#}", Problem::bad_fiscal_day, "{YY:apr0}"},
		{"{#:0..}", Problem::bad_range, "{#:0..}"},
		{"{#!:10..}", Problem::bad_range, "{#!:10..}"},
		{"{scope:9}-{#}", Problem::bad_scope_column, "{scope:9}"},
		{"{M}{#}", Problem::runs_together, "{#}"},
		{"{M}0{MON}{D}-{#}", Problem::runs_together, "{D}"},
		{"{IW}{YY}{#}", Problem::week_with_calendar_year, "{IW}"},
		{"{YYYY:jan}{IW}{#}", Problem::week_with_calendar_year, "{IW}"},
		{"{YY+543}{IW}{#}", Problem::week_with_calendar_year, "{IW}"},
	};

	for (const auto &[source, problem, where] : cases)
	{
		EXPECT_EQ(fault_of(source).problem, problem) << source;
		EXPECT_EQ(fault_of(source).where, where) << source;
	}
	EXPECT_FALSE(fault_of(std::string(max_template_bytes - 3, 'a') + "{#}"));
	EXPECT_EQ(fault_of(std::string(max_template_bytes - 2, 'a') + "{#}").problem,
			  Problem::too_long);
}

TEST(CounterNames, KeepTheirStoredFormat)
{
	const std::tuple<const char *, const char *, Strings, const char *> cases[] = {
		{"", "INV-{YYYY}-{#####}", {}, "INV-2026-{#}"},
		{"", "INV-{yyyy}-{###!:5..}", {"acme"}, "INV-2026-{#}{@acme}"},
		{"", "inv-{YYYY:apr}", {""}, "inv-2025"},
		{"", "{{{#}}}", {"{a}"}, "{{{#}}}{@{a}}"},
		{"", "{SCOPE:01}-{Scope:2}-{#}", {"a", "b"}, "{scope}-{scope:2}-{#}{+b}{@a}"},
		{"public.invoice.number",
		 "INV-{YYYY}-{#}",
		 {"acme", "credit"},
		 "{=public.invoice.number}INV-2026-{#}{+credit}{@acme}"},
		{"{s}", "{#}", {"a}{@b", "", "}{"}, "{={{s}}}{#}{+}{+}}{{}{@a}{@b}"},
		{"s", "{#}", {"", "b"}, "{=s}{#}{+b}"},
		{"a}", "x{#}", {}, "{=a}}}x{#}"},
		{"a", "}}x{#}", {}, "{=a}{}}}x{#}"},
	};

	for (const auto &[series, source, scopes, name] : cases)
		EXPECT_EQ(name_of(filled(source), scopes, series), name);
}

TEST(CounterNames, AreRefusedRatherThanCut)
{
	EXPECT_TRUE(name_of(filled(std::string(255, 'a'))));
	EXPECT_FALSE(name_of(filled(std::string(256, 'a'))));
	EXPECT_TRUE(name_of(filled("{#}"), {std::string(249, 'a')}));
	EXPECT_FALSE(name_of(filled("{#}"), {std::string(250, 'a')}));
	EXPECT_TRUE(name_of(filled("{#}"), {"", "a" + std::string(124, '}')}));
	EXPECT_FALSE(name_of(filled("{#}"), {"", std::string(125, '}')}));
	EXPECT_TRUE(name_of(filled("{#}"), {}, "a" + std::string(124, '{')));
	EXPECT_FALSE(name_of(filled("{#}"), {}, std::string(125, '{')));
}

TEST(CounterNames, AnyNameHasAScopeOrNone)
{
	std::string_view scope;

	for (const char *name : {"", "{", "{@", "{@}", "a{@b", "a{@b}c", "a{{@b}", "plain", "}"})
		EXPECT_FALSE(scope_of(name, scope)) << name;
	EXPECT_TRUE(scope_of("a{{{@b}{@c}", scope));
	EXPECT_EQ(scope, "b}{@c");
}

TEST(CounterNames, SplitIntoWhatTheyWereMadeOf)
{
	NameParts parts;
	CounterName joined;

	ASSERT_TRUE(split_name("{=a}}}{}}}x-{#}{+b{{}{+}{@c}{@d}", parts));
	EXPECT_EQ(parts.series.view(), "a}");
	EXPECT_EQ(parts.stem, "}}x-{#}");
	ASSERT_EQ(parts.scope_count, 3U);
	EXPECT_EQ(parts.scopes[0].view(), "c}{@d");
	EXPECT_EQ(parts.scopes[1].view(), "b{");
	EXPECT_EQ(parts.scopes[2].view(), "");

	parts.scopes[1].assign("}");
	ASSERT_TRUE(parts.join(joined));
	EXPECT_EQ(joined.view(), "{=a}}}{}}}x-{#}{+}}}{+}{@c}{@d}");

	parts.scopes[0].assign(std::string(max_name_bytes, 'x'));
	EXPECT_FALSE(parts.join(joined));

	ASSERT_TRUE(split_name("plain", parts));
	EXPECT_EQ(parts.series.view(), "");
	EXPECT_EQ(parts.stem, "plain");
	ASSERT_EQ(parts.scope_count, 1U);
	EXPECT_EQ(parts.scopes[0].view(), "");
}

TEST(CounterNames, OneThatNoTemplateMakesIsNotSplit)
{
	NameParts parts;

	for (const std::string &name :
		 Strings{"{=}x", "{=a}{}x", "{=a{}x", "x{@}", "x{@a", "x{+a", "x{+a}y",
				 "x" + repeated("{+a}", max_scope_columns), std::string(max_name_bytes + 1, 'x')})
		EXPECT_FALSE(split_name(name, parts)) << name;
}

TEST(CounterNames, AnUnfilledTemplateIsRecognized)
{
	for (const char *name : {"T-{####}", "T-{YYYY}-{#}", "T-{#!}", "T-{#:5..}", "inv-{YY}",
							 "{SCOPE}-{#}", "T-{##}{@acme}", "{=s}T-{##}{+b}"})
		EXPECT_TRUE(is_unfilled_template(name)) << name;
	for (const char *name : {"T-{#}", "T-{#}{@{####}}", "{={{YY}}}{#}", "T-{{####}}", "plain", "",
							 "{tenant}", "{=", "{"})
		EXPECT_FALSE(is_unfilled_template(name)) << name;
}

TEST(ParseNumber, TakesOnlyWhatCanBePrinted)
{
	const std::tuple<const char *, const char *, const char *> cases[] = {
		{"A{###}", "A007", "7"},
		{"A{###}", "A1000", "1000"},
		{"A{###}", "A07", "none"},
		{"A{###}", "A0007", "none"},
		{"A{###}", "A-07", "none"},
		{"A{###}", "a007", "none"},
		{"A{###!}", "A1000", "none"},
		{"{#}", "", "none"},
		{"{#}", "9223372036854775807", "9223372036854775807"},
		{"{#}", "9223372036854775808", "none"},
		{"{#:5..7}", "4", "none"},
		{"{#:5..7}", "8", "none"},
		{"{#}{YY}1", "123451", "123"},
		{"{YYYY}{MM}{DD}{#}", "200002291", "1"},
		{"{YYYY}{MM}{DD}{#}", "190002291", "none"},
		{"{YY}{MM}{DD}{#}", "0002291", "1"},
		{"{YY}{MM}{DD}{#}", "0102291", "none"},
		{"{YYYY}{#}", "00001", "none"},
		{"{IYYY}{IW}{#}", "2026531", "1"},
		{"{IYYY}{IW}{#}", "2025531", "none"},
		{"{YY:apr}{YY:apr+1}{#}", "99001", "1"},
		{"{YY:apr}{YY:apr+1}{#}", "25251", "none"},
		{"{YYYY-1911}/{#}", "8088/1", "1"},
		{"{YYYY-1911}/{#}", "8089/1", "none"},
		{"{YYYY+543}/{#}", "543/1", "none"},
		{"{Q}{MON}{RM}{#}", "3AUGVIII1", "1"},
		{"{Q}{MON}{RM}{#}", "3AUGVII1", "none"},
		{"{M}/{#}", "01/1", "none"},
		{"{scope}-{#}", "a-1-2", "2"},
		{"{scope}{##!}", "12345", "45"},
		{"{scope}-{#}-{scope}", "a-1-2-a-1", "2"},
		{"{scope}-{#}-{scope}", "a-1-b", "none"},
		{"{scope}-{#}-{scope:2}", "a-1-1-b", "1"},
		{"{scope}-{#}-{scope:2}", "a-1-2-b", "ambiguous"},
	};

	for (const auto &[source, text, expected] : cases)
		EXPECT_EQ(reading_of(source, text), expected) << source << " on " << text;
}

// A search that tried every way to cut these texts would not end in a lifetime.
TEST(ParseNumber, HasNoExponentialCase)
{
	const std::string scopes =
		"{scope}-{scope:2}-{scope:3}-{scope:4}-{scope:5}-{scope:6}-{scope:7}-{scope:8}-";

	EXPECT_EQ(reading_of(scopes + "{#}", repeated("-", 2000) + "7"), "7");
	EXPECT_EQ(reading_of(scopes + "{#}", repeated("-", 2000) + "x"), "none");
	EXPECT_EQ(reading_of(repeated("{RM}", 120) + "{#}", repeated("I", 360) + "7"), "7");
	EXPECT_EQ(reading_of(repeated("{RM}", 120) + "{#}", repeated("I", 250) + "7"), "none");
	EXPECT_EQ(reading_of(repeated("{scope}-", 63) + "{#}", repeated("-", 63 * 251) + "7"), "7");
	EXPECT_EQ(reading_of(scopes + scopes + "{#}", repeated("-", 2000) + "x"), "ambiguous");
}

TEST(ReadNumber, AllowsFewerLeadingZerosAndNothingElse)
{
	const auto read = [](const char *text)
	{ return read_number(filled("{scope}/{YY}{###!:5..}1"), text, ScopeList({"7"})); };

	EXPECT_EQ(read("7/260051"), 5);
	EXPECT_EQ(read("7/2651"), 5);
	EXPECT_EQ(read("7/2600051"), std::nullopt);
	EXPECT_EQ(read("7/2600000000000000000000000051"), std::nullopt);
	for (const char *text : {"", "7/261", "8/260051", "7/250051", "7/260052", "7/260041",
							 "7/2610001", "7/26-51", "7/26+51", "7/26 51"})
		EXPECT_EQ(read(text), std::nullopt) << text;
}

TEST(ReadNumber, DoesNotTakeAMonthForPadding)
{
	const FilledTemplate yearly = filled("INV{YYYY}{#####}");

	EXPECT_EQ(read_number(yearly, "INV20260500002", ScopeList({})), std::nullopt);
	EXPECT_EQ(read_number(yearly, "INV2026500002", ScopeList({})), 500002);
}

TEST(ReadNumberAndDate, FindsThePeriodThatATextPrints)
{
	// The last column is the stem on the date that was found.
	const std::tuple<const char *, const char *, int, Number, const char *> cases[] = {
		{"RE-{YYYY}-{###}", "RE-2025-002", 2026, 2, "RE-2025-{#}"},
		{"RE-{YYYY}-{###}", "RE-2025-2", 2026, 2, "RE-2025-{#}"},
		{"RE-{YYYY}-{###}", "RE-2025-1000", 2026, 1000, "RE-2025-{#}"},
		{"RE-{YYYY}-{###}", "RE-1925-002", 2026, 2, "RE-1925-{#}"},
		{"{YY}{MM}{DD}/{#}", "240229/7", 2026, 7, "240229/{#}"},
		{"{YY:apr}{YY:apr+1}/{#}", "2526/7", 2027, 7, "2526/{#}"},
		{"{scope}-{YY}-{#}", "a-1-25-7", 2026, 7, "{scope}-25-{#}"},
		{"{###!}{M}", "1011", 2026, 101, "{#}1"},
		{"{MM}/{#}", "12/7", 1, 7, "12/{#}"},
		{"{MM}/{#}", "12/7", 9999, 7, "12/{#}"},
	};

	for (const auto &[source, text, year, number, stem] : cases)
	{
		const Reading reading =
			read_number_and_date(parsed(source), text, ScopeList({"a-1"}), year);

		ASSERT_EQ(reading.outcome, Reading::found) << source << " on " << text;
		EXPECT_EQ(reading.number, number) << text;
		EXPECT_EQ(filled(source, reading.date).stem.view(), stem);
	}
}

TEST(ReadNumberAndDate, TakesTheNearestCentury)
{
	const auto year_of = [](const char *text, int near)
	{ return read_number_and_date(parsed("{YY}/{#}"), text, ScopeList({}), near).date.year; };

	EXPECT_EQ(year_of("99/1", 2001), 1999);
	EXPECT_EQ(year_of("01/1", 1999), 2001);
	EXPECT_EQ(year_of("26/1", 2026), 2026);
}

TEST(ReadNumberAndDate, RefusesWhatTheScopeNeverPrints)
{
	const Template format = parsed("{scope}/{YY}{MM}/{###}");

	for (const char *text :
		 {"", "b/2501/002", "a/2513/002", "a/2501/0002", "a/2501/", "a/2501/002 ", "A/2501/002"})
		EXPECT_EQ(read_number_and_date(format, text, ScopeList({"a"}), 2026).outcome,
				  Reading::never_printed)
			<< text;
}

TEST(PeriodCheck, KnowsWhichCountersAreSafe)
{
	static PeriodCheck check;
	const std::tuple<const char *, const char *, bool> cases[] = {
		{"{#}", "inv", true},
		{"{#}", "{YYYY}", false},
		{"{YY}", "{YYYY}", true},
		{"{YY+543}", "{YYYY:jan}", true},
		{"{YYYY}", "{YYYY:apr}", false},
		{"{YYYY}{MM}", "{YYYY:apr}", true},
		{"{YYYY}{Q}", "{YYYY:apr}", true},
		{"{YYYY}{Q}", "{YYYY:may}", false},
		{"{YYYY}{MM}", "{YYYY:apr6}", false},
		{"{YYYY:apr6}{MM}", "{YYYY}", false},
		{"{YYYY}{DDD}", "{IYYY}{IW}", true},
		{"{IYYY}{IW}", "{YYYY}", false},
		{"{MM}{DD}", "{DDD}", false},
		{"{MON}", "{Q}", true},
	};

	// The second time, the answers are remembered ones.
	for (int pass = 0; pass < 2; pass++)
		for (const auto &[document, counter, safe] : cases)
			EXPECT_EQ(check.is_safe(parsed(document), parsed(counter)), safe)
				<< document << " with " << counter;
}

} // namespace
} // namespace serialgrain
