// The server's wait for a standby does not look at the client's connection. So every probe that
// gave up and hung up would leave its backend behind, until no connection was left for the standby.
#pragma once

namespace serialgrain::group_commit
{

// If the client goes between these calls, the wait is cancelled, and the next check for interrupts
// ends the session.
void start_watching_client();
void stop_watching_client();

} // namespace serialgrain::group_commit
