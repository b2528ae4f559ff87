#include "core/counter/counter.h"

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

Number
count_by_ones(const Stride &stride, Number position, Number count)
{
	while (count > 0)
		if (++position % stride.step == stride.node % stride.step)
			count--;
	return position;
}

TEST(Stride, AgreesWithCountingByOnes)
{
	for (Number step = 1; step <= 5; step++)
		for (Number node = 1; node <= step; node++)
			for (Number position = 0; position <= 12; position++)
				for (Number count = 1; count <= 4; count++)
				{
					const Stride stride{step, node};
					Number last = 0;

					ASSERT_TRUE(stride.last_of(position, count, last));
					ASSERT_EQ(last, count_by_ones(stride, position, count));
					ASSERT_EQ(stride.first_of(last, count), count_by_ones(stride, position, 1));
				}
}

TEST(Stride, ReachesTheLargestNumberAndNoFurther)
{
	const Stride odd{2, 1};
	const Stride even{2, 2};
	Number last = 0;

	EXPECT_TRUE(odd.last_of(max_number - 1, 1, last));
	EXPECT_EQ(last, max_number);
	EXPECT_FALSE(odd.last_of(max_number, 1, last));
	EXPECT_FALSE(even.last_of(max_number - 1, 1, last));
	EXPECT_FALSE(Stride{}.last_of(max_number - max_batch + 1, max_batch, last));
}

TEST(Apply, ADrawCreatesTheCounterAndRepliesWithTheFirstNumber)
{
	Counter counter{false, 0};
	const Reply reply = apply({Verb::draw, 3}, {4, 2}, counter);

	EXPECT_EQ(reply.outcome, Outcome::done);
	EXPECT_EQ(reply.value, 2);
	EXPECT_TRUE(counter.exists);
	EXPECT_EQ(counter.position, 10);
}

TEST(Apply, ACommandThatMayNotCreateNeedsACounter)
{
	for (const Verb verb : {Verb::draw, Verb::advance, Verb::reset, Verb::forget})
	{
		const Command command{verb, 5, max_number, 1, false};
		Counter absent{false, 0};
		Counter unused{true, 0};

		EXPECT_EQ(apply(command, {}, absent).outcome, Outcome::unknown);
		EXPECT_FALSE(absent.exists);
		EXPECT_EQ(absent.position, 0);
		EXPECT_EQ(apply(command, {}, unused).outcome, Outcome::done);
	}
}

TEST(Apply, ABatchThatPassesItsCeilingTakesNothing)
{
	Counter counter{true, 97};

	EXPECT_EQ(apply({Verb::draw, 3, 99}, {}, counter).outcome, Outcome::exhausted);
	EXPECT_EQ(apply({Verb::draw, 2, 99}, {}, counter).value, 98);
}

TEST(Apply, ADrawNeverWraps)
{
	Counter counter{true, max_number};

	EXPECT_EQ(apply({Verb::draw, 1}, {}, counter).outcome, Outcome::exhausted);
	EXPECT_EQ(counter.position, max_number);
}

TEST(Apply, AdvanceOnlyRaises)
{
	Counter counter{false, 0};

	EXPECT_EQ(apply({Verb::advance, 50}, {}, counter).value, 50);
	EXPECT_TRUE(counter.exists);
	EXPECT_EQ(apply({Verb::advance, 7}, {}, counter).value, 50);
	EXPECT_EQ(counter.position, 50);
}

TEST(Apply, ResetLowersToo)
{
	Counter counter{true, 50};

	EXPECT_EQ(apply({Verb::reset, 7}, {}, counter).value, 7);
	EXPECT_EQ(counter.position, 7);
}

TEST(Apply, ForgetRepliesWhetherTheCounterExisted)
{
	Counter counter{true, 50};

	EXPECT_EQ(apply({Verb::forget, 0}, {}, counter).value, 1);
	EXPECT_EQ(apply({Verb::forget, 0}, {}, counter).value, 0);
	EXPECT_EQ(apply({Verb::draw, 1}, {}, counter).value, 1);
}

} // namespace
} // namespace serialgrain
