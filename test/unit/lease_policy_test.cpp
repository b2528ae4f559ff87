#include "core/counter/lease_policy.h"

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

constexpr LeasePolicy policy{second, 1'000'000};

TEST(LeasePolicy, AFirstLeaseHasNothingSpare)
{
	EXPECT_EQ(policy.spare(0, 0, 0), 0);
}

TEST(LeasePolicy, ASlowCounterHasNothingSpare)
{
	EXPECT_EQ(policy.spare(0, 1, 2 * second), 0);
}

TEST(LeasePolicy, ABurstGrowsItOneStepAtATime)
{
	EXPECT_EQ(policy.spare(0, 1, 0), lease_growth);
	EXPECT_EQ(policy.spare(100, 50, 1), 100 * lease_growth);
}

TEST(LeasePolicy, ItFollowsThePaceUpAndDown)
{
	EXPECT_EQ(policy.spare(400, 250, second / 2), 500);
	EXPECT_EQ(policy.spare(100'000, 250, second / 2), 500);
}

TEST(LeasePolicy, MaxLeaseBoundsIt)
{
	EXPECT_EQ(policy.spare(max_number, max_number, 0), policy.max_lease);
	EXPECT_EQ((LeasePolicy{second, 0}.spare(100, 100, 1)), 0);
}

} // namespace
} // namespace serialgrain
