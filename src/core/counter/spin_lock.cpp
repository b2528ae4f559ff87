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
void
SpinLock::contend()
{
	for (unsigned attempt = 1;; attempt++)
	{
		if (attempt % attempts_before_sleep == 0)
			std::this_thread::sleep_for(nap);
		else
			relax();

		if (!held_.load(std::memory_order_relaxed) &&
			!held_.exchange(true, std::memory_order_acquire))
			return;
	}
}

} // namespace serialgrain
