#include "core/counter/launch_queue.h"

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

int launches = 0;

// There are two slots, and a process is always to be had.
class LaunchQueueTest : public testing::Test
{
protected:
	void SetUp() override { launches = 0; }

	void call(StoreId store)
	{
		queue.call_worker(store, now, {[] { return ++launches > 0; }, [](SlotIndex) {}});
	}

	// The turns of the workers start again each time, as when they are asked to leave but cannot.
	void keep_calling(StoreId store, Microseconds span)
	{
		for (const Microseconds end = now + span; now < end; now += shortest_turn)
		{
			call(store);
			for (const SlotIndex slot : {0, 1})
				queue.keep_slot(slot, now);
			queue.note_use(0, now + 1);
		}
		call(store);
	}

	// Store 1 gets slot 0 and is used last, and store 2 gets slot 1.
	void fill_slots()
	{
		for (const StoreId store : {1, 2})
		{
			call(store);
			queue.take_slot(now);
		}
		queue.note_use(0, now + 1);
	}

	LaunchQueue queue{2};
	Microseconds now = 0;
};

TEST_F(LaunchQueueTest, AStoreGetsOneWorkerHoweverOftenItCalls)
{
	call(1);
	call(1);
	EXPECT_EQ(queue.store_at(queue.take_slot(now)), 1U);
	call(1);
	EXPECT_EQ(launches, 1);
	EXPECT_EQ(queue.take_slot(now), no_slot);
}

TEST_F(LaunchQueueTest, AProcessThatNeverArrivesIsReplaced)
{
	call(1);
	now += launch_patience + 1;
	call(1);
	EXPECT_EQ(launches, 2);
}

TEST_F(LaunchQueueTest, TheIdlestWorkerIsAskedOnceItHasHadItsTurn)
{
	fill_slots();
	call(3);
	EXPECT_EQ(queue.notice(1), Notice::none);
	now += shortest_turn;
	call(3);
	EXPECT_EQ(queue.notice(0), Notice::none);
	EXPECT_EQ(queue.notice(1), Notice::asked);

	queue.leave_slot(1);
	call(2);
	EXPECT_EQ(queue.store_at(queue.take_slot(now)), 3U);
}

TEST_F(LaunchQueueTest, AfterALongWaitAWorkerIsOrderedToLeaveUntilNobodyWaits)
{
	fill_slots();
	keep_calling(3, queue_patience);
	EXPECT_EQ(queue.notice(1), Notice::ordered);

	queue.leave_slot(0);
	queue.take_slot(now);
	EXPECT_EQ(queue.notice(1), Notice::asked);
}

TEST_F(LaunchQueueTest, AStoreWhoseCallerHasGoneStartsItsWaitAgain)
{
	fill_slots();
	call(3);
	now += queue_patience;
	call(3);
	EXPECT_EQ(queue.notice(1), Notice::asked);
}

TEST_F(LaunchQueueTest, AnOrderLapsesWhenItsCallerHasGone)
{
	fill_slots();
	keep_calling(3, queue_patience);
	queue.drop_uncalled(now + launch_patience);
	EXPECT_EQ(queue.notice(1), Notice::ordered);
	queue.drop_uncalled(now + launch_patience + 1);
	EXPECT_EQ(queue.notice(1), Notice::asked);
}

} // namespace
} // namespace serialgrain
