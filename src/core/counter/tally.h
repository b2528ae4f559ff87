// Counts of what has happened, for monitoring.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace serialgrain
{

enum class Event : std::uint8_t
{
	lease,
	settle,
	eviction,
	wait,     // a caller was answered from a queue
	timeout,  // a caller gave up waiting
	error,    // a worker's transaction failed
	overflow, // a worker found that its mailbox had been full
};

template <typename Count>
struct Counts
{
	std::array<Count, static_cast<std::size_t>(Event::overflow) + 1> counts;

	Count &operator[](Event event) { return counts[static_cast<std::size_t>(event)]; }
	const Count &operator[](Event event) const { return counts[static_cast<std::size_t>(event)]; }
};

using Tally = Counts<std::uint64_t>;               // one worker's
using Totals = Counts<std::atomic<std::uint64_t>>; // the server's

} // namespace serialgrain
