#include "core/counter/actor_table.h"

#include <memory>

#include "core/checks.h"

namespace serialgrain
{

namespace
{

// Places an array at `offset`, and advances that past it. With no memory, it only adds up the size.
template <typename Element>
Element *
carve(void *memory, std::size_t &offset, std::size_t count)
{
	constexpr std::size_t line = ActorTable::alignment;
	char *start = memory != nullptr ? static_cast<char *>(memory) + offset : nullptr;

	static_assert(alignof(Element) <= line);
	static_assert(
		need_no_destructor<Element> || std::is_same_v<Element, WorkerSlot>,
		"only Boost's queue has a destructor, and with a fixed capacity it frees nothing");
	offset += (count * sizeof(Element) + line - 1) / line * line;
	return reinterpret_cast<Element *>(start);
}

} // namespace

std::size_t
ActorTable::bytes_needed(const Dimensions &dimensions)
{
	return ActorTable(nullptr, dimensions).bytes_;
}

ActorTable::ActorTable(void *memory, const Dimensions &dimensions) : dimensions_(dimensions)
{
	assert(reinterpret_cast<std::uintptr_t>(memory) % alignment == 0);
	assert(dimensions.slots <= max_worker_slots);

	pool_ = carve<Pool>(memory, bytes_, 1);
	totals_ = carve<Totals>(memory, bytes_, 1);
	slots_ = carve<WorkerSlot>(memory, bytes_, dimensions.slots);
	requests_ = carve<Request>(memory, bytes_, dimensions.callers);
	actors_ = carve<Actor>(memory, bytes_, dimensions.actors);
	entries_ = carve<Entry>(memory, bytes_, dimensions.actors);
	buckets_ = carve<Bucket>(memory, bytes_, dimensions.actors);
	owners_ = carve<std::atomic<SlotIndex>>(memory, bytes_, dimensions.actors);
}

void
ActorTable::initialize()
{
	std::uninitialized_value_construct_n(pool_, 1);
	std::uninitialized_value_construct_n(totals_, 1);
	std::uninitialized_value_construct_n(slots_, dimensions_.slots);
	std::uninitialized_value_construct_n(requests_, dimensions_.callers);
	std::uninitialized_value_construct_n(actors_, dimensions_.actors);
	std::uninitialized_value_construct_n(entries_, dimensions_.actors);
	std::uninitialized_value_construct_n(buckets_, dimensions_.actors);
	std::uninitialized_fill_n(owners_, dimensions_.actors, no_slot);

	for (ActorIndex index = dimensions_.actors; index-- > 0;)
	{
		entries_[index].next = pool_->first;
		pool_->first = index;
	}
	pool_->free = dimensions_.actors;
}

Lookup
ActorTable::activate(const Key &key, Handle &handle)
{
	Bucket &bucket = bucket_of(key.hash);
	const SpinLock::Guard guard(bucket.lock);

	if (!guard)
		return Lookup::busy;

	ActorIndex index = find(bucket, key);

	if (index == no_actor)
	{
		if (const Lookup lookup = claim(key, index); lookup != Lookup::found)
			return lookup;
		entries_[index].next = bucket.first;
		bucket.first = index;
	}
	handle = handle_of(index);
	return Lookup::found;
}

Reply
ActorTable::submit(const Handle &handle, const Command &command, CallerIndex caller, bool &post)
{
	Request &request = requests_[caller];

	// The previous call may have failed to withdraw, and a request can be in one queue only.
	if (request.reply().outcome == Outcome::pending &&
		actors_[request.actor].withdraw(requests_, caller) == Obstacle::spinlock_held)
		return {Outcome::busy};
	request.actor = handle.index;

	const Reply reply = handle.actor->submit(handle.generation, *handle.edit_count, command,
											 stride(), requests_, caller, post);

	if (post)
		slots_[handle.slot].mailbox.post(handle.index);
	return reply;
}

Obstacle
ActorTable::withdraw(const Handle &handle, CallerIndex caller)
{
	return handle.actor->withdraw(requests_, caller);
}

Lookup
ActorTable::view(const Key &key, ActorView &view, Look look)
{
	Bucket &bucket = bucket_of(key.hash);
	const SpinLock::Guard guard(bucket.lock);

	if (!guard)
		return Lookup::busy;

	const ActorIndex index = find(bucket, key);

	return index == no_actor ? Lookup::absent : view_actor(index, look, view);
}

Lookup
ActorTable::view(ActorIndex index, StoreId store, ActorView &view, char *name, std::size_t &length)
{
	const Entry &entry = entries_[index];
	Bucket &bucket = bucket_of(entry.hash.load(std::memory_order_relaxed));
	const SpinLock::Guard guard(bucket.lock);

	if (!guard)
		return Lookup::busy;
	if (*link_to(bucket, index) == no_actor || entry.store != store)
		return Lookup::absent;
	length = this->name(index).copy(name, max_name_bytes);
	return view_actor(index, Look::only, view);
}

Lookup
ActorTable::view_actor(ActorIndex index, Look look, ActorView &view)
{
	return actors_[index].view(*handle_of(index).edit_count, look, view) ? Lookup::found
																		 : Lookup::busy;
}

// A caller reads `admits` and counts its new actor under the pool's lock. So if we hold that lock
// after the slot has stopped admitting, no further actor is on its way.
bool
ActorTable::is_empty(SlotIndex slot)
{
	const SpinLock::Guard guard(pool_->lock);

	assert(slots_[slot].admits == no_store);
	return guard && slots_[slot].actors == 0;
}

std::string_view
ActorTable::name(ActorIndex index) const
{
	return {entries_[index].name, entries_[index].length};
}

bool
ActorTable::retire(ActorIndex index, Retire condition)
{
	Bucket &bucket = bucket_of(entries_[index].hash.load(std::memory_order_relaxed));
	const SpinLock::Guard guard(bucket.lock);

	if (!guard || !actors_[index].retire(condition))
		return false;
	assert(*link_to(bucket, index) == index);
	*link_to(bucket, index) = entries_[index].next;
	return true;
}

bool
ActorTable::release(ActorIndex index)
{
	const SpinLock::Guard guard(pool_->lock);

	if (!guard)
		return false;

	assert(actors_[index].state() == ActorState::free);
	slots_[owners_[index].exchange(no_slot)].actors--;
	entries_[index].next = pool_->first;
	pool_->first = index;
	pool_->free++;
	return true;
}

ActorIndex
ActorTable::find(const Bucket &bucket, const Key &key) const
{
	ActorIndex index = bucket.first;

	while (index != no_actor && (entries_[index].store != key.store || name(index) != key.name))
		index = entries_[index].next;
	return index;
}

// The link that points at `index`, or else the one that ends the bucket.
ActorIndex *
ActorTable::link_to(Bucket &bucket, ActorIndex index)
{
	ActorIndex *link = &bucket.first;

	while (*link != index && *link != no_actor)
		link = &entries_[*link].next;
	return link;
}

// Takes a free actor for that name, and gives it to the slot that serves its store.
Lookup
ActorTable::claim(const Key &key, ActorIndex &index)
{
	const SpinLock::Guard guard(pool_->lock);
	SlotIndex slot = 0;

	if (!guard)
		return Lookup::busy;
	while (slots_[slot].admits != key.store)
		if (++slot == dimensions_.slots)
			return Lookup::no_worker;

	index = pool_->first;
	if (index == no_actor)
		return Lookup::no_room;

	Entry &entry = entries_[index];

	pool_->first = entry.next;
	pool_->free--;
	entry.store = key.store;
	entry.hash.store(key.hash, std::memory_order_relaxed);
	entry.length = static_cast<std::uint8_t>(key.name.copy(entry.name, max_name_bytes));
	actors_[index].activate();
	slots_[slot].actors++;
	owners_[index].store(slot, std::memory_order_release);
	return Lookup::found;
}

Handle
ActorTable::handle_of(ActorIndex index)
{
	const SlotIndex slot = owners_[index].load(std::memory_order_relaxed);

	return {&actors_[index], &slots_[slot].edit_count, actors_[index].generation(), index, slot};
}

} // namespace serialgrain
