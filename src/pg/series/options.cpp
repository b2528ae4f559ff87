#include <algorithm>
#include <string_view>

#include "pg/series/options.h"

extern "C"
{
#include "mb/pg_wchar.h"
}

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
	const char *shared;
	const char *unreadable;
	const char *seal_by;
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
		{"SHARED", &choices.shared},
		{"UNREADABLE", &choices.unreadable},
		{"SEAL", &options.seal_column},
		{"SEAL_BY", &choices.seal_by},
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

	for (const char **option : {&counter, &counted_as, &series})
		if (*option == nullptr)
			*option = "";
	return fault;
}

const char *
TriggerOptions::read(std::string_view tgargs)
{
	List *arguments = split_arguments(tgargs);
	auto *array = static_cast<const char **>(palloc(list_length(arguments) * sizeof(char *)));

	for (int index = 0; index < list_length(arguments); index++)
		array[index] = static_cast<char *>(list_nth(arguments, index));
	return read(list_length(arguments), array);
}

// These are templates, so their spaces count. Each formerly= may be followed by its counter.
bool
TriggerOptions::add_history(std::string_view key, const char *value)
{
	if (key == "counted_as")
		counted_as = value;
	else if (key == "formerly" && former_count < max_former_templates)
		formerly[former_count++] = {value, nullptr};
	else if (key == "formerly_counter" && former_count > 0)
		formerly[former_count - 1].counter = value;
	else
		return false;
	return true;
}

bool
TriggerOptions::add_to_list(std::string_view key, std::string_view value)
{
	if (key == "sealed")
		sealed = lappend(sealed, pnstrdup(value.data(), value.size()));
	else if (key == "lines")
		sealed = lappend(sealed, nullptr);
	else if (key == "key")
		key_columns = lappend(key_columns, pnstrdup(value.data(), value.size()));
	else
		return false;
	return true;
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
		if (add_history(option.substr(0, equals), &option[equals] + 1) ||
			add_to_list(option.substr(0, equals), trimmed(option.substr(equals + 1))))
			continue;

		const char **place = place_for(trimmed(option.substr(0, equals)), *this, choices);
		const std::string_view value = trimmed(option.substr(equals + 1));

		if (place == nullptr || *place != nullptr)
			return psprintf("option \"%s\" is unknown or repeated", arguments[index]);
		*place = pnstrdup(value.data(), value.size());
	}

	is_default_series = choices.shared != nullptr && equal_ignoring_case(choices.shared, "NO");
	ignores_unreadable =
		choices.unreadable != nullptr && equal_ignoring_case(choices.unreadable, "IGNORE");
	is_sealed_by_function = choices.seal_by != nullptr;
	in_date_order = choices.order != nullptr && equal_ignoring_case(choices.order, "DATE");
	if (choices.order != nullptr && !in_date_order &&
		!equal_ignoring_case(choices.order, "WRITTEN"))
		return "option \"order\" must be written or date";
	if (!std::is_partitioned(scope_columns.begin(), scope_columns.end(),
							 [](const char *column) { return column != nullptr; }))
		return "its scopes must be given as scope, scope2, scope3 and so on, with none left out";
	return nullptr;
}

List *
split_arguments(std::string_view tgargs)
{
	List *arguments = NIL;

	// Each ends in a zero byte.
	for (std::size_t end; (end = tgargs.find('\0')) != tgargs.npos; tgargs.remove_prefix(end + 1))
	{
		pg_verifymbstr(tgargs.data(), static_cast<int>(end), false);
		arguments = lappend(arguments, const_cast<char *>(tgargs.data()));
	}
	return arguments;
}

const char *
column_in_argument(int place, std::string_view argument, std::string_view &key)
{
	key = "";
	if (place == 0)
		return pnstrdup(argument.data(), argument.size());

	const std::size_t equals = argument.find('=');
	TriggerOptions options{};
	Choices choices{};

	if (place == 1 || equals == std::string_view::npos)
		return nullptr;

	const char **option = place_for(trimmed(argument.substr(0, equals)), options, choices);
	const std::string_view value = trimmed(argument.substr(equals + 1));
	const auto is_option = [option](const char *&column) { return &column == option; };

	key = argument.substr(0, equals + 1);
	if (key == "sealed=" || key == "key=" || is_option(options.seal_column) ||
		is_option(options.date_column) || is_option(options.template_column) ||
		std::any_of(options.scope_columns.begin(), options.scope_columns.end(), is_option))
		return pnstrdup(value.data(), value.size());
	return nullptr;
}

} // namespace serialgrain
