#include <algorithm>
#include <array>
#include <ctime>
#include <thread>

#include "pg/waiting.h"

#include "pg/compat.h"

extern "C"
{
#include "storage/latch.h"
#include "utils/timestamp.h"
}

namespace serialgrain
{

// Readings are compared between processes. The server's instr_time will not do for that: from
// PostgreSQL 19 on, each process may take it from a different source.
Microseconds
clock_now()
{
	timespec now{};

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * second + now.tv_nsec / 1000;
}

TimestampTz
timestamp_of(Microseconds moment)
{
	return GetCurrentTimestamp() - (clock_now() - moment);
}

uint32
wait_event(WaitFor reason)
{
	static constexpr std::array names{"SerialgrainLease", "SerialgrainVacancy",
									  "SerialgrainWorkerExit", "SerialgrainWorkerMain"};
	static std::array<uint32, names.size()> events{};
	const auto index = static_cast<std::size_t>(reason);

	if (events[index] == 0)
		events[index] = compat::wait_event(names[index]);
	return events[index];
}

void
sleep_until(Microseconds deadline, WaitFor reason)
{
	const Microseconds remaining = std::max<Microseconds>(deadline - clock_now(), 0);

	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 (remaining + millisecond - 1) / millisecond, wait_event(reason));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

void
wake_process(std::uint32_t proc_number)
{
	SetLatch(&GetPGProcByNumber(proc_number)->procLatch);
}

bool
spin_until(bool (*ready)())
{
	const Microseconds deadline = clock_now() + spin_time;

	while (!ready())
	{
		if (clock_now() >= deadline)
			return false;
		std::this_thread::yield();
	}
	return true;
}

} // namespace serialgrain
