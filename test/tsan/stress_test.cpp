// The core with a thread for each process. The simulator never interrupts a call of the core, and
// knows nothing of memory order; this does both.
//
// The test's own atomics are relaxed, so that they hide no missing barrier from ThreadSanitizer.
#include <algorithm>
#include <array>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <unistd.h>

#include "core/counter/scheduler.h"

#include "../support/private_table.h"
#include "../support/random.h"

namespace serialgrain
{
namespace
{

constexpr std::string_view letters = "abcde";
constexpr SlotIndex slots = 2;
constexpr std::size_t counters = slots * letters.size();
constexpr CallerIndex callers = 4;
constexpr int calls_each = 10'000;
constexpr unsigned hung_after_seconds = 600;
constexpr auto relaxed = std::memory_order_relaxed;

// A slot serves the store of its own number plus one.
Key
key_of(std::size_t counter)
{
	return {counter / letters.size() + 1, letters.substr(counter % letters.size(), 1),
			static_cast<std::uint32_t>(counter)};
}

void
nap()
{
	std::this_thread::sleep_for(std::chrono::microseconds(spin_time));
}

// The parameter is the number of actors.
class StressTest : public testing::TestWithParam<std::uint32_t>
{
protected:
	struct Batch
	{
		Number first;
		Number count;

		bool operator<(const Batch &other) const { return first < other.first; }
	};

	struct StoredRow
	{
		RowVersion version = no_row;
		std::atomic<Number> reserved{0};
	};

	void call(CallerIndex self)
	{
		Random random(self);
		std::array<Handle, counters> handles{};
		std::size_t counter = 0;

		for (int call = 0; call < calls_each; call++)
		{
			if (random.one_in(8))
				counter = random.below(counters);

			// An advance to 0 closes the actor and ends its lease, but moves nothing.
			const Command command = random.one_in(50)
										? Command{Verb::advance, 0}
										: Command{Verb::draw, random.among({1, 1, 1, 7})};
			const Reply reply = run(self, counter, handles[counter], command, random.one_in(10));

			if (command.verb != Verb::draw || reply.outcome != Outcome::done)
				continue;
			ASSERT_LE(reply.value + command.amount - 1, rows[counter].reserved.load(relaxed));
			drawn[self][counter].push_back({reply.value, command.amount});
		}
	}

	Reply run(CallerIndex self, std::size_t counter, Handle &handle, const Command &command,
			  bool impatient)
	{
		Reply reply{Outcome::dismissed};
		bool post = false;

		if (handle.actor != nullptr && command.verb == Verb::draw)
			reply = table.try_draw(handle, command, post);
		if (reply.outcome == Outcome::done)
			return reply;

		while (table.activate(key_of(counter), handle) != Lookup::found)
			nap();
		reply = table.submit(handle, command, self, post);
		for (; reply.outcome == Outcome::pending; reply = table.requests()[self].reply())
		{
			nap();
			if (impatient)
				table.withdraw(handle, self);
		}
		return reply;
	}

	void work(SlotIndex slot)
	{
		Random random(callers + slot);
		Scheduler scheduler(table, slot, [](CallerIndex) {}); // callers poll
		RowVersion version = no_row;
		Microseconds now = 0;

		for (; calling.load(relaxed); now += eviction_interval)
		{
			scheduler.stay(slot + 1);
			write_batch(scheduler, slot, ++version, now, random.one_in(20));
			if (random.one_in(100))
				depart(scheduler, slot, version, now);
			if (!table.slot(slot).mailbox.has_news())
				nap();
		}
		depart(scheduler, slot, version, now);
	}

	void depart(Scheduler &scheduler, SlotIndex slot, RowVersion &version, Microseconds &now)
	{
		for (scheduler.depart(); scheduler.sweeping() || !scheduler.is_empty();
			 now += retry_interval)
			write_batch(scheduler, slot, ++version, now, false);
	}

	void write_batch(Scheduler &scheduler, SlotIndex slot, RowVersion version, Microseconds now,
					 bool fails)
	{
		if (!scheduler.gather({10 * millisecond, 100}, now))
			return;
		if (fails)
			return scheduler.abandon();

		while (Task *task = scheduler.next_task())
		{
			StoredRow &row = rows[slot * letters.size() + letters.find(table.name(task->actor))];

			task->decide({row.version, row.reserved.load(relaxed)}, table.stride());
			if (task->write == Write::nothing)
				continue;
			row.version = version;
			row.reserved.store(task->reserved, relaxed);
		}
		scheduler.publish(version, version);
	}

	// Looks at actors as the views do, stops them as a rename does, and announces edits that change
	// nothing.
	void look_on()
	{
		for (std::size_t turn = 0; calling.load(relaxed); turn++, nap())
		{
			const std::size_t counter = turn % counters;
			ActorView view{};
			char name[max_name_bytes];
			std::size_t length = 0;

			if (table.view(key_of(counter), view, turn % 7 == 0 ? Look::and_stop : Look::only) ==
				Lookup::found)
			{
				ASSERT_LE(view.last, rows[counter].reserved.load(relaxed));
			}
			if (table.view(turn % GetParam(), 1, view, name, length) == Lookup::found)
			{
				ASSERT_NE(letters.find({name, length}), letters.npos);
			}
			if (turn % 25 == 0)
				table.slot(turn % slots).edit_count++;
		}
	}

	void expect_each_number_once(std::size_t counter)
	{
		std::vector<Batch> all;
		Number last = 0;

		for (const auto &own : drawn)
		{
			EXPECT_TRUE(std::is_sorted(own[counter].begin(), own[counter].end()));
			all.insert(all.end(), own[counter].begin(), own[counter].end());
		}
		std::sort(all.begin(), all.end());
		for (const Batch &batch : all)
		{
			ASSERT_EQ(batch.first, last + 1);
			last += batch.count;
		}
		EXPECT_GT(last, 0);
		EXPECT_EQ(rows[counter].reserved.load(), last);
	}

	PrivateTable table{{GetParam(), slots, callers, {}}};
	std::array<StoredRow, counters> rows;
	std::array<std::array<std::vector<Batch>, counters>, callers> drawn;
	std::atomic<bool> calling{true};
};

TEST_P(StressTest, EveryNumberIsIssuedOnceAndInOrder)
{
	std::vector<std::thread> calling_threads;
	std::vector<std::thread> other_threads;

	alarm(hung_after_seconds);
	for (CallerIndex caller = 0; caller < callers; caller++)
		calling_threads.emplace_back([=] { call(caller); });
	for (SlotIndex slot = 0; slot < slots; slot++)
		other_threads.emplace_back([=] { work(slot); });
	other_threads.emplace_back([=] { look_on(); });

	for (std::thread &thread : calling_threads)
		thread.join();
	calling.store(false, relaxed);
	for (std::thread &thread : other_threads)
		thread.join();

	for (std::size_t counter = 0; counter < counters; counter++)
		expect_each_number_once(counter);
	EXPECT_EQ(table.free_actors(), GetParam());
}

INSTANTIATE_TEST_SUITE_P(CrowdedAndRoomy, StressTest, testing::Values(4, 32));

} // namespace
} // namespace serialgrain
