#include <optional>
#include <poll.h>

#include "core/limits.h"

#include "pg/group_commit/client_watch.h"

#include "pg/server.h"

extern "C"
{
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace serialgrain::group_commit
{
namespace
{

// Reading would not do, because a client's farewell message lies before the end of the stream.
#ifdef POLLRDHUP
constexpr short hung_up = POLLHUP | POLLRDHUP;
#else
constexpr short hung_up = POLLHUP;
#endif

std::optional<TimeoutId> timer;

// The socket is the first member of Port. The header that says so cannot be compiled without
// those of Kerberos and OpenSSL, which a server's development package does not bring along.
pgsocket
client_socket()
{
	return *reinterpret_cast<const pgsocket *>(MyProcPort);
}

// This runs in a signal handler, where poll() is allowed and pq_check_connection() is not. The
// server sets the latch.
void
check_client()
{
	pollfd client{client_socket(), hung_up, 0};

	if (poll(&client, 1, 0) > 0)
		ClientConnectionLost = QueryCancelPending = InterruptPending = 1;
}

} // namespace

void
start_watching_client()
{
	constexpr int interval = client_check_interval / millisecond;

	if (!timer)
		timer = RegisterTimeout(USER_TIMEOUT, check_client);
	enable_timeout_every(*timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), interval),
						 interval);
}

void
stop_watching_client()
{
	if (timer)
		disable_timeout(*timer, false);
}

} // namespace serialgrain::group_commit
