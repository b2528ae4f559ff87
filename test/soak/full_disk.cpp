// Preloaded into the soak's server. While the data directory has a file named disk-is-full, no
// table or index can grow. The WAL can, as if it were on a disk of its own.
#include <cerrno>
#include <cstring>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

namespace
{

bool
lacks_room(int file, off_t offset)
{
	struct stat status = {};
	char path[4096] = {};

	// Every process of a server works in its data directory.
	if (access("disk-is-full", F_OK) != 0 || fstat(file, &status) != 0 || offset < status.st_size)
		return false;
	if (readlink(("/proc/self/fd/" + std::to_string(file)).c_str(), path, sizeof(path) - 1) < 0)
		return false;
	return std::strstr(path, "/data/base/") != nullptr;
}

ssize_t
no_space()
{
	errno = ENOSPC;
	return -1;
}

template <typename Function>
Function *
original(const char *name)
{
	return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

} // namespace

extern "C" ssize_t
pwrite(int file, const void *data, size_t size, off_t offset)
{
	static auto *next = original<ssize_t(int, const void *, size_t, off_t)>("pwrite");

	return lacks_room(file, offset) ? no_space() : next(file, data, size, offset);
}

extern "C" ssize_t
pwritev(int file, const iovec *parts, int count, off_t offset)
{
	static auto *next = original<ssize_t(int, const iovec *, int, off_t)>("pwritev");

	return lacks_room(file, offset) ? no_space() : next(file, parts, count, offset);
}

extern "C" int
posix_fallocate(int file, off_t offset, off_t size)
{
	static auto *next = original<int(int, off_t, off_t)>("posix_fallocate");

	return lacks_room(file, offset) ? ENOSPC : next(file, offset, size);
}
