#include "core/counter/scheduler.h"

#include <map>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "../support/private_table.h"

namespace serialgrain
{
namespace
{

constexpr StoreId store = 1;
constexpr std::uint32_t actors = 2 * mailbox_capacity;
constexpr LeasePolicy policy{second, 1000};

using Callers = std::vector<CallerIndex>;

Callers woken;

// The test plays the callers and the store. The clock moves only when the test moves it.
class SchedulerTest : public testing::Test
{
protected:
	void SetUp() override
	{
		woken.clear();
		table.admit(0, store);
		work(); // the first sweep, so that the next is a tick away
	}

	Lookup look_up(const std::string &name, Handle &handle)
	{
		return table.activate(
			{store, name, static_cast<std::uint32_t>(std::hash<std::string>{}(name))}, handle);
	}

	Reply submit(CallerIndex caller, const std::string &name, Command command = {Verb::draw, 1})
	{
		Handle handle{};
		bool post = false;

		EXPECT_EQ(look_up(name, handle), Lookup::found);
		return table.submit(handle, command, caller, post);
	}

	void submit_one_name_each(CallerIndex callers)
	{
		for (CallerIndex caller = 0; caller < callers; caller++)
			submit(caller, std::to_string(caller));
	}

	// Issues 1 and 2, and leaves part of a lease unused.
	void make_busy(const std::string &name)
	{
		for (int draws = 0; draws < 2; draws++)
		{
			submit(0, name);
			work();
		}
		ASSERT_GT(rows[name].reserved, 2);
	}

	void write(Task &task)
	{
		const std::string name(table.name(task.actor));

		task.obstacle = locked.count(name) != 0 ? Obstacle::row_locked : Obstacle::none;
		task.decide(rows[name], table.stride());
		if (task.obstacle == Obstacle::none && task.write != Write::nothing)
			rows[name] = task.write == Write::put
							 ? Row{version + 1, task.reserved, task.leased_from}
							 : Row{};
	}

	void finish_batch()
	{
		while (Task *task = scheduler.next_task())
			write(*task);
		version++;
		scheduler.publish(version, version);
	}

	void write_batch()
	{
		if (scheduler.gather(policy, now))
			finish_batch();
	}

	// That many counters, which the next sweep will settle.
	void make_idle(CallerIndex count)
	{
		submit_one_name_each(count);
		work();
		pass(tick);
		now += policy.settle_after;
		woken.clear();
	}

	// As when the table cannot be opened.
	int failed_batches_in_a_sweep()
	{
		int failures = 0;

		do
		{
			if (scheduler.gather(policy, now))
			{
				scheduler.abandon();
				failures++;
			}
		} while (scheduler.sweeping());
		return failures;
	}

	// Until the worker would sleep.
	void work()
	{
		int batches = 0;

		do
		{
			ASSERT_LT(batches++, 100) << "the worker never rests";
			write_batch();
		} while (scheduler.has_work());
	}

	void pass(Microseconds span)
	{
		for (const Microseconds end = now + span; now < end; work())
			now = std::min(end, std::max(now + 1, scheduler.next_due()));
	}

	void depart()
	{
		scheduler.depart();
		while (scheduler.sweeping())
			write_batch();
	}

	Reply reply(CallerIndex caller) { return table.requests()[caller].reply(); }

	PrivateTable table{{actors, 1, actors, {}}};
	Scheduler scheduler{table, 0, [](CallerIndex caller) { woken.push_back(caller); }};
	std::map<std::string, Row> rows;
	std::set<std::string> locked;
	RowVersion version = no_row;
	Microseconds now = 0;
};

TEST_F(SchedulerTest, OneBatchServesManyCallersAndReservesExactly)
{
	submit(0, "a");
	submit(1, "a", {Verb::draw, 5});
	submit(2, "b");
	write_batch();
	EXPECT_EQ(woken, (Callers{0, 1, 2}));
	EXPECT_EQ(reply(1).value, 2);
	EXPECT_EQ(rows["a"].reserved, 6);
	EXPECT_EQ(scheduler.tally()[Event::lease], 2U);
	EXPECT_EQ(scheduler.tally()[Event::wait], 3U);
}

TEST_F(SchedulerTest, AnAbandonedBatchIssuesNothingAndIsTriedAgain)
{
	submit(0, "a");
	ASSERT_TRUE(scheduler.gather(policy, now));
	scheduler.abandon();
	EXPECT_EQ(reply(0).outcome, Outcome::pending);
	pass(retry_interval);
	EXPECT_EQ(reply(0).value, 1);
}

TEST_F(SchedulerTest, AFailedCommitIsNotRetriedAtOnceBecauseOneRowWasLocked)
{
	submit(0, "a");
	submit(1, "b");
	ASSERT_TRUE(scheduler.gather(policy, now));
	scheduler.next_task()->obstacle = Obstacle::row_locked;
	scheduler.abandon();
	work();
	EXPECT_EQ(reply(1).outcome, Outcome::pending);
	pass(retry_interval);
	EXPECT_EQ(reply(1).value, 1);
}

TEST_F(SchedulerTest, CommandsAndDrawsTakeEffectInTheirOrder)
{
	submit(0, "a");
	submit(1, "a", {Verb::advance, 50});
	submit(2, "a");
	submit(3, "a", {Verb::forget, 0});
	submit(4, "a");
	work();
	EXPECT_EQ(woken, (Callers{0, 1, 2, 3, 4}));
	EXPECT_EQ(reply(2).value, 51);
	EXPECT_EQ(reply(4).value, 1);
}

TEST_F(SchedulerTest, CallersBeyondAFullMailboxDoNotWaitForTheNextTick)
{
	constexpr CallerIndex callers = mailbox_capacity + 100;

	submit_one_name_each(callers);
	work();
	EXPECT_EQ(scheduler.tally()[Event::overflow], 1U);
	EXPECT_EQ(woken.size(), callers);
}

TEST_F(SchedulerTest, ALockedRowHoldsUpOnlyItsOwnCallers)
{
	locked = {"a"};
	submit(0, "a");
	submit(1, "b");
	work();
	EXPECT_EQ(woken, Callers{1});

	locked = {};
	pass(retry_interval);
	EXPECT_EQ(woken, (Callers{1, 0}));
}

TEST_F(SchedulerTest, AnIdleCounterIsSettledAndLeavesMemory)
{
	make_busy("a");
	pass(policy.settle_after - 1);
	EXPECT_EQ(scheduler.tally()[Event::settle], 0U);
	pass(2 * tick);
	EXPECT_EQ(scheduler.tally()[Event::settle], 1U);
	EXPECT_EQ(rows["a"].reserved, 2);
	EXPECT_EQ(table.free_actors(), actors);
}

TEST_F(SchedulerTest, SettlesShareATransactionWhileNobodyAsks)
{
	make_idle(tasks_per_source + 1);
	write_batch();
	EXPECT_EQ(scheduler.tally()[Event::settle], tasks_per_source);
}

TEST_F(SchedulerTest, ACallerJoinsABatchOfSettlesAndEndsIt)
{
	make_idle(100);
	ASSERT_TRUE(scheduler.gather(policy, now));
	for (int settles = 0; settles < 5; settles++)
		write(*scheduler.next_task());
	submit(0, "late");
	finish_batch();
	EXPECT_EQ(woken, Callers{0});
	EXPECT_EQ(reply(0).value, 1);
	EXPECT_EQ(scheduler.tally()[Event::settle], 5U);
}

TEST_F(SchedulerTest, SettlesKeepPaceWithCallersThatJoinEveryBatch)
{
	make_idle(100);
	for (int batch = 0; batch < 5; batch++)
	{
		ASSERT_TRUE(scheduler.gather(policy, now));
		for (CallerIndex caller = 0; caller < 10; caller++)
			submit(caller, std::to_string(batch) + " new " + std::to_string(caller));
		finish_batch();
	}
	EXPECT_EQ(woken.size(), 50U);
	EXPECT_GE(scheduler.tally()[Event::settle], 40U);
}

TEST_F(SchedulerTest, ASweepWhoseBatchesFailAtOnceNeedsFewOfThem)
{
	make_idle(2 * tasks_per_source);
	EXPECT_EQ(failed_batches_in_a_sweep(), 3);
}

TEST_F(SchedulerTest, ADepartureWhoseBatchesFailAtOnceNeedsFewOfThem)
{
	make_idle(2 * tasks_per_source);
	scheduler.depart();
	EXPECT_EQ(failed_batches_in_a_sweep(), 2);
}

TEST_F(SchedulerTest, EvictionMakesRoomAndSkipsNothing)
{
	make_busy("a");
	submit_one_name_each(actors - 1);
	work();
	pass(3 * eviction_interval);
	EXPECT_GT(table.free_actors(), actors / crowded_below);
	EXPECT_LT(table.free_actors(), actors / 2);
	EXPECT_EQ(scheduler.tally()[Event::eviction], table.free_actors());

	const Reply at_once = submit(0, "a");

	work();
	EXPECT_EQ(at_once.outcome == Outcome::done ? at_once.value : reply(0).value, 3);
}

TEST_F(SchedulerTest, ADepartureSettlesEveryActorAndDismissesItsCallers)
{
	Handle handle{};

	make_busy("a");
	submit(1, "a", {Verb::draw, 500});
	depart();
	EXPECT_EQ(rows["a"].reserved, 2);
	EXPECT_EQ(woken.back(), 1U);
	EXPECT_EQ(reply(1).outcome, Outcome::dismissed);
	EXPECT_EQ(look_up("a", handle), Lookup::no_worker);
}

TEST_F(SchedulerTest, AWorkerThatCannotSettleCanStay)
{
	make_busy("a");
	locked = {"a"};
	depart();
	EXPECT_EQ(table.slot(0).actors, 1U);

	scheduler.stay(store);
	EXPECT_EQ(submit(0, "a").value, 3);
	submit(1, "b");
	work();
	EXPECT_EQ(reply(1).value, 1);
}

TEST_F(SchedulerTest, ALeaseThatCannotBePublishedYetHoldsUpNoOtherName)
{
	Handle handle{};

	submit(0, "a");
	look_up("a", handle);
	ASSERT_TRUE(scheduler.gather(policy, now));
	scheduler.next_task()->decide({}, table.stride());
	{
		const SpinLock::Guard stopped(handle.actor->lock());

		scheduler.publish(++version, 1);
		submit(1, "b");
		pass(2 * retry_interval);
		EXPECT_EQ(woken, Callers{1});
	}
	pass(retry_interval);
	EXPECT_EQ(woken, (Callers{1, 0}));
	EXPECT_EQ(reply(0).value, 1);
}

TEST_F(SchedulerTest, SpentLeasesOnLockedRowsDoNotKeepEveryActor)
{
	submit_one_name_each(actors);
	work();
	for (const auto &row : rows)
		locked.insert(row.first);
	pass(3 * retry_interval);
	EXPECT_GT(table.free_actors(), 0U);
}

TEST_F(SchedulerTest, DiscardingInMidBatchLeavesNoCallerAndNoActor)
{
	make_busy("a");
	submit(1, "a", {Verb::reset, 0});
	ASSERT_TRUE(scheduler.gather(policy, now));
	scheduler.discard();
	EXPECT_EQ(woken.back(), 1U);
	EXPECT_EQ(reply(1).outcome, Outcome::dismissed);
	EXPECT_EQ(table.free_actors(), actors);
}

} // namespace
} // namespace serialgrain
