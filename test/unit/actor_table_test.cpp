#include "core/counter/actor_table.h"

#include <string>

#include <gtest/gtest.h>

#include "../support/private_table.h"

namespace serialgrain
{
namespace
{

// Stores 1 and 2 have a slot each. Every key falls into the same bucket.
class ActorTableTest : public testing::Test
{
protected:
	void SetUp() override
	{
		table.admit(0, 1);
		table.admit(1, 2);
	}

	Lookup look_up(std::string_view name, StoreId store = 1)
	{
		return table.activate({store, name, 0}, handle);
	}

	Handle activate(std::string_view name, StoreId store = 1)
	{
		EXPECT_EQ(look_up(name, store), Lookup::found);
		return handle;
	}

	void remove(const Handle &victim)
	{
		ASSERT_TRUE(table.retire(victim.index, Retire::if_unused));
		ASSERT_EQ(victim.actor->dismiss_next(table.requests()), no_caller);
		ASSERT_TRUE(table.release(victim.index));
	}

	PrivateTable table{{3, 2, 1, {}}};
	Handle handle{};
	ActorView view{};
	bool post = false;
};

TEST_F(ActorTableTest, ANameHasOneActorInEachStore)
{
	const Handle one = activate("a", 1);
	const Handle other = activate("a", 2);

	EXPECT_NE(one.index, other.index);
	EXPECT_EQ(activate("a", 1).index, one.index);
	EXPECT_TRUE(table.belongs(one.index, 0));
	EXPECT_TRUE(table.belongs(other.index, 1));
}

TEST_F(ActorTableTest, NamesAreKeptWholeAndComparedByteForByte)
{
	const std::string longest(max_name_bytes, 'a');

	for (const std::string &name : {longest, longest.substr(1), longest.substr(1) + "A"})
		EXPECT_EQ(table.name(activate(name).index), name);
	EXPECT_EQ(table.free_actors(), 0U);
}

TEST_F(ActorTableTest, ASlotThatStopsAdmittingKeepsItsActorsAndGainsNone)
{
	activate("a");
	table.admit(0, no_store);
	EXPECT_EQ(look_up("a"), Lookup::found);
	EXPECT_EQ(look_up("b"), Lookup::no_worker);
	EXPECT_EQ(table.slot(0).actors, 1U);
}

TEST_F(ActorTableTest, AFullTableHasRoomAgainAfterARelease)
{
	const Handle first = activate("a");
	const Handle middle = activate("b");
	const Handle last = activate("c");

	EXPECT_EQ(look_up("d"), Lookup::no_room);
	remove(middle);
	EXPECT_FALSE(table.belongs(middle.index, 0));
	EXPECT_EQ(activate("d").index, middle.index);
	EXPECT_EQ(activate("a").index, first.index);
	EXPECT_EQ(activate("c").index, last.index);
}

TEST_F(ActorTableTest, AnOldHandleCannotReachTheNextNameInItsPlace)
{
	const Handle old = activate("a");

	remove(old);
	ASSERT_EQ(activate("b").index, old.index);
	EXPECT_EQ(table.try_draw(old, {Verb::draw, 1}, post).outcome, Outcome::dismissed);
	EXPECT_EQ(table.submit(old, {Verb::draw, 1}, 0, post).outcome, Outcome::dismissed);
}

TEST_F(ActorTableTest, AWaitingCallerIsPostedToItsOwnSlot)
{
	ActorIndex posted = no_actor;

	EXPECT_EQ(table.submit(activate("a", 2), {Verb::draw, 1}, 0, post).outcome, Outcome::pending);
	EXPECT_TRUE(post);
	EXPECT_FALSE(table.slot(0).mailbox.has_news());
	EXPECT_TRUE(table.slot(1).mailbox.receive(posted));
	EXPECT_EQ(posted, handle.index);
}

TEST_F(ActorTableTest, ViewingActivatesNothing)
{
	EXPECT_EQ(table.view({1, "a", 0}, view), Lookup::absent);
	EXPECT_EQ(table.free_actors(), 3U);
	activate("a");
	EXPECT_EQ(table.view({1, "a", 0}, view), Lookup::found);
}

TEST_F(ActorTableTest, AnOnlookerSeesOnlyTheLiveActorsOfItsStore)
{
	const Handle actor = activate("secret");
	char name[max_name_bytes];
	std::size_t length = 0;

	EXPECT_EQ(table.view(actor.index, 2, view, name, length), Lookup::absent);
	ASSERT_EQ(table.view(actor.index, 1, view, name, length), Lookup::found);
	EXPECT_EQ(std::string_view(name, length), "secret");
	remove(actor);
	EXPECT_EQ(table.view(actor.index, 1, view, name, length), Lookup::absent);
}

} // namespace
} // namespace serialgrain
