// Knows where each counter should stand, and holds every answer against that.
//
// A draw must get exactly the next numbers, which rules out repeats, disorder and gaps alike. Only
// a crash or an abandoned lease may skip, and neither may go back past a number whose lease
// survived. Each such gap must be in the table of skips by the counter's next draw.
//
// It also bounds what a crash could cost, whenever a lease is committed.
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
	void note_clearance(CallerIndex caller) { calls_[caller].is_cleared = true; }
	void require_clearance(CounterId counter) const;

	// Each of these has just been committed.
	void note_write(CounterId counter, const Task &task) const; // by the worker
	void note_command(CounterId counter, const Command &command, const Reply &reply);
	void note_lease(CounterId counter, const Task &task);
	void note_edit(CounterId counter);
	void note_ended_lease(CounterId counter, RowVersion version); // a live one, by an edit
	void note_takeover(CounterId counter, Number position);       // a direct draw or a rename

	void require_position(CounterId counter, Number position) const;
	void note_task_ended(CounterId counter, const Task &task);
	void note_postponed_skip(CounterId counter);
	void note_lost_lease(CounterId counter); // if it had one
	void note_recovery();

	// Once all is quiet.
	void require_exact_rows() const;
	void require_no_needless_skip() const;

	std::uint64_t draws_checked() const { return draws_checked_; }

private:
	struct Draw
	{
		Lsn lsn;
		Number last;
	};

	// A counter's life between two commands or edits. A call that began before an edit may still
	// be served in the era that the edit ended.
	struct Era
	{
		Lsn lsn;
		Number position;
		std::vector<Draw> draws;      // the first stands for the era's start
		Number ceded_at = max_number; // a takeover has gone on with the numbers after this
		std::vector<Draw> jumps{};    // to a floor, each made by the lease that begins there

		// For whoever has seen the leases up to `seen`.
		Number position_at(Lsn seen) const;
	};

	struct Gap
	{
		Skip numbers;
		Lsn lsn; // of the lease that it is the rest of
	};

	struct History
	{
		std::vector<Era> eras;
		std::size_t first_open = 0;
		std::optional<Reply> command_reply; // committed, and not yet passed on
		std::vector<Gap> gaps;
		Number highest_ceiling = 0;  // of all its draws
		Number spare = 0;            // of the latest lease
		Lsn changed_at = 0;          // by the latest command or edit
		bool may_have_skips = false; // a lease has ended without a settle
		bool postponed = false;      // the table of skips was locked when it was needed
	};

	struct Call
	{
		CounterId counter;
		Command command;
		std::size_t first_era;
		bool has_lacked_row; // at some time since the call began
		bool is_cleared = false;
	};

	Number position_of(CounterId counter) const;
	void check_lease_size(CounterId counter, const Task &task, Number ceiling) const;
	void begin_era(CounterId counter);
	void note_gap(CounterId counter, Number after);
	void check_gaps_are_explained(CounterId counter) const;
	void check_draw(const Call &call, const Reply &reply);
	void check_exhaustion(const Call &call) const;
	static void check_unknown(const Call &call);
	std::optional<Number> last_after(Number position, const Command &draw) const;

	const Database &database_;
	Stride stride_;
	std::array<History, counter_count> histories_;
	std::vector<Call> calls_;
	std::uint64_t draws_checked_ = 0;
};

} // namespace serialgrain::sim
