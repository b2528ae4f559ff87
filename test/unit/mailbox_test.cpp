#include "core/counter/mailbox.h"

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

// Posts 0, 1, 2 and so on, then returns how many of them come out, in that order.
ActorIndex
pass_through(Mailbox &mailbox, ActorIndex count)
{
	ActorIndex received = 0;

	for (ActorIndex actor = 0; actor < count; actor++)
		mailbox.post(actor);
	for (ActorIndex actor = no_actor; mailbox.receive(actor); received++)
		EXPECT_EQ(actor, received);
	return received;
}

TEST(Mailbox, HasNewsOnlyWhileItHasEntries)
{
	Mailbox mailbox;
	ActorIndex actor = no_actor;

	EXPECT_FALSE(mailbox.has_news());
	mailbox.post(7);
	EXPECT_TRUE(mailbox.has_news());
	EXPECT_TRUE(mailbox.receive(actor));
	EXPECT_FALSE(mailbox.has_news());
}

TEST(Mailbox, HoldsItsCapacityAlsoAfterItsTagsWrap)
{
	Mailbox mailbox;

	for (std::size_t posted = 0; posted <= 2 * UINT16_MAX; posted += mailbox_capacity)
		ASSERT_EQ(pass_through(mailbox, mailbox_capacity), mailbox_capacity);
	EXPECT_FALSE(mailbox.take_overflow());
}

TEST(Mailbox, AnOverflowIsNewsUntilItIsTaken)
{
	Mailbox mailbox;

	EXPECT_EQ(pass_through(mailbox, mailbox_capacity + 1), mailbox_capacity);
	EXPECT_TRUE(mailbox.has_news());
	EXPECT_TRUE(mailbox.take_overflow());
	EXPECT_FALSE(mailbox.take_overflow());
	EXPECT_FALSE(mailbox.has_news());
}

} // namespace
} // namespace serialgrain
