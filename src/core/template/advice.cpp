#include "core/template/advice.h"

#include "core/template/parser.h"

namespace serialgrain
{
namespace
{

struct Spelling
{
	std::string_view written;
	std::string_view token;
};

// Longer words stand before their prefixes.
constexpr Spelling words[] = {
	{"IYYY", "{IYYY}"},   {"YYYY", "{YYYY}"},    {"YEAR", "{YYYY}"}, {"YY", "{YY}"},
	{"MONTH", "{MM}"},    {"MM", "{MM}"},        {"DDD", "{DDD}"},   {"DAY", "{DD}"},
	{"DD", "{DD}"},       {"IW", "{IW}"},        {"WEEK", "{IW}"},   {"WW", "{IW}"},
	{"FY", "{YYYY:apr}"}, {"NUMBER", "{####}"},  {"NUM", "{####}"},  {"SEQUENCE", "{####}"},
	{"SEQ", "{####}"},    {"COUNTER", "{####}"},
};

constexpr Spelling strftime_codes[] = {
	{"%Y", "{YYYY}"}, {"%y", "{YY}"},   {"%m", "{MM}"}, {"%d", "{DD}"},
	{"%j", "{DDD}"},  {"%G", "{IYYY}"}, {"%V", "{IW}"},
};

bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

const Spelling *
find_spelling(std::string_view rest)
{
	for (const Spelling &word : words)
		if (equal_ignoring_case(rest.substr(0, word.written.size()), word.written))
			return &word;
	for (const Spelling &code : strftime_codes)
		if (starts_with(rest, code.written))
			return &code;
	return nullptr;
}

void
append_number(std::size_t width, bool fixed_width, TemplateText &guess)
{
	guess.append("{");
	for (std::size_t digit = 0; digit < width; digit++)
		guess.append("#");
	guess.append(fixed_width ? "!}" : "}");
}

// Respells the token that `rest` begins with, and returns its length; 0 if there is none.
std::size_t
respell_token(std::string_view rest, TemplateText &guess)
{
	// printf's %05d
	if (starts_with(rest, "%0") && rest.size() > 3 && rest[2] != '0' && is_digit(rest[2]) &&
		rest[3] == 'd')
	{
		append_number(rest[2] - '0', false, guess);
		return 4;
	}
	if (const Spelling *spelling = find_spelling(rest))
	{
		guess.append(spelling->token);
		return spelling->written.size();
	}

	const char *places = starts_with(rest, "00") ? "0123456789" : "#09nNxX";
	std::size_t width = std::min(rest.find_first_not_of(places), rest.size());

	if (width == 0)
		return 0;

	bool fixed_width = rest.substr(width, 1) == "!";

	append_number(width, fixed_width, guess);
	return fixed_width ? width + 1 : width;
}

// Reads what stood between braces as tokens and separators. One strange word spoils the guess.
TemplateText
respell_braced(std::string_view rest)
{
	TemplateText guess;

	while (!rest.empty())
	{
		std::size_t length = respell_token(rest, guess);

		if (length == 0 && rest.find_first_of("-/._") == 0)
			guess.append(rest.substr(0, 1));
		else if (length == 0 && rest.find_first_of("{} ") != 0)
			return {};
		rest.remove_prefix(std::max<std::size_t>(length, 1));
	}
	return guess;
}

// In plain text most letters and digits mean themselves, as in MM-2000 and SKYY-1.
bool
looks_like_token(std::string_view rest, std::string_view before)
{
	const bool within_word = !before.empty() && before.back() >= 'A' && before.back() <= 'Z';

	if (starts_with(rest, "00"))
		return before.empty() || !is_digit(before.back());
	if (starts_with(rest, "MM") || starts_with(rest, "DD"))
		return !within_word && before.find("{YY") != std::string_view::npos;
	if (starts_with(rest, "YY"))
		return !within_word || starts_with(rest, "YYYY");
	return rest.find_first_of("%#") == 0 || starts_with(rest, "NNN") || starts_with(rest, "XXX");
}

TemplateText
respell_plain(std::string_view rest)
{
	TemplateText guess;

	while (!rest.empty())
	{
		std::size_t length = looks_like_token(rest, guess.view()) ? respell_token(rest, guess) : 0;

		// What is in braces is spelled right already.
		if (length == 0)
		{
			length = rest[0] == '{' ? std::min(rest.find('}'), rest.size()) : 1;
			guess.append(rest.substr(0, length));
		}
		rest.remove_prefix(length);
	}
	return guess;
}

// A template that lacks a number: the whole of it, mended.
TemplateText
add_number(std::string_view source)
{
	TemplateText guess = respell_plain(source);
	Template parsed;

	if (guess.view().find('#') == std::string_view::npos)
		guess.append("{####}");
	if (parse_template(guess.view(), TemplateRole::document, parsed) ||
		source.find("{{#") != std::string_view::npos)
		return {};
	return guess;
}

// The word before a closing brace that nothing opened.
std::string_view
last_word(std::string_view text)
{
	return text.substr(text.find_last_of("-/._ ") + 1);
}

} // namespace

TemplateText
guess_spelling(const TemplateFault &fault)
{
	TemplateText guess;

	if (fault.problem == TemplateProblem::no_number)
		guess = add_number(fault.where);
	else if (fault.problem == TemplateProblem::unopened_brace)
		guess = respell_braced(last_word(fault.where));
	else if (fault.problem == TemplateProblem::unclosed_brace ||
			 fault.problem == TemplateProblem::unknown_token)
		guess = respell_braced(fault.where);

	// A guess that filled its room may have been cut, and one of separators alone says nothing.
	if (guess.size() == max_template_bytes || guess.view().find('{') == std::string_view::npos)
		guess.clear();
	return guess;
}

} // namespace serialgrain
