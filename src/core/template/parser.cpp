#include "core/template/parser.h"

#include <charconv>

namespace serialgrain
{
namespace
{

constexpr std::size_t nowhere = std::string_view::npos;
constexpr int max_year_offset = 9999;

struct NamedToken
{
	std::string_view name;
	DateToken token;
};

constexpr NamedToken date_tokens[] = {
	{"YYYY", {DateField::year, DateStyle::padded, 4, max_year, 1, 1, 0}},
	{"YY", {DateField::year, DateStyle::padded, 2, max_year, 1, 1, 0}},
	{"MM", {DateField::month, DateStyle::padded, 2, 12, 0, 0, 0}},
	{"DD", {DateField::day, DateStyle::padded, 2, 31, 0, 0, 0}},
	{"DDD", {DateField::day_of_year, DateStyle::padded, 3, 366, 0, 0, 0}},
	{"IYYY", {DateField::iso_year, DateStyle::padded, 4, max_year, 0, 0, 0}},
	{"IW", {DateField::iso_week, DateStyle::padded, 2, 53, 0, 0, 0}},
	{"Q", {DateField::quarter, DateStyle::padded, 1, 4, 0, 0, 0}},
	{"M", {DateField::month, DateStyle::unpadded, 0, 12, 0, 0, 0}},
	{"D", {DateField::day, DateStyle::unpadded, 0, 31, 0, 0, 0}},
	{"MON", {DateField::month, DateStyle::month_name, 0, 12, 0, 0, 0}},
	{"RM", {DateField::month, DateStyle::roman, 0, 12, 0, 0, 0}},
};

const DateToken *
find_date_token(std::string_view name)
{
	for (const NamedToken &named : date_tokens)
		if (equal_ignoring_case(name, named.name))
			return &named.token;
	return nullptr;
}

bool
remove_prefix(std::string_view &text, std::string_view prefix)
{
	if (!starts_with(text, prefix))
		return false;
	text.remove_prefix(prefix.size());
	return true;
}

bool
is_doubled_brace(std::string_view piece)
{
	return piece == "{{" || piece == "}}";
}

// A doubled brace, a token or plain text. Either of the last two may be short of a brace.
std::string_view
first_piece(std::string_view rest)
{
	if (is_doubled_brace(rest.substr(0, 2)))
		return rest.substr(0, 2);

	std::size_t brace = rest[0] == '{' ? 1 : 0;

	while (brace < rest.size() && rest[brace] != '{' && rest[brace] != '}')
		brace++;
	if (brace < rest.size() && rest[brace] == '}' &&
		(rest[0] == '{' || !is_doubled_brace(rest.substr(brace, 2))))
		brace++;
	return rest.substr(0, brace);
}

Number
largest_of_width(std::size_t width)
{
	if (width >= max_number_digits)
		return max_number;

	Number largest = 0;

	while (width-- > 0)
		largest = largest * 10 + 9;
	return largest;
}

// "501..503", "1000.." or "..999". It must lie within what the format allows so far.
bool
read_range(std::string_view range, NumberFormat &format)
{
	const std::size_t dots = range.find("..");

	if (dots == nowhere || range == "..")
		return false;

	const std::string_view start = range.substr(0, dots);
	const std::string_view end = range.substr(dots + 2);
	const Number widest = format.highest;

	format.lowest = 1;
	format.has_end = !end.empty();
	return (start.empty() || read_digits(start, format.lowest)) &&
		   (end.empty() || read_digits(end, format.highest)) && format.lowest >= 1 &&
		   format.lowest <= format.highest && format.highest <= widest;
}

// "apr", "apr6", or either with "+1".
TemplateProblem
read_fiscal_year(std::string_view text, DateToken &token)
{
	constexpr int common_year = 2001; // every year must have the day
	const std::string_view start = text.substr(0, text.find('+'));
	const std::string_view offset = text.substr(start.size());
	const int month = month_named(start.substr(0, 3));
	Number day = 1;

	if (token.field != DateField::year || month == 0 || (!offset.empty() && offset != "+1"))
		return TemplateProblem::bad_fiscal_year;
	if (start.size() > 3 && !read_digits(start.substr(3), day))
		return TemplateProblem::bad_fiscal_year;
	if (day < 1 || day > days_in_month(common_year, month))
		return TemplateProblem::bad_fiscal_day;
	token.first_month = static_cast<std::uint8_t>(month);
	token.first_day = static_cast<std::uint8_t>(day);
	token.offset = offset.empty() ? 0 : 1;
	return TemplateProblem::none;
}

// "+543" or "-1911".
bool
read_year_offset(std::string_view text, DateToken &token)
{
	Number amount = 0;

	if (token.field != DateField::year || !read_digits(text.substr(1), amount) ||
		amount > max_year_offset)
		return false;
	token.offset = static_cast<std::int16_t>(text[0] == '-' ? -amount : amount);
	token.highest = max_year + max_year_offset;
	if (token.digits == 4)
	{
		token.style = DateStyle::unpadded;
		token.digits = 0;
	}
	return true;
}

// One pass over a template, from left to right.
class Parser
{
public:
	Parser(std::string_view source, Template &parsed) : parsed_(parsed)
	{
		parsed.source = source;
		parsed.number = {0, 0, max_number, false};
		parsed.has_date = false;
		parsed.scopes_needed = 0;
		parsed.part_count = 0;
	}

	TemplateFault parse()
	{
		for (std::size_t at = 0; at < parsed_.source.size();)
		{
			const std::string_view piece = first_piece(parsed_.source.substr(at));
			Part &part = parsed_.parts[parsed_.part_count++];

			part = {};
			part.at = static_cast<std::uint16_t>(at);
			part.size = static_cast<std::uint16_t>(piece.size());
			if (TemplateProblem problem = read_piece(piece, part); problem != TemplateProblem::none)
				return {problem, piece};
			at += piece.size();
		}

		// 2024-12-30 would print as week 01 of 2024, and share the counter of the January before.
		if (has_calendar_year_ && !week_.empty())
			return {TemplateProblem::week_with_calendar_year, week_};
		return {};
	}

private:
	TemplateProblem read_piece(std::string_view piece, Part &part)
	{
		if (is_doubled_brace(piece))
			part.kind = PartKind::brace;
		else if (piece.front() == '{')
			return piece.back() == '}' ? read_token(piece, part) : TemplateProblem::unclosed_brace;
		else if (piece.back() == '}')
			return TemplateProblem::unopened_brace;
		else
			part.kind = PartKind::text;

		if (after_varying_width_ && piece.find_first_not_of(decimal_digits) != nowhere)
			after_varying_width_ = false;
		return TemplateProblem::none;
	}

	TemplateProblem read_token(std::string_view piece, Part &part)
	{
		const std::string_view body = piece.substr(1, piece.size() - 2);

		if (starts_with(body, "#"))
			return read_number(body, part);

		std::size_t length = 0;

		while (length < body.size() && body[length] != ':' && body[length] != '+' &&
			   body[length] != '-')
			length++;

		const std::string_view name = body.substr(0, length);

		if (const DateToken *token = find_date_token(name))
		{
			if (token->field == DateField::iso_week)
				week_ = piece;
			return read_date(*token, body.substr(length), part);
		}
		if (equal_ignoring_case(name, "SCOPE"))
			return read_scope(body.substr(length), part);
		return TemplateProblem::unknown_token;
	}

	TemplateProblem read_number(std::string_view body, Part &part)
	{
		const std::size_t width = std::min(body.find_first_not_of('#'), body.size());
		std::string_view rest = body.substr(width);
		const bool fixed_width = remove_prefix(rest, "!");
		const bool has_range = remove_prefix(rest, ":");

		if (!has_range && !rest.empty())
			return TemplateProblem::unknown_token;
		if (parsed_.number.width != 0)
			return TemplateProblem::second_number;

		part.kind = PartKind::number;
		parsed_.number = {width, 0, fixed_width ? largest_of_width(width) : max_number, false};
		if (has_range && !read_range(rest, parsed_.number))
			return TemplateProblem::bad_range;
		return fixed_width ? TemplateProblem::none : note_varying_width();
	}

	TemplateProblem read_date(DateToken token, std::string_view rest, Part &part)
	{
		if (remove_prefix(rest, ":"))
		{
			if (TemplateProblem problem = read_fiscal_year(rest, token);
				problem != TemplateProblem::none)
				return problem;
		}
		else if (!rest.empty() && !read_year_offset(rest, token))
			return TemplateProblem::unknown_token;

		part.kind = PartKind::date;
		part.date = token;
		parsed_.has_date = true;
		if (token.field == DateField::year && token.first_month == 1 && token.first_day == 1)
			has_calendar_year_ = true;
		return token.style == DateStyle::unpadded ? note_varying_width() : TemplateProblem::none;
	}

	TemplateProblem read_scope(std::string_view rest, Part &part)
	{
		Number column = 1;

		if (!rest.empty() && !(remove_prefix(rest, ":") && read_digits(rest, column) &&
							   column >= 1 && column <= Number{max_scope_columns}))
			return TemplateProblem::bad_scope_column;

		part.kind = PartKind::scope;
		part.column = static_cast<std::uint8_t>(column - 1);
		parsed_.scopes_needed = std::max(parsed_.scopes_needed, static_cast<std::size_t>(column));
		return note_varying_width();
	}

	// {M}{#} would print "111" both as number 11 of January and as number 1 of November. If a run
	// of digits has at most one part of varying width, its length says where each part ends.
	TemplateProblem note_varying_width()
	{
		if (after_varying_width_)
			return TemplateProblem::runs_together;
		after_varying_width_ = true;
		return TemplateProblem::none;
	}

	Template &parsed_;
	bool after_varying_width_ = false; // and no literal non-digit since
	bool has_calendar_year_ = false;
	std::string_view week_;
};

} // namespace

TemplateFault
parse_template(std::string_view source, TemplateRole role, Template &parsed)
{
	if (source.size() > max_template_bytes)
		return {TemplateProblem::too_long, source};
	if (TemplateFault fault = Parser(source, parsed).parse())
		return fault;
	if (role == TemplateRole::document && parsed.number.width == 0)
		return {TemplateProblem::no_number, source};
	return {};
}

bool
read_digits(std::string_view digits, Number &value)
{
	const char *end = digits.data() + digits.size();
	const auto [stop, error] = std::from_chars(digits.data(), end, value);

	return error == std::errc() && stop == end && digits[0] != '-';
}

} // namespace serialgrain
