#include <numeric>

#include "pg/series/number_sorter.h"

namespace serialgrain
{
namespace
{

constexpr std::size_t entries_in_block = BLCKSZ / sizeof(NumberSorter::Entry);

// Sorting a batch cannot be cancelled, and larger ones are no quicker.
constexpr std::size_t entries_worth_holding = 1 << 20;

template <typename Element>
Element *
allocate(MemoryContext memory, std::size_t count)
{
	return static_cast<Element *>(MemoryContextAllocHuge(memory, count * sizeof(Element)));
}

} // namespace

// A batch is held twice while it is sorted. The merge needs a block for each run, so batches grow
// with those, and memory with the square root of the rows: 50 MB or so for a billion.
void
NumberSorter::make_room()
{
	const std::size_t allowed = static_cast<std::size_t>(work_mem) * 1024 / (2 * sizeof(Entry));
	const std::size_t wanted = std::max(
		{std::min(allowed, entries_worth_holding), runs_.size() * entries_in_block, counters_});

	batch_limit_ = TYPEALIGN(entries_in_block, wanted);
	if (batch_.size() >= batch_limit_)
		write_batch();
}

// Dealing the entries out to their counters keeps the order in which they came, which is often the
// right one already.
NumberSorter::Entry *
NumberSorter::sorted_batch()
{
	auto *sorted = allocate<Entry>(memory_, batch_.size());
	auto *places = allocate<std::size_t>(memory_, counters_ + 1);
	Entry *begin = sorted;

	std::fill_n(places, counters_ + 1, 0);
	for (const Entry &entry : batch_)
		places[entry.counter + 1]++;
	std::partial_sum(places, places + counters_, places);
	for (const Entry &entry : batch_)
		sorted[places[entry.counter]++] = entry;

	for (std::size_t counter = 0; counter < counters_; counter++)
	{
		Entry *end = sorted + places[counter];

		CHECK_FOR_INTERRUPTS();
		if (!std::is_sorted(begin, end))
			std::sort(begin, end);
		begin = end;
	}
	pfree(places);
	return sorted;
}

void
NumberSorter::write_batch()
{
	MemoryContext caller = MemoryContextSwitchTo(memory_);
	Entry *sorted = sorted_batch();

	if (file_ == nullptr)
	{
		ResourceOwner callers_resources = CurrentResourceOwner;

		CurrentResourceOwner = resources_;
		file_ = BufFileCreateTemp(false);
		CurrentResourceOwner = callers_resources;
	}
	assert(batch_.size() % entries_in_block == 0);
	BufFileWrite(file_, sorted, batch_.size() * sizeof(Entry));
	runs_.append({nullptr, nullptr, nullptr, blocks_, batch_.size()}, memory_);
	blocks_ += static_cast<long>(batch_.size() / entries_in_block);
	batch_.clear();
	pfree(sorted);
	MemoryContextSwitchTo(caller);
}

bool
NumberSorter::refill(Run &run)
{
	if (run.unread == 0)
		return false;
	if (BufFileSeekBlock(file_, run.next_block++) != 0 ||
		BufFileRead(file_, run.buffer, BLCKSZ) != BLCKSZ)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("could not read numbers back from a temporary file"));
	run.at = run.buffer;
	run.end = run.buffer + entries_in_block;
	run.unread -= entries_in_block;
	return true;
}

void
NumberSorter::sort()
{
	current_.at = sorted_batch();
	current_.end = current_.at + batch_.size();
	for (Run &run : runs_)
	{
		CHECK_FOR_INTERRUPTS();
		run.buffer = allocate<Entry>(memory_, entries_in_block);
		refill(run);
	}
	std::make_heap(runs_.begin(), runs_.end());
}

// It stays with one run, outside the heap, for as long as that has the lowest entry.
const NumberSorter::Entry *
NumberSorter::next()
{
	const bool is_used_up = current_.at == current_.end && !refill(current_);

	CHECK_FOR_INTERRUPTS();
	if (is_used_up && runs_.empty())
		return nullptr;
	if (is_used_up || (!runs_.empty() && current_ < runs_[0]))
	{
		std::pop_heap(runs_.begin(), runs_.end());
		std::swap(current_, runs_.back());
		if (is_used_up)
			runs_.remove_last();
		else
			std::push_heap(runs_.begin(), runs_.end());
	}
	return current_.at++;
}

void
NumberSorter::close()
{
	if (file_ != nullptr)
		BufFileClose(file_);
}

} // namespace serialgrain
