#include "core/counter/task.h"

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

constexpr Row own_row{5, 100};
constexpr Row edited_row{6, 20};

// For an actor that has issued 40 of the numbers that `own_row` reserves.
Task
planned(Goal goal)
{
	Task task{};

	task.goal = goal;
	task.version = own_row.version;
	task.last = 40;
	return task;
}

Task
decide_lease(Number wanted, Number spare, const Row &row, const Stride &stride = {})
{
	Task task = planned(Goal::lease);

	task.wanted = wanted;
	task.spare = spare;
	task.decide(row, stride);
	return task;
}

Task
decide_command(const Command &command, const Row &row)
{
	Task task = planned(Goal::command);

	task.command = command;
	task.decide(row, {});
	return task;
}

TEST(Task, ALeaseReservesWhatIsWantedAndTheSpare)
{
	EXPECT_EQ(decide_lease(70, 30, own_row).write, Write::put);
	EXPECT_EQ(decide_lease(70, 30, own_row).reserved, 140);
	EXPECT_EQ(decide_lease(70, 30, own_row, {4, 4}).reserved, 440);
}

TEST(Task, NoRowIsWrittenForACallerWhoMayNotCreateIt)
{
	for (const Verb verb : {Verb::draw, Verb::advance, Verb::reset, Verb::forget})
		for (const Row &row : {Row{}, edited_row})
		{
			Task task = planned(verb == Verb::draw ? Goal::lease : Goal::command);

			task.command = {verb, 1, max_number, 1, false};
			task.wanted = verb == Verb::draw ? 1 : 0;
			task.decide(row, {});
			EXPECT_EQ(task.reply.outcome == Outcome::unknown, !row.exists());
			EXPECT_EQ(task.write == Write::nothing, !row.exists());
		}
}

TEST(Task, ALeaseNeverLowersTheRow)
{
	EXPECT_EQ(decide_lease(1, 2, own_row).reserved, own_row.reserved);
}

TEST(Task, ALeaseStopsAtTheLargestNumber)
{
	EXPECT_EQ(decide_lease(5, 0, {6, max_number - 2}).reserved, max_number);
}

TEST(Task, AnEditedRowPrevailsAndIsLeasedExactly)
{
	const Task task = decide_lease(3, 30, edited_row);

	EXPECT_TRUE(task.edited);
	EXPECT_EQ(task.position, 20);
	EXPECT_EQ(task.reserved, 23);
}

TEST(Task, AnEditThatKeepsTheValueIsStillAnEdit)
{
	EXPECT_EQ(decide_lease(1, 0, {6, own_row.reserved}).position, own_row.reserved);
}

TEST(Task, ADeletedRowComesBackOnlyForADraw)
{
	EXPECT_EQ(decide_lease(0, 30, {}).write, Write::nothing);
	EXPECT_EQ(decide_lease(1, 30, {}).reserved, 1);
}

TEST(Task, ASettleLowersOnlyItsOwnRow)
{
	Task task = planned(Goal::settle);

	task.decide(own_row, {});
	EXPECT_EQ(task.write, Write::put);
	EXPECT_EQ(task.reserved, 40);
	task.decide(edited_row, {});
	EXPECT_EQ(task.write, Write::nothing);
}

TEST(Task, ACommandStartsFromTheLastNumberIssuedAndEndsTheLease)
{
	const Task task = decide_command({Verb::advance, 10}, own_row);

	EXPECT_EQ(task.reply.value, 40);
	EXPECT_EQ(task.reserved, 40);
	EXPECT_EQ(decide_command({Verb::advance, 10}, edited_row).reply.value, 20);
}

TEST(Task, ALeaseStartsAtTheFloorOfTheFirstCaller)
{
	Task task = planned(Goal::lease);

	task.wanted = 1;
	task.command = {Verb::draw, 1, max_number, 1000};
	task.decide(own_row, {4, 2});
	EXPECT_EQ(task.reserved, 1002);
	EXPECT_EQ(task.leased_from, 999);
}

TEST(Task, TheSpareIsAtMostATenthOfWhatIsLeftOfTheRange)
{
	const auto reserved_below = [](Number ceiling, const Stride &stride)
	{
		Task task = planned(Goal::lease);

		task.wanted = 100;
		task.spare = 1000;
		task.ceiling = ceiling;
		task.decide(own_row, stride);
		return task.reserved;
	};

	EXPECT_EQ(reserved_below(1140, {}), 240);
	EXPECT_EQ(reserved_below(149, {}), 140);
	EXPECT_EQ(reserved_below(10, {}), 140);
	EXPECT_EQ(reserved_below(4440, {4, 4}), 840);
}

TEST(Task, NothingIsReservedForADrawThatCannotFit)
{
	Task task = planned(Goal::lease);

	task.wanted = 1;
	task.command = {Verb::draw, 1, edited_row.reserved};
	task.decide(edited_row, {});
	EXPECT_EQ(task.reserved, edited_row.reserved);
	EXPECT_EQ(task.leased_from, not_leased);
}

TEST(Task, OnlyALeaseThatNoActorHoldsIsASkip)
{
	const Task task = decide_lease(1, 0, {6, 100, 30});

	EXPECT_EQ(task.skip.after, 30);
	EXPECT_EQ(task.skip.through, 100);
	EXPECT_EQ(task.leased_from, 100);
	EXPECT_TRUE(decide_lease(1, 0, {own_row.version, 100, 30}).skip.empty());
	EXPECT_TRUE(decide_lease(1, 0, edited_row).skip.empty());
}

TEST(Task, APostponedSkipStaysInTheRowForTheNextTask)
{
	Task first = decide_lease(1, 0, {6, 35, 30});
	Task next = planned(Goal::settle);

	first.postpone_skip();
	next.unrecorded_through = first.unrecorded_through;
	next.decide({own_row.version, 100, first.leased_from}, {});
	EXPECT_TRUE(first.skip.empty());
	EXPECT_EQ(next.skip.after, 30);
	EXPECT_EQ(next.skip.through, 35);
	EXPECT_EQ(next.leased_from, not_leased);
}

TEST(Task, ForgetErasesTheRowIfThereIsOne)
{
	EXPECT_EQ(decide_command({Verb::forget, 0}, own_row).write, Write::erase);
	EXPECT_EQ(decide_command({Verb::forget, 0}, {}).write, Write::nothing);
}

} // namespace
} // namespace serialgrain
