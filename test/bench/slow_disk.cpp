// Preloaded into the benchmark's server, this makes each flush of the WAL take 1 ms longer, as a
// cloud disk or a synchronous standby does.

#include <chrono>
#include <thread>

#include <sys/syscall.h>
#include <unistd.h>

extern "C" int
fdatasync(int fildes)
{
	std::this_thread::sleep_for(std::chrono::milliseconds(1));
	return static_cast<int>(syscall(SYS_fdatasync, fildes));
}
