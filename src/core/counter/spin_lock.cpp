#include "core/counter/spin_lock.h"

#include <chrono>
#include <thread>

namespace serialgrain
{

namespace
{

constexpr unsigned attempts_before_sleep = 200;
constexpr std::chrono::microseconds nap{50};

void
relax()
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ __volatile__("isb");
#endif
}

} // namespace

// A holder that takes more than a moment has lost its CPU, and may need ours.
bool
SpinLock::contend()
{
	for (Microseconds slept = 0; slept < patience; slept += nap.count())
	{
		for (unsigned attempt = 0; attempt < attempts_before_sleep; attempt++)
		{
			if (!held_.load(std::memory_order_relaxed) &&
				!held_.exchange(true, std::memory_order_acquire))
				return true;
			relax();
		}
		std::this_thread::sleep_for(nap);
	}
	return false;
}

} // namespace serialgrain
