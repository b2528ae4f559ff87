#pragma once

namespace serialgrain
{

// A dump's gapless counters are locked in the order in which they come, so another job of the same
// restore could deadlock with them. This waits for their load, or else holds it up until commit.
void exclude_incoming_counters();

} // namespace serialgrain
