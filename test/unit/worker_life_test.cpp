#include "core/counter/worker_life.h"

#include <gtest/gtest.h>

#include "../support/private_table.h"

namespace serialgrain
{
namespace
{

constexpr StoreId store = 1;

// A worker with one lease. The test plays its store, and the world outside.
class WorkerLifeTest : public testing::Test
{
protected:
	void SetUp() override
	{
		bool post = false;

		table.admit(0, store);
		ASSERT_EQ(table.activate({store, "a", 0}, handle), Lookup::found);
		table.submit(handle, {Verb::draw, 1}, 0, post);
		pass(1);
	}

	// Stops early when the state changes.
	WorkerState pass(Microseconds span)
	{
		const WorkerState before = life.state();

		for (const Microseconds end = now + span; now < end && life.state() == before;
			 now += retry_interval)
		{
			scheduler.gather({10 * longest_idle, 0}, now);
			while (Task *task = scheduler.next_task())
			{
				task->obstacle = obstacle;
				task->decide(row, {});
				if (obstacle == Obstacle::none)
					row = {row.version + 1, task->reserved, task->leased_from};
			}
			scheduler.publish(row.version, row.version);
			life.advance(circumstances, now);
		}
		return life.state();
	}

	PrivateTable table{{16, 1, 1, {}}};
	Scheduler scheduler{table, 0, [](CallerIndex) {}};
	WorkerLife life{scheduler, store, 0};
	Handle handle{};
	Row row;
	Obstacle obstacle = Obstacle::none;
	Circumstances circumstances{};
	Microseconds now = 0;
};

TEST_F(WorkerLifeTest, AnIdleWorkerSettlesAndGoes)
{
	EXPECT_EQ(pass(longest_idle - second), WorkerState::serving);
	EXPECT_EQ(pass(2 * second), WorkerState::departing);
	EXPECT_EQ(pass(tick), WorkerState::gone);
	EXPECT_TRUE(row.lease().empty());
}

TEST_F(WorkerLifeTest, OneThatIsOnlyAskedStaysIfARowIsLocked)
{
	obstacle = Obstacle::row_locked;
	circumstances.notice = Notice::asked;
	EXPECT_EQ(pass(1), WorkerState::departing);
	EXPECT_EQ(pass(1), WorkerState::serving);
	EXPECT_EQ(table.slot(0).actors, 1U);
}

TEST_F(WorkerLifeTest, OneThatIsOrderedTriesForAWhileAndThenAbandonsItsLeases)
{
	obstacle = Obstacle::row_locked;
	circumstances.notice = Notice::ordered;
	pass(1);
	EXPECT_EQ(pass(exit_patience - tick), WorkerState::departing);
	EXPECT_EQ(pass(2 * tick), WorkerState::gone);
	EXPECT_FALSE(row.lease().empty());
}

TEST_F(WorkerLifeTest, OneThatIsTerminatedSettlesAsSoonAsItCan)
{
	obstacle = Obstacle::table_locked;
	circumstances.terminated = true;
	pass(1);
	EXPECT_EQ(pass(exit_patience / 2), WorkerState::departing);
	obstacle = Obstacle::none;
	EXPECT_EQ(pass(tick), WorkerState::gone);
	EXPECT_TRUE(row.lease().empty());
}

TEST_F(WorkerLifeTest, ForADatabaseCommandItAbandonsLeasesAfterErrorsButNotForALock)
{
	obstacle = Obstacle::row_locked;
	circumstances.in_the_way = true;
	pass(1);
	EXPECT_EQ(pass(2 * exit_patience), WorkerState::serving);

	obstacle = Obstacle::error;
	pass(1);
	EXPECT_EQ(pass(2 * exit_patience), WorkerState::gone);
}

TEST_F(WorkerLifeTest, ItServesOtherNamesWhileAStoppedProcessKeepsItFromLeaving)
{
	const SpinLock::Guard stopped(handle.actor->lock());

	circumstances.store_dropped = true;
	pass(1);
	EXPECT_EQ(pass(1), WorkerState::serving);
	EXPECT_EQ(pass(tick), WorkerState::serving);
	EXPECT_EQ(table.activate({store, "b", 0}, handle), Lookup::found);
}

} // namespace
} // namespace serialgrain
