// Which counters a call of rename(), rename_scope() or delete_scope() is about, and what it makes
// of their names.
#pragma once

#include <cstdint>
#include <string_view>

#include "pg/server.h"

extern "C"
{
#include "nodes/pg_list.h"
}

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

// Lists of counter names hold C strings.
inline const char *
name_in(const ListCell &cell)
{
	return static_cast<const char *>(lfirst(&cell));
}

} // namespace serialgrain
