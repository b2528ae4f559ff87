// Every bound in the extension, with its reason. Settings' defaults are in pg/settings.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace serialgrain
{

using Number = std::int64_t;
using Microseconds = std::int64_t; // a span, or a reading of a clock that never steps back

constexpr Microseconds millisecond = 1000;
constexpr Microseconds second = 1000 * millisecond;

// The SQL contract.
constexpr std::size_t max_name_bytes = 255;
constexpr Number max_batch = 1'000'000'000;
constexpr Number max_number = std::numeric_limits<Number>::max();
constexpr int max_nodes = 1024;
constexpr int max_worker_slots = 128;

// No date token prints more bytes than it is written in, so this also bounds a template with its
// dates filled in.
constexpr std::size_t max_template_bytes = 512;

// Each row of an audit is read with every template that its table has had.
constexpr std::size_t max_former_templates = 32;

// A counter's row keeps its latest seal. This is room for a signature in hex.
constexpr std::size_t max_seal_bytes = 1000;

// {YYYY} prints four digits.
constexpr int min_year = 1;
constexpr int max_year = 9999;

// A numbering pass follows another only if the triggers of that one wrote rows that need numbers.
constexpr int max_numbering_passes = 100;

// How many of a transaction's numbering passes write their counters. Later ones leave that to the
// commit.
constexpr int max_saving_passes = 1000;

// After this many rising texts of one scope, a numbering pass looks ahead in the index for a
// stretch of free ones. It looks again after so many more, as others may have committed meanwhile.
constexpr std::uint64_t texts_before_looking_ahead = 16;
constexpr std::uint64_t texts_between_looks = 512;

// A backend keeps this many serial columns between statements, at about 10 kB each.
constexpr std::size_t max_kept_columns = 64;

// A lease is at most this many times the one before it, so one burst reserves little.
constexpr Number lease_growth = 8;

// A lease reaches at most 1/10 of the way to the end of its range, so that a crash leaves the rest.
constexpr Number leases_per_range = 10;

// More busy names than this overflow the mailbox, which only costs a sweep.
constexpr std::size_t mailbox_capacity = 1024;

// More databases than this can wait for a worker, but only these are served in order of arrival.
constexpr std::size_t launch_queue_capacity = 1024;

// One worker transaction takes at most this many tasks from the mailbox and as many from the sweep,
// so neither can starve the other. The sweep also looks at a bounded number of actors in each.
constexpr std::size_t tasks_per_source = 256;
constexpr std::size_t visits_per_batch = 1024;

// Eviction starts when less than 1/8 of the actors are free, and stops at 1/4.
constexpr std::uint32_t crowded_below = 8;
constexpr std::uint32_t roomy_from = 4;

// How often the worker looks for idle actors, flushes its commits and checks on its database.
constexpr Microseconds tick = 200 * millisecond;
// How often anyone retries what is locked or unavailable.
constexpr Microseconds retry_interval = 20 * millisecond;
// After each error in a row, the wait before a counter is written again doubles, up to this.
constexpr Microseconds longest_backoff = 1 * second;
// How long anyone sleeps for a spinlock before assuming that its holder has been stopped.
constexpr Microseconds lock_patience = 3 * millisecond;
// The pause between eviction sweeps, during which an actor can show that it is in use.
constexpr Microseconds eviction_interval = 1 * millisecond;
// A round trip to the worker is cheaper than going to sleep, so both sides poll for this long.
constexpr Microseconds spin_time = 50;

// A worker keeps its place for this long, however many databases wait for one.
constexpr Microseconds shortest_turn = 50 * millisecond;
constexpr Microseconds longest_idle = 30 * second;
// A launched worker that has not shown up by then is presumed lost. So are the callers of a
// database that has not called for its worker for this long.
constexpr Microseconds launch_patience = 1 * second;
// If a worker that was asked to leave has not by then, another is asked as well.
constexpr Microseconds leave_patience = 1 * second;
// A database that has waited this long for a worker gets one even at the cost of another's leases.
constexpr Microseconds queue_patience = 2 * second;
// How long a worker that must go tries to settle its counters before it abandons their leases.
constexpr Microseconds exit_patience = 2 * second;
// How often a reader that waits for a group commit looks whether its client is still there.
constexpr Microseconds client_check_interval = 1 * second;
// For the lock waits that the worker cannot foresee.
constexpr Microseconds worker_lock_timeout = 50 * millisecond;

} // namespace serialgrain
