#include "core/template/template.h"

#include <algorithm>
#include <charconv>
#include <iterator>
#include <limits>

namespace serialgrain
{
namespace
{

constexpr std::size_t max_digits = std::numeric_limits<Number>::digits10 + 1;
constexpr std::size_t nowhere = std::string_view::npos;

struct DateToken
{
	std::string_view name;
	int CalendarDate::*field;
	std::size_t digits;
};

constexpr DateToken date_tokens[] = {
	{"YYYY", &CalendarDate::year, 4},       {"YY", &CalendarDate::year, 2},
	{"MM", &CalendarDate::month, 2},        {"DD", &CalendarDate::day, 2},
	{"DDD", &CalendarDate::day_of_year, 3}, {"IYYY", &CalendarDate::iso_year, 4},
	{"IW", &CalendarDate::iso_week, 2},
};

constexpr std::string_view month_names[] = {"JAN", "FEB", "MAR", "APR", "MAY", "JUN",
											"JUL", "AUG", "SEP", "OCT", "NOV", "DEC"};

bool
remove_suffix(std::string_view &text, std::string_view suffix)
{
	if (text.size() < suffix.size() || text.substr(text.size() - suffix.size()) != suffix)
		return false;
	text.remove_suffix(suffix.size());
	return true;
}

const DateToken *
find_date_token(std::string_view name)
{
	for (const DateToken &token : date_tokens)
		if (equal_ignoring_case(name, token.name))
			return &token;
	return nullptr;
}

// 1 to 12, or 0.
int
find_month(std::string_view name)
{
	for (std::size_t index = 0; index < std::size(month_names); index++)
		if (equal_ignoring_case(name, month_names[index]))
			return static_cast<int>(index) + 1;
	return 0;
}

Number
largest_of_width(std::size_t width)
{
	if (width >= max_digits)
		return max_number;

	Number largest = 0;

	while (width-- > 0)
		largest = largest * 10 + 9;
	return largest;
}

// One pass over a template, from left to right.
class Filler
{
public:
	Filler(const CalendarDate &date, FilledTemplate &filled) : date_(date), filled_(filled)
	{
		filled.text.clear();
		filled.stem.clear();
		filled.number_at = 0;
		filled.width = 0;
		filled.ceiling = max_number;
	}

	TemplateFault fill(std::string_view source)
	{
		for (std::string_view rest = source; !rest.empty();)
		{
			std::string_view piece = first_piece(rest);

			if (TemplateProblem problem = add_piece(piece); problem != TemplateProblem::none)
				return {problem, piece};
			rest.remove_prefix(piece.size());
		}

		// 2024-12-30 would print as week 01 of 2024, and share the counter of the January before.
		if (has_calendar_year_ && !week_.empty())
			return {TemplateProblem::week_with_calendar_year, week_};
		return {};
	}

private:
	// A doubled brace, a token or plain text. Either of the last two may be short of a brace.
	static std::string_view first_piece(std::string_view rest)
	{
		if (is_doubled_brace(rest.substr(0, 2)))
			return rest.substr(0, 2);

		std::size_t brace = rest.find_first_of("{}", rest[0] == '{' ? 1 : 0);

		if (brace != nowhere && rest[brace] == '}' &&
			(rest[0] == '{' || !is_doubled_brace(rest.substr(brace, 2))))
			return rest.substr(0, brace + 1);
		return rest.substr(0, brace);
	}

	static bool is_doubled_brace(std::string_view piece) { return piece == "{{" || piece == "}}"; }

	TemplateProblem add_piece(std::string_view piece)
	{
		bool opens = piece.front() == '{';
		bool closes = piece.back() == '}';

		if (is_doubled_brace(piece))
		{
			// The name keeps both, so that no text can pass for a number or a scope there.
			filled_.text.append(piece.substr(1));
			filled_.stem.append(piece);
		}
		else if (opens && closes)
			return add_token(piece);
		else if (opens)
			return TemplateProblem::unclosed_brace;
		else if (closes)
			return TemplateProblem::unopened_brace;
		else
			add_text(piece);
		return TemplateProblem::none;
	}

	TemplateProblem add_token(std::string_view piece)
	{
		std::string_view body = piece.substr(1, piece.size() - 2);

		if (body.substr(0, 1) == "#")
			return add_number(body);

		std::size_t colon = body.find(':');
		const DateToken *token = find_date_token(body.substr(0, colon));

		if (token == nullptr)
			return TemplateProblem::unknown_token;
		if (colon != nowhere)
			return add_fiscal_year(*token, body.substr(colon + 1));

		if (token->field == &CalendarDate::year)
			has_calendar_year_ = true;
		if (token->field == &CalendarDate::iso_week)
			week_ = piece;
		add_digits(date_.*token->field, token->digits);
		return TemplateProblem::none;
	}

	TemplateProblem add_number(std::string_view body)
	{
		bool may_widen = !remove_suffix(body, "!");

		if (body.find_first_not_of('#') != nowhere)
			return TemplateProblem::unknown_token;
		if (filled_.width != 0)
			return TemplateProblem::second_number;

		filled_.number_at = filled_.text.size();
		filled_.width = body.size();
		filled_.ceiling = may_widen ? max_number : largest_of_width(body.size());
		filled_.stem.append("{#}");
		return TemplateProblem::none;
	}

	TemplateProblem add_fiscal_year(const DateToken &token, std::string_view start)
	{
		bool year_after = remove_suffix(start, "+1");
		int first_month = find_month(start);

		if (token.field != &CalendarDate::year || first_month == 0)
			return TemplateProblem::bad_fiscal_year;

		int year = date_.year - (date_.month < first_month ? 1 : 0) + (year_after ? 1 : 0);

		if (year < min_year || year > max_year)
			return TemplateProblem::year_out_of_range;
		if (first_month == 1)
			has_calendar_year_ = true;
		add_digits(year, token.digits);
		return TemplateProblem::none;
	}

	// The last `count` digits of the value.
	void add_digits(int value, std::size_t count)
	{
		char digits[4];

		for (std::size_t index = count; index-- > 0; value /= 10)
			digits[index] = static_cast<char>('0' + value % 10);
		add_text({digits, count});
	}

	void add_text(std::string_view text)
	{
		filled_.text.append(text);
		filled_.stem.append(text);
	}

	const CalendarDate &date_;
	FilledTemplate &filled_;
	bool has_calendar_year_ = false;
	std::string_view week_;
};

} // namespace

TemplateFault
fill_template(std::string_view source, TemplateRole role, const CalendarDate &date,
			  FilledTemplate &filled)
{
	if (source.size() > max_template_bytes)
		return {TemplateProblem::too_long, source};
	if (TemplateFault fault = Filler(date, filled).fill(source))
		return fault;
	if (role == TemplateRole::document && filled.width == 0)
		return {TemplateProblem::no_number, source};
	return {};
}

// Names are stored, so this format must never change. The scope needs no escaping: read from the
// left, a stem holds no brace but "{{", "}}" and "{#}", so the first "{@" begins the scope and the
// end of the name ends it.
bool
name_counter(std::string_view stem, std::string_view scope, CounterName &name)
{
	constexpr std::string_view open = "{@";
	constexpr std::string_view close = "}";

	name.assign(stem);
	if (scope.empty())
		return stem.size() <= max_name_bytes;

	name.append(open);
	name.append(scope);
	name.append(close);
	return stem.size() + open.size() + scope.size() + close.size() <= max_name_bytes;
}

std::size_t
print_number(const FilledTemplate &filled, Number number, char *out)
{
	char digits[max_digits];
	auto count = static_cast<std::size_t>(
		std::to_chars(std::begin(digits), std::end(digits), number).ptr - digits);
	std::string_view text = filled.text.view();
	char *end = std::copy_n(text.data(), filled.number_at, out);

	end = std::fill_n(end, std::max(filled.width, count) - count, '0');
	end = std::copy_n(digits, count, end);
	end = std::copy(text.data() + filled.number_at, text.data() + text.size(), end);
	return static_cast<std::size_t>(end - out);
}

std::size_t
printed_size_bound(const FilledTemplate &filled)
{
	return filled.text.size() + std::max(filled.width, max_digits);
}

} // namespace serialgrain
