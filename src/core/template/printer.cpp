#include "core/template/printer.h"

#include <charconv>
#include <iterator>

#include "core/checks.h"
#include "core/template/names.h"

namespace serialgrain
{
namespace
{

char *
print_padded(Number number, std::size_t width, char *out)
{
	char digits[max_number_digits];
	const auto count = static_cast<std::size_t>(
		std::to_chars(std::begin(digits), std::end(digits), number).ptr - digits);

	return std::copy_n(digits, count, std::fill_n(out, std::max(width, count) - count, '0'));
}

} // namespace

TemplateFault
fill_template(const Template &parsed, const CalendarDate &date, FilledTemplate &filled)
{
	filled.number = parsed.number;
	filled.blank_count = 0;
	filled.text.clear();
	filled.stem.clear();

	for (const Part &part : parsed)
		switch (part.kind)
		{
			case PartKind::text:
			case PartKind::brace:
				// The stem keeps a brace doubled, so that no text can pass for a token there.
				filled.text.append(parsed.literal(part));
				filled.stem.append(parsed.written(part));
				break;
			case PartKind::date:
			{
				const int value = value_on(part.date, date);

				if (!part.date.can_print(value))
					return {TemplateProblem::year_out_of_range, parsed.written(part)};

				const auto spelled = spell(part.date, value);

				filled.text.append(spelled.view());
				filled.stem.append(spelled.view());
				break;
			}
			case PartKind::scope:
			case PartKind::number:
				assert(filled.blank_count < FilledTemplate::max_blanks);
				filled.blanks[filled.blank_count++] = {
					static_cast<std::uint16_t>(filled.text.size()), part.kind == PartKind::number,
					part.column};
				filled.stem.append(spelling_in_stem(part));
				break;
		}
	return {};
}

std::size_t
print_number(const FilledTemplate &filled, Number number, Scopes scopes, char *out)
{
	const char *text = filled.text.view().data();
	std::size_t done = 0;
	char *end = out;

	assert(number >= 0);
	for (std::size_t index = 0; index < filled.blank_count; index++)
	{
		const FilledTemplate::Blank blank = filled.blanks[index];

		end = std::copy(text + done, text + blank.at, end);
		done = blank.at;
		if (blank.is_number)
			end = print_padded(number, filled.number.width, end);
		else
		{
			assert(blank.column < scopes.count);
			end += scopes.values[blank.column].copy(end, std::string_view::npos);
		}
	}
	return static_cast<std::size_t>(std::copy(text + done, text + filled.text.size(), end) - out);
}

} // namespace serialgrain
