// Puts the numbers that rows hold in order, counter by counter. What does not fit work_mem goes to
// a temporary file. The server's own sort takes several times as long as reading the rows does.
#pragma once

#include <algorithm>
#include <tuple>

#include "core/limits.h"

#include "pg/array.h"

extern "C"
{
#include "storage/buffile.h"
#include "utils/resowner.h"
}

namespace serialgrain
{

// It keeps to the memory context and the resource owner that it was made under, so add() may be
// called in a subtransaction that is rolled back.
class NumberSorter
{
public:
	struct Entry
	{
		uint32 counter; // an index into an array
		int32 day;
		Number number;

		bool operator<(const Entry &other) const
		{
			return std::tie(counter, number, day) <
				   std::tie(other.counter, other.number, other.day);
		}
	};

	void add(const Entry &entry)
	{
		if (unlikely(batch_.size() >= batch_limit_))
			make_room();
		counters_ = std::max<std::size_t>(counters_, entry.counter + 1);
		batch_.append(entry, memory_);
	}

	// Call this once, after the last add(). Then next() gives each entry, and null after the last.
	void sort();
	const Entry *next();
	void close();

private:
	// A sorted stretch of the file. The last one stays in memory, and has no blocks.
	struct Run
	{
		const Entry *at;
		const Entry *end;
		Entry *buffer;
		long next_block;
		std::size_t unread;

		// For a heap that has the lowest entry on top.
		bool operator<(const Run &other) const { return *other.at < *at; }
	};

	void make_room();
	Entry *sorted_batch();
	void write_batch();
	bool refill(Run &run);

	MemoryContext memory_ = CurrentMemoryContext;
	ResourceOwner resources_ = CurrentResourceOwner;
	std::size_t counters_ = 0;
	Array<Entry> batch_;
	std::size_t batch_limit_ = 0;
	BufFile *file_ = nullptr;
	long blocks_ = 0;
	Array<Run> runs_; // a heap, after sort()
	Run current_{};
};

static_assert(need_no_destructor<NumberSorter>);

} // namespace serialgrain
