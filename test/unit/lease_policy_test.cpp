#include "core/counter/lease_policy.h"

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

constexpr LeasePolicy policy{second, 1'000'000};

TEST(LeasePolicy, AFirstLeaseHasNothingSpare)
{
	EXPECT_EQ(policy.spare(0, 0, 1, 0), 0);
}

TEST(LeasePolicy, ASlowCounterHasNothingSpare)
{
	EXPECT_EQ(policy.spare(0, 1, 1, 2 * second), 0);
}

TEST(LeasePolicy, ABurstGrowsItOneStepAtATime)
{
	EXPECT_EQ(policy.spare(0, 1, 1, 0), lease_growth);
	EXPECT_EQ(policy.spare(100, 50, 0, 1), 100 * lease_growth);
}

TEST(LeasePolicy, ItFollowsThePaceUpAndDown)
{
	EXPECT_EQ(policy.spare(400, 250, 0, second / 2), 500);
	EXPECT_EQ(policy.spare(100'000, 250, 0, second / 2), 500);
}

TEST(LeasePolicy, ABatchCountsOnlyIfAnotherFollows)
{
	EXPECT_EQ(policy.spare(0, 100'000, 1, 1), lease_growth);
	EXPECT_EQ(policy.spare(100, 100'050, 0, second), 100);
	EXPECT_EQ(policy.spare(0, 100'000, 100'000, 1), 100'000 * lease_growth);
}

TEST(LeasePolicy, MaxLeaseBoundsIt)
{
	EXPECT_EQ(policy.spare(policy.max_lease, max_number, max_batch, 0), policy.max_lease);
	EXPECT_EQ((LeasePolicy{second, 0}.spare(100, 100, 1, 1)), 0);
}

} // namespace
} // namespace serialgrain
