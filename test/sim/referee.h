// Knows where each counter should stand, and holds every answer against that.
//
// A draw must get exactly the next numbers, which rules out repeats, disorder and gaps alike. Only
// a crash or a worker's death may skip, and neither may go back past a number whose lease survived.
#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "database.h"

namespace serialgrain::sim
{

inline void
require(bool condition, const char *complaint)
{
	if (!condition)
		throw std::logic_error(complaint);
}

class Referee
{
public:
	Referee(const Database &database, const Dimensions &dimensions);

	void begin_call(CallerIndex caller, CounterId counter, const Command &command);
	void end_call(CallerIndex caller, const Reply &reply);

	// Each of these has just been committed.
	void note_command(CounterId counter, const Command &command, const Reply &reply);
	void note_edit(CounterId counter);
	void note_direct_draw(CounterId counter, Number after);

	void note_worker_death(StoreId store);
	void note_recovery();
	void require_exact_rows() const;

	std::uint64_t draws_checked() const { return draws_checked_; }

private:
	struct Draw
	{
		Lsn lsn;
		Number last;
	};

	// A counter's life between two commands or edits. A call that began before an edit may still
	// be served in the truncate count that the edit ended.
	struct Era
	{
		Lsn lsn;
		Number position;
		std::vector<Draw> draws;      // the first stands for the truncate count's start
		Number ceded_at = max_number; // a direct draw has taken the numbers after this
	};

	struct History
	{
		std::vector<Era> truncate_counts;
		std::size_t first_open = 0;
		std::optional<Reply> command_reply; // committed, and not yet passed on
	};

	struct Call
	{
		CounterId counter;
		Command command;
		std::size_t first_truncate_count;
	};

	void count_truncate(CounterId counter);
	void check_draw(const Call &call, const Reply &reply);
	void check_exhaustion(const Call &call) const;
	std::optional<Number> last_after(Number position, const Command &draw) const;

	const Database &database_;
	Stride stride_;
	std::array<History, counter_count> histories_;
	std::vector<Call> calls_;
	std::uint64_t draws_checked_ = 0;
};

} // namespace serialgrain::sim
