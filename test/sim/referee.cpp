#include "referee.h"

#include <algorithm>

namespace serialgrain::sim
{

namespace
{

bool
covers(const Skip &skip, const Skip &gap)
{
	return skip.after <= gap.after && gap.through <= skip.through;
}

} // namespace

Referee::Referee(const Database &database, const Dimensions &dimensions)
	: database_(database), stride_(dimensions.stride), calls_(dimensions.callers)
{
	for (CounterId counter = 0; counter < counter_count; counter++)
		begin_era(counter);
}

void
Referee::begin_call(CallerIndex caller, CounterId counter, const Command &command)
{
	calls_[caller] = {counter, command, histories_[counter].eras.size() - 1,
					  !database_.row(counter).exists()};
	if (command.verb == Verb::draw)
		histories_[counter].highest_ceiling =
			std::max(histories_[counter].highest_ceiling, command.ceiling);
}

void
Referee::end_call(CallerIndex caller, const Reply &reply)
{
	const Call &call = calls_[caller];
	History &history = histories_[call.counter];

	if (reply.outcome == Outcome::exhausted)
		return check_exhaustion(call);
	if (reply.outcome == Outcome::unknown)
		return check_unknown(call);
	if (reply.outcome != Outcome::done)
		return;
	if (call.command.verb == Verb::draw)
		return check_draw(call, reply);

	require(history.command_reply && history.first_open > call.first_era,
			"a command was answered but not run");
	require(reply.value == history.command_reply->value, "a command got another's answer");
	require(reply.lsn >= history.command_reply->lsn, "a command's LSN does not cover it");
	history.command_reply.reset();
}

void
Referee::require_clearance(CounterId counter) const
{
	require(std::any_of(calls_.begin(), calls_.end(),
						[=](const Call &call)
						{ return call.counter == counter && call.is_cleared; }),
			"the worker took a clearance that was meant for another counter");
}

void
Referee::note_write(CounterId counter, const Task &task) const
{
	const bool is_for_a_caller = task.goal == Goal::command || task.wanted > 0;

	require(task.reply.outcome != Outcome::unknown, "a counter was written, and called unknown");
	require(database_.replaced_row(counter).exists() ||
				(is_for_a_caller && task.command.may_create),
			"a row was created although no command allowed that");
}

void
Referee::note_command(CounterId counter, const Command &command, const Reply &reply)
{
	History &history = histories_[counter];
	Number position = command.amount;

	if (command.verb == Verb::advance)
		position = std::max(position, position_of(counter));
	require(database_.row(counter).reserved == position, "a command stored the wrong position");
	if (command.verb == Verb::forget)
		require(!database_.row(counter).exists(), "a forgotten counter has a row");
	else
		require(reply.value == position, "a command replied with the wrong position");

	begin_era(counter);
	history.changed_at = database_.end();
	history.first_open = history.eras.size() - 1;
	history.command_reply = Reply{reply.outcome, reply.value, database_.row(counter).version};
}

void
Referee::note_lease(CounterId counter, const Task &task)
{
	History &history = histories_[counter];
	const Row &row = database_.row(counter);
	Number ceiling = history.highest_ceiling;

	if (task.wanted > 0 && last_after(position_of(counter), task.command))
	{
		const Number start = task.command.floor - 1;

		require(row.lease().empty() || row.leased_from >= start || task.unrecorded_through != 0,
				"a crash would be blamed for the jump to a floor");
		history.eras.back().jumps.push_back({row.version, start});
		ceiling = task.command.ceiling;
	}
	check_lease_size(counter, task, ceiling);
	history.spare = task.spare;
}

// No lease lowers its row, so only one that has raised it is held to these bounds.
void
Referee::check_lease_size(CounterId counter, const Task &task, Number ceiling) const
{
	const History &history = histories_[counter];
	const __int128 wanted_up_to = position_of(counter) + __int128{task.wanted} * stride_.step;
	const __int128 ahead = database_.row(counter).reserved - wanted_up_to;

	if (ahead <= 0 || database_.row(counter).reserved == database_.replaced_row(counter).reserved)
		return;
	require(ahead * 10 <= ceiling - wanted_up_to,
			"a crash would cost more than a tenth of what is left of a range");
	require(ahead <= __int128{history.spare + task.wanted} * lease_growth * stride_.step,
			"a lease was inflated by a batch that is over");
}

void
Referee::note_edit(CounterId counter)
{
	histories_[counter].changed_at = database_.end();
	begin_era(counter);
}

// The edit decides where the counter goes on, even if the actor's worker has died since.
void
Referee::note_ended_lease(CounterId counter, RowVersion version)
{
	std::vector<Gap> &gaps = histories_[counter].gaps;

	if (!gaps.empty() && gaps.back().lsn == version)
		gaps.pop_back();
}

void
Referee::require_position(CounterId counter, Number position) const
{
	require(position_of(counter) == position, "a takeover would skip or repeat numbers");
}

void
Referee::note_takeover(CounterId counter, Number position)
{
	Era &era = histories_[counter].eras.back();

	require(era.draws.back().last <= position, "a takeover repeated a number");
	era.ceded_at = position;
}

// An actor whose lease is spent may be evicted although its row cannot be settled.
void
Referee::note_task_ended(CounterId counter, const Task &task)
{
	if (task.goal == Goal::settle && task.obstacle != Obstacle::none)
		histories_[counter].may_have_skips = true;
}

void
Referee::note_postponed_skip(CounterId counter)
{
	histories_[counter].postponed = true;
}

void
Referee::note_lost_lease(CounterId counter)
{
	const Number position = position_of(counter);

	require(database_.row(counter).reserved >= position, "a number was not reserved");
	note_gap(counter, position);
	histories_[counter].eras.back().position = database_.row(counter).reserved;
}

// A caller commits once the log is flushed up to its reply's LSN, so any of these may have.
void
Referee::note_recovery()
{
	for (CounterId counter = 0; counter < counter_count; counter++)
	{
		History &history = histories_[counter];

		while (history.eras.back().lsn > database_.end())
			history.eras.pop_back();
		while (!history.gaps.empty() && history.gaps.back().lsn > database_.end())
			history.gaps.pop_back();

		Number issued = 0;

		for (const Draw &draw : history.eras.back().draws)
			if (draw.lsn <= database_.end())
				issued = draw.last;
		for (const Draw &jump : history.eras.back().jumps)
			if (jump.lsn <= database_.end())
				issued = std::max(issued, jump.last);
		require(issued <= database_.row(counter).reserved,
				"a crash would repeat a committed number");

		// Earlier gaps have been accounted for.
		for (const Gap &gap : history.gaps)
			if (gap.lsn >= history.eras.back().lsn)
				issued = std::max(issued, gap.numbers.through);
		note_gap(counter, issued);
		history.eras.clear();
		history.first_open = 0;
		begin_era(counter);
	}
}

void
Referee::require_exact_rows() const
{
	for (CounterId counter = 0; counter < counter_count; counter++)
		require(database_.row(counter).reserved == position_of(counter),
				"a quiet counter's row is not exact");
}

void
Referee::require_no_needless_skip() const
{
	for (const RecordedSkip &recorded : database_.skips())
		require(histories_[recorded.counter].may_have_skips,
				"a skip was recorded although no lease was cut short");
	for (CounterId counter = 0; counter < counter_count; counter++)
		require(database_.row(counter).lease().empty() || histories_[counter].may_have_skips,
				"a quiet counter's row still shows a lease");
}

// The counter goes on from its row, and has issued nothing above `after`.
void
Referee::note_gap(CounterId counter, Number after)
{
	const Row &row = database_.row(counter);
	const Skip gap{after, row.reserved};

	histories_[counter].may_have_skips |= !row.lease().empty();
	if (gap.empty())
		return;
	require(covers(row.lease(), gap), "a gap lies outside the lease that its row shows");
	histories_[counter].gaps.push_back({gap, row.version});
}

// While the table of skips is locked the row stands in for it, until a command or an edit.
void
Referee::check_gaps_are_explained(CounterId counter) const
{
	const History &history = histories_[counter];

	for (const Gap &gap : history.gaps)
	{
		const bool recorded =
			std::any_of(database_.skips().begin(), database_.skips().end(),
						[&](const RecordedSkip &each)
						{ return each.counter == counter && covers(each.skip, gap.numbers); });

		require(recorded ||
					(history.postponed && (covers(database_.row(counter).lease(), gap.numbers) ||
										   history.changed_at > gap.lsn)),
				"a draw followed a gap that no skip explains");
	}
}

Number
Referee::Era::position_at(Lsn seen) const
{
	Number result = position;

	for (const Draw &jump : jumps)
		if (jump.lsn <= seen)
			result = std::max(result, jump.last);
	return result;
}

Number
Referee::position_of(CounterId counter) const
{
	return histories_[counter].eras.back().position_at(database_.end());
}

void
Referee::begin_era(CounterId counter)
{
	const Draw start{database_.end(), database_.row(counter).reserved};

	histories_[counter].eras.push_back({start.lsn, start.last, {start}});
	for (Call &call : calls_)
		call.has_lacked_row |= call.counter == counter && !database_.row(counter).exists();
}

void
Referee::check_draw(const Call &call, const Reply &reply)
{
	History &history = histories_[call.counter];
	std::size_t index = history.eras.size() - 1;

	while (index > 0 && history.eras[index].lsn > reply.lsn)
		index--;
	require(index >= std::max(call.first_era, history.first_open),
			"a draw used a lease that a command or an edit had ended");
	history.first_open = index;

	Era &era = history.eras[index];
	const std::optional<Number> last = last_after(era.position_at(reply.lsn), call.command);

	require(reply.value > era.position, "a number was repeated");
	require(last.has_value(), "a draw passed its ceiling");
	require(reply.value + __int128{call.command.amount - 1} * stride_.step == *last,
			"a draw skipped numbers, or took another node's");
	require(*last <= era.ceded_at, "a draw repeated a number after a takeover");
	check_gaps_are_explained(call.counter);

	era.position = *last;
	era.draws.push_back({reply.lsn, *last});
	draws_checked_++;
}

void
Referee::check_exhaustion(const Call &call) const
{
	const std::vector<Era> &eras = histories_[call.counter].eras;

	require(std::any_of(eras.begin() + call.first_era, eras.end(),
						[&](const Era &era)
						{ return !last_after(era.position_at(database_.end()), call.command); }),
			"a counter with numbers left was called exhausted");
}

void
Referee::check_unknown(const Call &call)
{
	require(!call.command.may_create, "a command that may create its counter did not");
	require(call.has_lacked_row, "a counter that has a row was called unknown");
}

// By counting, so as not to share a mistake with Stride.
std::optional<Number>
Referee::last_after(Number position, const Command &draw) const
{
	auto last = std::max<std::uint64_t>(static_cast<std::uint64_t>(position) + 1, draw.floor);
	const auto step = static_cast<std::uint64_t>(stride_.step);

	while (last % step != stride_.node % step)
		last++;
	last += (draw.amount - 1) * step;
	if (last > static_cast<std::uint64_t>(draw.ceiling))
		return std::nullopt;
	return static_cast<Number>(last);
}

} // namespace serialgrain::sim
