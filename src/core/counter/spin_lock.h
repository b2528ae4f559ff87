// A lock for a few assignments. Nothing that can fail, wait or be interrupted runs under it.
#pragma once

#include <atomic>

namespace serialgrain
{

class SpinLock
{
public:
	class Guard
	{
	public:
		explicit Guard(SpinLock &lock) : lock_(lock)
		{
			if (lock_.held_.exchange(true, std::memory_order_acquire))
				lock_.contend();
		}
		~Guard() { lock_.held_.store(false, std::memory_order_release); }
		Guard(const Guard &) = delete;
		Guard &operator=(const Guard &) = delete;

	private:
		SpinLock &lock_;
	};

private:
	void contend();

	std::atomic<bool> held_{false};
	static_assert(std::atomic<bool>::is_always_lock_free);
};

} // namespace serialgrain
