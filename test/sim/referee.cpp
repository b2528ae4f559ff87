#include "referee.h"

#include <algorithm>

namespace serialgrain::sim
{

Referee::Referee(const Database &database, const Dimensions &dimensions)
	: database_(database), stride_(dimensions.stride), calls_(dimensions.callers)
{
	for (CounterId counter = 0; counter < counter_count; counter++)
		count_truncate(counter);
}

void
Referee::begin_call(CallerIndex caller, CounterId counter, const Command &command)
{
	calls_[caller] = {counter, command, histories_[counter].truncate_counts.size() - 1};
}

void
Referee::end_call(CallerIndex caller, const Reply &reply)
{
	const Call &call = calls_[caller];
	History &history = histories_[call.counter];

	if (reply.outcome == Outcome::pending || reply.outcome == Outcome::dismissed)
		return;
	if (reply.outcome == Outcome::exhausted)
		return check_exhaustion(call);
	if (call.command.verb == Verb::draw)
		return check_draw(call, reply);

	require(history.command_reply && history.first_open > call.first_truncate_count,
			"a command was answered but not run");
	require(reply.value == history.command_reply->value, "a command got another's answer");
	require(reply.lsn >= history.command_reply->lsn, "a command's LSN does not cover it");
	history.command_reply.reset();
}

void
Referee::note_command(CounterId counter, const Command &command, const Reply &reply)
{
	History &history = histories_[counter];
	Number position = command.amount;

	if (command.verb == Verb::advance)
		position = std::max(position, history.truncate_counts.back().position);
	require(database_.row(counter).reserved == position, "a command stored the wrong position");
	if (command.verb == Verb::forget)
		require(!database_.row(counter).exists(), "a forgotten counter has a row");
	else
		require(reply.value == position, "a command replied with the wrong position");

	count_truncate(counter);
	history.first_open = history.truncate_counts.size() - 1;
	history.command_reply = Reply{reply.outcome, reply.value, database_.row(counter).version};
}

void
Referee::note_edit(CounterId counter)
{
	count_truncate(counter);
}

void
Referee::note_direct_draw(CounterId counter, Number after)
{
	Era &truncate_count = histories_[counter].truncate_counts.back();

	require(truncate_count.draws.back().last <= after, "a direct draw repeated a number");
	truncate_count.ceded_at = after;
	count_truncate(counter);
}

void
Referee::note_worker_death(StoreId store)
{
	for (CounterId counter = 0; counter < counter_count; counter++)
	{
		Number &position = histories_[counter].truncate_counts.back().position;

		if (key_of(counter).store != store)
			continue;
		require(database_.row(counter).reserved >= position, "a number was not reserved");
		position = database_.row(counter).reserved;
	}
}

// A caller commits once the log is flushed up to its reply's LSN, so any of these may have.
void
Referee::note_recovery()
{
	for (CounterId counter = 0; counter < counter_count; counter++)
	{
		History &history = histories_[counter];

		while (history.truncate_counts.back().lsn > database_.end())
			history.truncate_counts.pop_back();
		for (const Draw &draw : history.truncate_counts.back().draws)
			require(draw.lsn > database_.end() || draw.last <= database_.row(counter).reserved,
					"a crash would repeat a committed number");
		history.truncate_counts.clear();
		history.first_open = 0;
		count_truncate(counter);
	}
}

void
Referee::require_exact_rows() const
{
	for (CounterId counter = 0; counter < counter_count; counter++)
		require(database_.row(counter).reserved ==
					histories_[counter].truncate_counts.back().position,
				"a quiet counter's row is not exact");
}

void
Referee::count_truncate(CounterId counter)
{
	const Draw start{database_.end(), database_.row(counter).reserved};

	histories_[counter].truncate_counts.push_back({start.lsn, start.last, {start}});
}

void
Referee::check_draw(const Call &call, const Reply &reply)
{
	History &history = histories_[call.counter];
	std::size_t index = history.truncate_counts.size() - 1;

	while (index > 0 && history.truncate_counts[index].lsn > reply.lsn)
		index--;
	require(index >= std::max(call.first_truncate_count, history.first_open),
			"a draw used a lease that a command or an edit had ended");
	history.first_open = index;

	Era &truncate_count = history.truncate_counts[index];
	const std::optional<Number> last = last_after(truncate_count.position, call.command);

	require(reply.value > truncate_count.position, "a number was repeated");
	require(last.has_value(), "a draw passed its ceiling");
	require(reply.value + __int128{call.command.amount - 1} * stride_.step == *last,
			"a draw skipped numbers, or took another node's");
	require(*last <= truncate_count.ceded_at, "a draw repeated a number of a direct draw");

	truncate_count.position = *last;
	truncate_count.draws.push_back({reply.lsn, *last});
	draws_checked_++;
}

void
Referee::check_exhaustion(const Call &call) const
{
	const std::vector<Era> &truncate_counts = histories_[call.counter].truncate_counts;

	require(std::any_of(truncate_counts.begin() + call.first_truncate_count, truncate_counts.end(),
						[&](const Era &truncate_count)
						{ return !last_after(truncate_count.position, call.command); }),
			"a counter with numbers left was called exhausted");
}

// By counting, so as not to share a mistake with Stride.
std::optional<Number>
Referee::last_after(Number position, const Command &draw) const
{
	auto last = static_cast<std::uint64_t>(position) + 1;
	const auto step = static_cast<std::uint64_t>(stride_.step);

	while (last % step != stride_.node % step)
		last++;
	last += (draw.amount - 1) * step;
	if (last > static_cast<std::uint64_t>(draw.ceiling))
		return std::nullopt;
	return static_cast<Number>(last);
}

} // namespace serialgrain::sim
