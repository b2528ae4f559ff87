#include "core/counter/actor.h"

#include <array>

#include <gtest/gtest.h>

namespace serialgrain
{
namespace
{

// An actor that has issued 1 to 10 out of a lease of 90. The test plays its worker.
class ActorTest : public testing::Test
{
protected:
	static constexpr LeasePolicy policy{second, 1000};

	void SetUp() override
	{
		actor.activate();
		submit(0, {Verb::draw, 10});

		Task first = plan();

		first.spare = 80;
		publish(first);
		serve_next();
		post = false;
	}

	Reply draw(Number count = 1, Number ceiling = max_number)
	{
		return actor.try_draw(generation, edit_count, {Verb::draw, count, ceiling}, {}, post);
	}

	Reply submit(CallerIndex caller, const Command &command)
	{
		return actor.submit(generation, edit_count, command, {}, requests.data(), caller, post);
	}

	Task plan(Visit visit = Visit::mail)
	{
		return actor.plan(visit, requests.data(), policy, {}, now);
	}

	// The commit's LSN is ten times the row's new version.
	CallerIndex publish(Task task)
	{
		task.decide(row, {});
		if (task.reply.outcome != Outcome::unknown)
			row = {row.version + 1, task.reserved, task.leased_from};
		task.edit_count = edit_count;
		task.new_version = row.version;
		task.lsn = 10 * Lsn{row.version};

		CallerIndex answered = no_caller;

		EXPECT_TRUE(actor.publish(task, {}, requests.data(), answered));
		return answered;
	}

	CallerIndex serve_next() { return actor.serve_next({}, requests.data()); }
	Obstacle withdraw(CallerIndex caller) { return actor.withdraw(requests.data(), caller); }

	ActorView view(Look look = Look::only)
	{
		ActorView result{};

		EXPECT_TRUE(actor.view(edit_count, look, result));
		return result;
	}

	Actor actor;
	const Generation generation = actor.generation();
	std::atomic<EditCount> edit_count{1};
	std::array<Request, 3> requests;
	Row row;
	Microseconds now = 0;
	bool post = false;
};

TEST_F(ActorTest, DrawsUpToItsLimitAndNoFurther)
{
	EXPECT_EQ(draw(81).outcome, Outcome::pending);
	EXPECT_EQ(draw(80).value, 11);
	EXPECT_EQ(draw().outcome, Outcome::pending);
}

TEST_F(ActorTest, ADrawCarriesTheLsnOfItsLease)
{
	EXPECT_EQ(draw().lsn, 10 * row.version);
}

TEST_F(ActorTest, ADrawThatPassesItsCeilingTakesNothing)
{
	EXPECT_EQ(draw(5, 14).outcome, Outcome::exhausted);
	EXPECT_EQ(draw(4, 14).value, 11);
}

TEST_F(ActorTest, AsksOnceForAnExtensionWhenHalfTheLeaseIsGone)
{
	draw(40);
	EXPECT_FALSE(post);
	draw();
	EXPECT_TRUE(post);
	post = false;
	draw();
	EXPECT_FALSE(post);
	EXPECT_TRUE(actor.wants_worker());
}

TEST_F(ActorTest, DrawsGoOnDuringAnExtension)
{
	draw(50);

	const Task task = plan();

	ASSERT_EQ(task.goal, Goal::lease);
	EXPECT_EQ(draw().value, 61);
	publish(task);
	EXPECT_EQ(draw(100).value, 62);
}

TEST_F(ActorTest, AnExtensionKeepsToTheNearestEndOfARangeUntilThatIsReached)
{
	draw(50, 460);
	publish(plan());
	EXPECT_EQ(row.reserved, 100);

	draw(40);
	publish(plan());
	EXPECT_EQ(row.reserved, 136);

	submit(0, {Verb::draw, 360});
	publish(plan());
	serve_next();
	submit(0, {Verb::draw, 100});
	publish(plan());
	EXPECT_GT(row.reserved, 560);
}

TEST_F(ActorTest, ALeaseThatBeginsAtAFloorIssuesNothingBelowIt)
{
	submit(0, {Verb::draw, 1, max_number, 5000});

	const Task task = plan();

	withdraw(0);
	EXPECT_EQ(draw().value, 11);
	publish(task);
	EXPECT_EQ(row.leased_from, 4999);
	EXPECT_EQ(draw().value, 5000);
}

TEST_F(ActorTest, OnlyTheCallerWhoMayNotCreateADeletedCounterIsToldOfIt)
{
	row = {};
	edit_count++;
	submit(0, {Verb::draw, 1, max_number, 1, false});
	submit(1, {Verb::draw, 1});

	EXPECT_EQ(publish(plan()), 0U);
	EXPECT_EQ(requests[0].reply().outcome, Outcome::unknown);
	EXPECT_EQ(serve_next(), no_caller);

	EXPECT_EQ(publish(plan()), no_caller);
	EXPECT_EQ(serve_next(), 1U);
	EXPECT_EQ(requests[1].reply().value, 1);
}

TEST_F(ActorTest, ThatACounterIsUnknownIsNoAnswerForTheNextInTheQueue)
{
	row = {};
	edit_count++;
	submit(0, {Verb::draw, 1, max_number, 1, false});
	submit(1, {Verb::draw, 1});

	const Task task = plan();

	withdraw(0);
	EXPECT_EQ(publish(task), no_caller);
	EXPECT_EQ(requests[1].reply().outcome, Outcome::pending);
}

TEST_F(ActorTest, SingleDrawsQueueBehindABatch)
{
	submit(0, {Verb::draw, 500});
	EXPECT_EQ(draw().outcome, Outcome::pending);
	submit(1, {Verb::draw, 1});
	EXPECT_EQ(serve_next(), no_caller);

	publish(plan());
	EXPECT_EQ(serve_next(), 0U);
	EXPECT_EQ(serve_next(), 1U);
	EXPECT_EQ(requests[0].reply().value, 11);
	EXPECT_EQ(requests[1].reply().value, 511);
}

TEST_F(ActorTest, ACallerCanLeaveTheMiddleOfTheQueue)
{
	for (const CallerIndex caller : {0, 1, 2})
		submit(caller, {Verb::draw, 100});
	withdraw(1);

	const Task task = plan();

	EXPECT_EQ(task.wanted, 200);
	publish(task);
	EXPECT_EQ(serve_next(), 0U);
	EXPECT_EQ(serve_next(), 2U);
	EXPECT_EQ(requests[1].reply().outcome, Outcome::dismissed);
}

TEST_F(ActorTest, AnAnswerThatComesBeforeTheWithdrawalStands)
{
	submit(0, {Verb::draw, 100});
	publish(plan());
	serve_next();
	withdraw(0);
	EXPECT_EQ(requests[0].reply().outcome, Outcome::done);
}

TEST_F(ActorTest, ACallerThatGivesUpLearnsWhatHeldItUp)
{
	submit(0, {Verb::draw, 100});
	plan();
	actor.abandon(Obstacle::row_locked, now);
	EXPECT_EQ(withdraw(0), Obstacle::row_locked);
}

TEST_F(ActorTest, HasOneTaskABatch)
{
	submit(0, {Verb::draw, 100});
	EXPECT_EQ(plan().goal, Goal::lease);
	EXPECT_EQ(plan(Visit::departure).goal, Goal::none);
}

TEST_F(ActorTest, IsClosedWhileItSettles)
{
	ASSERT_EQ(plan(Visit::departure).goal, Goal::settle);
	EXPECT_EQ(draw().outcome, Outcome::pending);
	actor.abandon(Obstacle::row_locked, now);
	EXPECT_EQ(draw().value, 11);
}

TEST_F(ActorTest, SettlesOnceIdleForLongEnough)
{
	EXPECT_EQ(plan(Visit::sweep).goal, Goal::none);
	now += policy.settle_after - 1;
	EXPECT_EQ(plan(Visit::sweep).goal, Goal::none);
	now++;
	publish(plan(Visit::sweep));
	EXPECT_EQ(row.reserved, 10);
	EXPECT_EQ(plan(Visit::sweep).goal, Goal::retire);
}

TEST_F(ActorTest, UseBetweenTwoVisitsSavesItFromEviction)
{
	plan(Visit::sweep);
	draw();
	EXPECT_EQ(plan(Visit::eviction).goal, Goal::none);
	EXPECT_EQ(plan(Visit::eviction).goal, Goal::settle);
}

TEST_F(ActorTest, ACommandIsAnsweredWhenItIsPublished)
{
	submit(2, {Verb::advance, 5});
	EXPECT_EQ(publish(plan()), 2U);
	EXPECT_EQ(requests[2].reply().value, 10);
	EXPECT_EQ(requests[2].reply().lsn, 10 * row.version);
}

TEST_F(ActorTest, TheAnswerToAWithdrawnCommandGoesToNobodyElse)
{
	submit(0, {Verb::reset, 500});
	submit(1, {Verb::advance, 700});

	const Task task = plan();

	withdraw(0);
	EXPECT_EQ(publish(task), no_caller);
	EXPECT_EQ(requests[1].reply().outcome, Outcome::pending);
}

TEST_F(ActorTest, AnEditSuspendsTheLeaseUntilTheRowIsWrittenAgain)
{
	edit_count++;
	EXPECT_FALSE(view().current);
	EXPECT_EQ(submit(0, {Verb::draw, 1}).outcome, Outcome::pending);
	EXPECT_EQ(serve_next(), no_caller);

	publish(plan());
	EXPECT_EQ(serve_next(), 0U);
	EXPECT_EQ(requests[0].reply().value, 11);
}

TEST_F(ActorTest, ACallerNeedNotWaitForAnEditThatCameAfterIt)
{
	submit(0, {Verb::draw, 100});
	publish(plan());
	edit_count++;
	EXPECT_EQ(serve_next(), 0U);
}

TEST_F(ActorTest, RetiresOnlyOnceItsRowIsSettled)
{
	EXPECT_FALSE(actor.retire(Retire::if_spent));
	draw(80);
	EXPECT_FALSE(actor.retire(Retire::if_settled));
	publish(plan(Visit::departure));
	EXPECT_EQ(row.leased_from, not_leased);

	submit(0, {Verb::draw, 1});
	EXPECT_FALSE(actor.retire(Retire::if_unused));
	EXPECT_TRUE(actor.retire(Retire::if_settled));
	EXPECT_EQ(actor.dismiss_next(requests.data()), 0U);
	EXPECT_EQ(requests[0].reply().outcome, Outcome::dismissed);
	EXPECT_EQ(actor.dismiss_next(requests.data()), no_caller);
	EXPECT_EQ(actor.state(), ActorState::free);
}

TEST_F(ActorTest, CallersWithDifferentFloorsAreServedInTheirOrder)
{
	submit(0, {Verb::draw, 1, max_number, 1000});
	submit(1, {Verb::draw, 1, max_number, 5});
	submit(2, {Verb::draw, 1, max_number, 9000});

	publish(plan());
	EXPECT_EQ(serve_next(), 0U);
	EXPECT_EQ(serve_next(), 1U);
	EXPECT_EQ(serve_next(), no_caller);
	publish(plan());
	EXPECT_EQ(serve_next(), 2U);
	EXPECT_EQ(requests[0].reply().value, 1000);
	EXPECT_EQ(requests[1].reply().value, 1001);
	EXPECT_EQ(requests[2].reply().value, 9000);
}

TEST_F(ActorTest, AJumpToTheFloorDoesNotCountAsUse)
{
	submit(0, {Verb::draw, 1, max_number, 1'000'000});
	publish(plan());
	serve_next();
	submit(0, {Verb::draw, 5000});
	EXPECT_EQ(plan().used, 1);
}

TEST_F(ActorTest, OnceStoppedItIssuesNothingEvenToACallerThatCameFirst)
{
	submit(0, {Verb::draw, 100});
	submit(1, {Verb::draw, 1});
	EXPECT_EQ(view(Look::and_stop).last, 10);
	withdraw(0);
	EXPECT_EQ(serve_next(), no_caller);

	publish(plan());
	EXPECT_EQ(serve_next(), 1U);
	EXPECT_EQ(requests[1].reply().value, 11);
}

TEST_F(ActorTest, WhoHoldsARowIsUnknownWhileTheWorkerWritesIt)
{
	EXPECT_EQ(view().holder_of(row.version), Holder::actor);
	EXPECT_EQ(view().holder_of(row.version + 1), Holder::row);
	submit(0, {Verb::draw, 100});
	plan();
	EXPECT_EQ(view().holder_of(row.version + 1), Holder::unknown);
}

TEST_F(ActorTest, AWriteThatKeepsFailingIsTriedLessAndLessOften)
{
	int tries = 0;

	submit(0, {Verb::draw, 100});
	for (; now < 10 * longest_backoff; now += millisecond)
		if (plan().goal == Goal::lease && actor.abandon(Obstacle::error, now))
			tries++;
	EXPECT_GE(tries, 10);
	EXPECT_LE(tries, 16);
}

TEST_F(ActorTest, NobodyWaitsForAProcessThatIsStoppedWithItsLock)
{
	submit(0, {Verb::reset, 0});
	{
		const SpinLock::Guard stopped(actor.lock());

		EXPECT_EQ(draw().outcome, Outcome::busy);
		EXPECT_EQ(submit(1, {Verb::draw, 1}).outcome, Outcome::busy);
		EXPECT_EQ(plan().obstacle, Obstacle::spinlock_held);
		EXPECT_EQ(withdraw(0), Obstacle::spinlock_held);
	}

	// The reset was given up, and must not be run.
	EXPECT_EQ(plan().goal, Goal::none);
	EXPECT_EQ(draw().value, 11);
}

TEST_F(ActorTest, DismissesCallersFromAnEarlierLife)
{
	ASSERT_TRUE(actor.retire(Retire::always));
	EXPECT_EQ(draw().outcome, Outcome::dismissed);
	EXPECT_EQ(submit(0, {Verb::reset, 0}).outcome, Outcome::dismissed);
}

TEST_F(ActorTest, AClearanceCountsOnlyForTheCallThatTheTaskWasPlannedFor)
{
	const Command large{Verb::draw, 1000, max_number, 1, false};

	submit(0, large);
	submit(1, large);
	plan();
	requests[1].clearance = Clearance::granted;
	EXPECT_EQ(actor.clearance(requests.data()), Clearance::pending);
	requests[0].clearance = Clearance::granted;
	EXPECT_EQ(actor.clearance(requests.data()), Clearance::granted);

	withdraw(0);
	EXPECT_EQ(actor.clearance(requests.data()), Clearance::refused);
	submit(0, large);
	EXPECT_EQ(requests[0].clearance, Clearance::pending);
}

} // namespace
} // namespace serialgrain
