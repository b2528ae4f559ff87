// Which counters a call of rename(), rename_scope() or delete_scope() is about, and what it makes
// of their names.
#pragma once

#include <cstdint>
#include <string_view>

namespace serialgrain
{

struct Renaming
{
	enum class Kind : std::uint8_t
	{
		rename,
		rename_scope,
		delete_scope,
	};

	Kind kind;
	std::string_view from; // a whole name, or a first scope
	std::string_view to;   // the same; unused by delete_scope

	bool deletes() const { return kind == Kind::delete_scope; }
	bool applies_to(std::string_view name) const;

	// In the current memory context. Raises 42622 if the result is too long for a name.
	const char *new_name(std::string_view name) const;
};

} // namespace serialgrain
