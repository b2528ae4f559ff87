// Which counters a call of rename(), delete_scope() or their like is about, and what it makes of
// their names.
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
		delete_name,
		delete_scope,
		delete_series,
	};

	Kind kind;
	std::string_view from; // a whole name, or a scope
	std::string_view to;   // the same, for a rename

	// A call that names a table is only about its series, but may be about each of its scope
	// columns. Any other is about first scopes.
	std::string_view series{};
	bool has_further_scopes = false;
	List *spared_series = NIL;

	bool deletes() const { return kind >= Kind::delete_name; }
	bool is_by_name() const { return kind == Kind::rename || kind == Kind::delete_name; }
	bool is_by_first_scope() const
	{
		return !is_by_name() && kind != Kind::delete_series && !has_further_scopes;
	}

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
