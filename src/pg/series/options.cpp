#include <algorithm>
#include <string_view>

#include "pg/series/options.h"

namespace serialgrain
{
namespace
{

std::string_view
trimmed(std::string_view text)
{
	text = text.substr(0, text.find_last_not_of(' ') + 1);
	return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

// The options that are not kept as text.
struct Choices
{
	const char *stamp; // stored triggers may have it, and it means nothing any more
	const char *order;
};

// Where the value of that key goes; null if there is no such key.
const char **
place_for(std::string_view key, TriggerOptions &options, Choices &choices)
{
	const std::pair<std::string_view, const char **> places[] = {
		{"SCOPE", options.scope_columns.data()},
		{"DATE", &options.date_column},
		{"COUNTER", &options.counter},
		{"TEMPLATE", &options.template_column},
		{"SERIES", &options.series},
		{"ZONE", &options.zone},
		{"STAMP", &choices.stamp},
		{"ORDER", &choices.order},
	};

	for (const auto &[name, place] : places)
		if (equal_ignoring_case(key, name))
			return place;

	static_assert(max_scope_columns <= 9);
	if (key.size() == strlen("SCOPE2") && equal_ignoring_case(key.substr(0, 5), "SCOPE") &&
		key.back() >= '2' && static_cast<std::size_t>(key.back() - '0') <= max_scope_columns)
		return &options.scope_columns[key.back() - '1'];
	return nullptr;
}

} // namespace

const char *
TriggerOptions::read(int count, const char *const *arguments)
{
	const char *fault = parse(count, arguments);

	for (const char **option : {&counter, &series})
		if (*option == nullptr)
			*option = "";
	return fault;
}

const char *
TriggerOptions::parse(int count, const char *const *arguments)
{
	Choices choices{};

	*this = {};
	if (count > 0)
		number_column = arguments[0];
	if (count < 2)
		return "it needs a column and a template";
	number_template = arguments[1];

	for (int index = 2; index < count; index++)
	{
		const std::string_view option = arguments[index];
		const std::size_t equals = option.find('=');

		if (equals == std::string_view::npos)
			return psprintf("option \"%s\" has no \"=\"", arguments[index]);

		const char **place = place_for(trimmed(option.substr(0, equals)), *this, choices);
		const std::string_view value = trimmed(option.substr(equals + 1));

		if (place == nullptr || *place != nullptr)
			return psprintf("option \"%s\" is unknown or repeated", arguments[index]);
		*place = pnstrdup(value.data(), value.size());
	}

	in_date_order = choices.order != nullptr && equal_ignoring_case(choices.order, "DATE");
	if (choices.order != nullptr && !in_date_order &&
		!equal_ignoring_case(choices.order, "WRITTEN"))
		return "option \"order\" must be written or date";
	if (!std::is_partitioned(scope_columns.begin(), scope_columns.end(),
							 [](const char *column) { return column != nullptr; }))
		return "its scopes must be given as scope, scope2, scope3 and so on, with none left out";
	return nullptr;
}

} // namespace serialgrain
