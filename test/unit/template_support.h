// The template code with std::string results, for the unit tests and the fuzzer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/template/names.h"
#include "core/template/parser.h"
#include "core/template/printer.h"

namespace serialgrain
{

class ScopeList
{
public:
	ScopeList(const std::vector<std::string> &values) : views_(values.begin(), values.end()) {}
	operator Scopes() const { return {views_.data(), views_.size()}; }

private:
	std::vector<std::string_view> views_;
};

inline std::string
text_of(const FilledTemplate &filled, Number number, const std::vector<std::string> &scopes = {})
{
	// A vector has no spare byte, so a sanitizer sees if the bound is too low.
	std::vector<char> room(printed_size_bound(filled, ScopeList(scopes)));

	return {room.data(), print_number(filled, number, ScopeList(scopes), room.data())};
}

inline std::optional<std::string>
name_of(const FilledTemplate &filled, const std::vector<std::string> &scopes = {},
		std::string_view series = {})
{
	CounterName name;

	if (!name_counter(series, filled.stem.view(), ScopeList(scopes), name))
		return std::nullopt;
	return std::string(name.view());
}

} // namespace serialgrain
