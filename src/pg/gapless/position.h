// Where a gapless counter stands.
#pragma once

#include <optional>
#include <string_view>

#include "core/limits.h"

#include "pg/server.h"

extern "C"
{
#include "datatype/timestamp.h"
#include "utils/date.h"
}

namespace serialgrain
{

struct GaplessPosition
{
	Number last = 0;
	std::optional<Number>
		first{}; // above `last` if the counter was advanced and has issued nothing
	std::optional<DateADT> last_date{};
	std::optional<TimestampTz> rebuilt_at{};

	// Empty if it is to be read from the rows. Set it with set_last_seal().
	std::string_view last_seal{};

	// As a counter is that had no row. Nobody has said where it starts.
	bool is_blank() const { return last == 0 && !first; }
	bool has_issued() const { return last > 0 && first <= last; }

	// Takes `count` numbers within that range, or none, and returns the first.
	Number take(std::string_view counter, Number count, Number minvalue, Number maxvalue);

	// Counts those numbers as issued, whoever issued them. Their rows may have the latest seal.
	void cover(Number lowest, Number highest, std::optional<DateADT> latest_day);

	bool operator==(const GaplessPosition &other) const
	{
		return last == other.last && first == other.first && last_date == other.last_date &&
			   rebuilt_at == other.rebuilt_at && last_seal == other.last_seal;
	}
};

} // namespace serialgrain
