// Tells a worker which actors want it. An entry is only a hint: the request itself is in the
// actor, so a full mailbox loses nothing and a stale or repeated entry does no harm.
#pragma once

#include <atomic>
#include <cstdint>

#include <boost/lockfree/queue.hpp>

#include "core/counter/spin_lock.h"
#include "core/limits.h"

namespace serialgrain
{

using ActorIndex = std::uint32_t;
constexpr ActorIndex no_actor = UINT32_MAX;

class Mailbox
{
public:
	void post(ActorIndex actor)
	{
		// Boost's queue detects a reused node by a 16-bit tag, which other senders could wrap
		// around while this one is off the CPU. So only one process sends at a time.
		const SpinLock::Guard guard(senders_);

		if (!guard || !queue_.bounded_push(actor))
			overflowed_.store(true);
	}

	// The rest is for the one receiver.
	bool receive(ActorIndex &actor) { return queue_.pop(actor); }
	bool has_news() const { return !queue_.empty() || overflowed_.load(); }

	// Whether an entry was dropped since the last call. If so, any actor may be waiting.
	bool take_overflow() { return overflowed_.load() && overflowed_.exchange(false); }

private:
	SpinLock senders_;
	std::atomic<bool> overflowed_{false};

	// With a fixed capacity the nodes are inside the object and linked by 32-bit tagged indexes.
	boost::lockfree::queue<ActorIndex, boost::lockfree::capacity<mailbox_capacity>> queue_;
	static_assert(std::atomic<std::uint32_t>::is_always_lock_free);
	static_assert(mailbox_capacity < UINT16_MAX / 4);
};

} // namespace serialgrain
