// Which store has which worker slot, and which is next to get one.
//
// A caller puts its store in the queue and launches a process. A process that starts takes the
// first store in the queue and a vacant slot. When there is no slot or process to be had, the
// worker that has been idle longest is told to leave.
//
// This lives in shared memory. Its user holds a lock, except for store_at() and notice().
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/counter/actor_table.h"

namespace serialgrain
{

// What a worker has been told about leaving its slot.
enum class Notice : std::uint8_t
{
	none,
	asked,   // leave, if every counter can be settled
	ordered, // leave even if not
};

class LaunchQueue
{
public:
	// What only the server can do.
	struct Host
	{
		bool (*launch_process)(); // false if there is none to be had
		void (*wake_worker)(SlotIndex slot);
	};

	explicit LaunchQueue(std::uint32_t slots) : slots_(static_cast<SlotIndex>(slots)) {}

	// A caller repeats this for as long as it waits, so a step that fails now is tried again.
	void call_worker(StoreId store, Microseconds now, const Host &host);

	// For a process that has started. With no_slot, it is not needed.
	SlotIndex take_slot(Microseconds now);

	// Drops the stores whose callers have gone, and takes back an order that was given for them.
	// Workers call this regularly, since no caller may be left to do so.
	void drop_uncalled(Microseconds now);

	// For the worker in that slot. One that keeps it starts a new turn, so another is asked first.
	void note_use(SlotIndex slot, Microseconds used_at);
	void keep_slot(SlotIndex slot, Microseconds now);
	void leave_slot(SlotIndex slot);

	StoreId store_at(SlotIndex slot) const { return assignments_[slot].store; }
	Notice notice(SlotIndex slot) const { return assignments_[slot].notice; }

private:
	struct Assignment
	{
		std::atomic<StoreId> store{no_store};
		std::atomic<Notice> notice{Notice::none};
		Microseconds noticed_at = 0;
		Microseconds turn_began = 0;
		Microseconds active_at = 0;

		bool is_leaving(Microseconds now) const;
	};

	struct Waiting
	{
		StoreId store;
		Microseconds since;
		Microseconds called_at; // most recently
	};

	SlotIndex slot_of(StoreId store) const;
	void enqueue(StoreId store, Microseconds now);
	bool is_overdue(Microseconds now) const;
	void soften_orders();
	bool give_notice_to_idlest(Microseconds now, const Host &host);

	SlotIndex slots_;
	std::array<Assignment, max_worker_slots> assignments_;
	std::uint32_t expected_ = 0; // processes that were launched and have not arrived
	Microseconds launched_at_ = 0;
	std::uint32_t length_ = 0;
	std::array<Waiting, launch_queue_capacity> queue_; // only the first `length_` are set
};

} // namespace serialgrain
