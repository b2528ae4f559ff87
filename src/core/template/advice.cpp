#include "core/template/advice.h"

#include "core/template/parser.h"

namespace serialgrain
{
namespace
{

constexpr std::string_view separators = "-/_";

struct Spelling
{
	std::string_view written;
	std::string_view token;
};

// Longer words stand before their prefixes.
constexpr Spelling words[] = {
	{"YYYY", "{YYYY}"}, {"YEAR", "{YYYY}"},   {"YY", "{YY}"},    {"MONTH", "{MM}"},
	{"MM", "{MM}"},     {"DDD", "{DDD}"},     {"DD", "{DD}"},    {"DAY", "{DD}"},
	{"SEQ", "{####}"},  {"NUMBER", "{####}"}, {"NUM", "{####}"}, {"COUNTER", "{####}"},
};

// Not %d, which is a day to strftime() and a number to printf().
constexpr Spelling strftime_codes[] = {{"%Y", "{YYYY}"}, {"%y", "{YY}"}, {"%m", "{MM}"}};

std::size_t
length_of_run(std::string_view text, std::string_view characters)
{
	return std::min(text.find_first_not_of(characters), text.size());
}

const Spelling *
find_word(std::string_view rest)
{
	for (const Spelling &word : words)
		if (equal_ignoring_case(rest.substr(0, word.written.size()), word.written))
			return &word;
	return nullptr;
}

// Respells the token or separator that `rest` begins with, and returns its length, or 0 if it is
// not known. Outside braces, letters and digits could as well mean themselves.
std::size_t
respell_first(std::string_view rest, bool in_braces, TemplateText &guess)
{
	const auto take = [&guess](std::size_t length, std::string_view respelled)
	{ return guess.append(respelled) ? length : 0; };

	if (length_of_run(rest, separators) > 0)
		return take(1, rest.substr(0, 1));
	for (const Spelling &code : strftime_codes)
		if (starts_with(rest, code.written))
			return take(code.written.size(), code.token);
	if (in_braces && length_of_run(rest, "{} ") > 0)
		return 1;
	if (!in_braces && rest[0] == '{')
		return take(rest.find('}') + 1, rest.substr(0, rest.find('}') + 1));

	// A longer run of the same letter, such as MMMM, is another token.
	if (const Spelling *word = in_braces ? find_word(rest) : nullptr)
		return length_of_run(rest, rest.substr(0, 1)) > word->written.size()
				   ? 0
				   : take(word->written.size(), word->token);

	const std::size_t width = length_of_run(rest, in_braces ? "#09nNxX" : "#");
	const bool fixed_width = in_braces && starts_with(rest.substr(width), "!");

	// A single # outside braces is often the sign for "number".
	if (width < (in_braces ? 1 : 2))
		return 0;
	guess.append("{");
	for (std::size_t digit = 0; digit < width; digit++)
		guess.append("#");
	return fixed_width ? take(width + 1, "!}") : take(width, "}");
}

bool
respell(std::string_view rest, bool in_braces, TemplateText &guess)
{
	for (std::size_t length = 1; !rest.empty() && length > 0; rest.remove_prefix(length))
		length = respell_first(rest, in_braces, guess);
	return rest.empty();
}

// Mends a template that lacks a number. Its only plain word may be a prefix such as INV.
bool
add_number(std::string_view source, TemplateText &guess)
{
	const std::string_view prefix =
		source.substr(0, length_of_run(source, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"));

	for (std::size_t at = 0; at < prefix.size(); at++)
		if (find_word(prefix.substr(at)) || length_of_run(prefix.substr(at), "YMDNX") >= 2)
			return false;
	guess.assign(prefix);
	if (source.find("{{") != std::string_view::npos ||
		!respell(source.substr(prefix.size()), false, guess))
		return false;
	if (source.find('#') != std::string_view::npos)
		return true;
	return (source.empty() || length_of_run(source.substr(source.size() - 1), separators) > 0) &&
		   guess.append("{####}");
}

} // namespace

TemplateText
guess_spelling(const TemplateFault &fault)
{
	TemplateText guess;
	Template parsed;
	bool is_sure = false;

	if (fault.problem == TemplateProblem::no_number)
		is_sure = add_number(fault.where, guess);
	else if (fault.problem == TemplateProblem::unopened_brace) // only its last word is the token
		is_sure = respell(fault.where.substr(fault.where.find_last_of("-/._ ") + 1), true, guess);
	else if (fault.problem == TemplateProblem::unclosed_brace ||
			 fault.problem == TemplateProblem::unknown_token)
		is_sure = respell(fault.where, true, guess);

	if (!is_sure || guess.view().find('{') == std::string_view::npos ||
		parse_template(guess.view(), TemplateRole::counter, parsed))
		guess.clear();
	return guess;
}

} // namespace serialgrain
