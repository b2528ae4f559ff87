// A lock for a few assignments. Nothing that can fail, wait or be interrupted runs under it.
//
// A compare-and-swap would not do for a draw, which must check, together with its number, that the
// actor has not been reused or its lease outdated.
//
// Its holder can still be stopped, as by a debugger. So taking it fails after a few milliseconds,
// and whoever tried goes back to where it can be cancelled, time out or do other work.
#pragma once

#include <atomic>

#include "core/limits.h"

namespace serialgrain
{

class SpinLock
{
public:
	class Guard
	{
	public:
		explicit Guard(SpinLock &lock)
			: lock_(lock),
			  taken_(__builtin_expect(!lock.held_.exchange(true, std::memory_order_acquire), 1) ||
					 lock.contend())
		{
		}
		~Guard()
		{
			if (taken_)
				lock_.held_.store(false, std::memory_order_release);
		}
		Guard(const Guard &) = delete;
		Guard &operator=(const Guard &) = delete;

		// Every user must check this.
		explicit operator bool() const { return taken_; }

	private:
		SpinLock &lock_;
		const bool taken_;
	};

	// The simulator, in which nobody else can run meanwhile, sets this to 0.
	static inline Microseconds patience = lock_patience;

private:
	bool contend();

	std::atomic<bool> held_{false};
	static_assert(std::atomic<bool>::is_always_lock_free);
};

} // namespace serialgrain
