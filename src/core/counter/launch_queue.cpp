#include "core/counter/launch_queue.h"

#include <algorithm>

#include "core/checks.h"

namespace serialgrain
{

static_assert(need_no_destructor<LaunchQueue>);

void
LaunchQueue::call_worker(StoreId store, Microseconds now, const Host &host)
{
	std::uint32_t vacant = 0;
	std::uint32_t leaving = 0;

	drop_uncalled(now);
	enqueue(store, now);
	for (SlotIndex slot = 0; slot < slots_; slot++)
	{
		vacant += store_at(slot) == no_store ? 1 : 0;
		leaving += assignments_[slot].is_leaving(now) ? 1 : 0;
	}
	if (now - launched_at_ > launch_patience)
		expected_ = 0;

	while (expected_ < std::min(length_, vacant) && host.launch_process())
	{
		expected_++;
		launched_at_ = now;
	}
	while (expected_ + leaving < length_ && give_notice_to_idlest(now, host))
		leaving++;
}

SlotIndex
LaunchQueue::take_slot(Microseconds now)
{
	const SlotIndex slot = slot_of(no_store);

	expected_ -= std::min(expected_, 1U);
	if (length_ == 0 || slot == no_slot)
		return no_slot;

	assert(slot_of(queue_[0].store) == no_slot);
	assignments_[slot].store = queue_[0].store;
	keep_slot(slot, now);
	std::copy(queue_.begin() + 1, queue_.begin() + length_, queue_.begin());
	length_--;

	// With nobody waiting, no worker needs to abandon a lease.
	if (length_ == 0)
		soften_orders();
	return slot;
}

void
LaunchQueue::drop_uncalled(Microseconds now)
{
	const auto is_uncalled = [=](const Waiting &waiting)
	{ return now - waiting.called_at > launch_patience; };
	const std::uint32_t length_before = length_;

	length_ = static_cast<std::uint32_t>(
		std::remove_if(queue_.begin(), queue_.begin() + length_, is_uncalled) - queue_.begin());
	if (length_ < length_before && !is_overdue(now))
		soften_orders();
}

void
LaunchQueue::note_use(SlotIndex slot, Microseconds used_at)
{
	assignments_[slot].active_at = std::max(assignments_[slot].active_at, used_at);
}

void
LaunchQueue::keep_slot(SlotIndex slot, Microseconds now)
{
	assert(store_at(slot) != no_store);
	assignments_[slot].notice = Notice::none;
	assignments_[slot].turn_began = assignments_[slot].active_at = now;
}

void
LaunchQueue::leave_slot(SlotIndex slot)
{
	assignments_[slot].store = no_store;
	assignments_[slot].notice = Notice::none;
}

// A worker that takes too long is no longer counted on, and another gets notice as well.
bool
LaunchQueue::Assignment::is_leaving(Microseconds now) const
{
	const Microseconds patience = leave_patience + (notice == Notice::ordered ? exit_patience : 0);

	return notice != Notice::none && now - noticed_at < patience;
}

SlotIndex
LaunchQueue::slot_of(StoreId store) const
{
	for (SlotIndex slot = 0; slot < slots_; slot++)
		if (store_at(slot) == store)
			return slot;
	return no_slot;
}

// A store never has two workers: one that is leaving must be gone before the next is called.
void
LaunchQueue::enqueue(StoreId store, Microseconds now)
{
	assert(store != no_store);
	for (std::uint32_t index = 0; index < length_; index++)
		if (queue_[index].store == store)
		{
			queue_[index].called_at = now;
			return;
		}
	if (slot_of(store) == no_slot && length_ < queue_.size())
		queue_[length_++] = {store, now, now};
}

// Whether a store has waited so long that another's leases may be abandoned for it.
bool
LaunchQueue::is_overdue(Microseconds now) const
{
	return length_ > 0 && now - queue_[0].since >= queue_patience;
}

void
LaunchQueue::soften_orders()
{
	for (SlotIndex slot = 0; slot < slots_; slot++)
		if (notice(slot) == Notice::ordered)
			assignments_[slot].notice = Notice::asked;
}

bool
LaunchQueue::give_notice_to_idlest(Microseconds now, const Host &host)
{
	SlotIndex idlest = no_slot;

	for (SlotIndex slot = 0; slot < slots_; slot++)
	{
		const Assignment &assignment = assignments_[slot];

		if (assignment.store == no_store || assignment.notice != Notice::none ||
			now - assignment.turn_began < shortest_turn)
			continue;
		if (idlest == no_slot || assignment.active_at < assignments_[idlest].active_at)
			idlest = slot;
	}
	if (idlest == no_slot)
		return false;

	assignments_[idlest].notice = is_overdue(now) ? Notice::ordered : Notice::asked;
	assignments_[idlest].noticed_at = now;
	host.wake_worker(idlest);
	return true;
}

} // namespace serialgrain
