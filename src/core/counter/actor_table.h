// Finds the actor of a name, and activates one if there is none. This is a process's view of a
// block of shared memory. Locks nest in the order bucket, pool, actor.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/counter/actor.h"
#include "core/counter/mailbox.h"
#include "core/counter/tally.h"

namespace serialgrain
{

// Names one database's table of counters. After DROP and CREATE EXTENSION it is a new store.
using StoreId = std::uint64_t;
constexpr StoreId no_store = 0;

using SlotIndex = std::uint8_t;
constexpr SlotIndex no_slot = UINT8_MAX;
static_assert(max_worker_slots <= no_slot);

// Where callers meet the worker of one store. Each actor belongs to a slot, and only that
// slot's worker retires it.
struct WorkerSlot
{
	alignas(64) std::atomic<EditCount> edit_count{never_leased + 1};
	alignas(64) std::atomic<StoreId> admits{no_store}; // whose names may get an actor here
	std::atomic<std::uint32_t> actors{0};
	Mailbox mailbox;

	static_assert(std::atomic<EditCount>::is_always_lock_free);
};

struct Key
{
	StoreId store;
	std::string_view name;
	std::uint32_t hash; // of both
};

// Leads to an actor. If that has retired since, using the handle gives Outcome::dismissed.
struct Handle
{
	Actor *actor;
	const std::atomic<EditCount> *edit_count;
	Generation generation;
	ActorIndex index;
	SlotIndex slot;
};

enum class Lookup : std::uint8_t
{
	found,
	absent, // only when looking, which activates nothing
	no_worker,
	no_room,
	busy, // another process does not release a spinlock: try again
};

struct Dimensions
{
	std::uint32_t actors;
	std::uint32_t slots;
	std::uint32_t callers;
	Stride stride;
};

class ActorTable
{
public:
	// Of the memory. Boost aligns the mailbox to its own idea of a cache line: up to 256 bytes.
	static constexpr std::size_t alignment = std::max(alignof(Actor), alignof(WorkerSlot));
	static std::size_t bytes_needed(const Dimensions &dimensions);

	ActorTable() = default;
	ActorTable(void *memory, const Dimensions &dimensions);
	void initialize(); // once, before anyone else looks

	// For callers. If `post` comes back set, the mailbox has an entry: wake the slot's worker.
	Lookup activate(const Key &key, Handle &handle);
	Reply submit(const Handle &handle, const Command &command, CallerIndex caller, bool &post);
	Reply try_draw(const Handle &handle, const Command &draw, bool &post)
	{
		const Reply reply =
			handle.actor->try_draw(handle.generation, *handle.edit_count, draw, stride(), post);

		if (post)
			slots_[handle.slot].mailbox.post(handle.index);
		return reply;
	}
	Obstacle withdraw(const Handle &handle, CallerIndex caller);

	// For anyone else. `name` has room for max_name_bytes.
	Lookup view(const Key &key, ActorView &view, Look look = Look::only);
	Lookup view(ActorIndex index, StoreId store, ActorView &view, char *name, std::size_t &length);

	// For the worker. After admit(slot, no_store), the slot gains at most the one actor that is
	// being activated, which is_empty() waits for.
	void admit(SlotIndex slot, StoreId store) { slots_[slot].admits = store; }
	bool is_empty(SlotIndex slot);
	bool belongs(ActorIndex index, SlotIndex slot) const
	{
		return owners_[index].load(std::memory_order_acquire) == slot;
	}
	std::string_view name(ActorIndex index) const;
	bool retire(ActorIndex index, Retire condition); // then dismiss its callers, then release it
	bool release(ActorIndex index);

	Actor &actor(ActorIndex index) { return actors_[index]; }
	WorkerSlot &slot(SlotIndex index) { return slots_[index]; }
	Request *requests() { return requests_; }
	Totals &totals() { return *totals_; }
	const Dimensions &dimensions() const { return dimensions_; }
	const Stride &stride() const { return dimensions_.stride; }
	std::uint32_t free_actors() const { return pool_->free.load(std::memory_order_relaxed); }

private:
	// Apart from `next`, this is written only while the actor is in no bucket.
	struct Entry
	{
		StoreId store;
		std::atomic<std::uint32_t> hash;
		ActorIndex next; // in its bucket, or in the pool
		std::uint8_t length;
		char name[max_name_bytes];

		static_assert(max_name_bytes <= UINT8_MAX);
	};

	struct Bucket
	{
		SpinLock lock;
		ActorIndex first = no_actor;
	};

	struct Pool
	{
		SpinLock lock;
		ActorIndex first = no_actor;
		std::atomic<std::uint32_t> free{0};
	};

	Bucket &bucket_of(std::uint32_t hash) { return buckets_[hash % dimensions_.actors]; }
	ActorIndex find(const Bucket &bucket, const Key &key) const;
	ActorIndex *link_to(Bucket &bucket, ActorIndex index);
	Lookup claim(const Key &key, ActorIndex &index);
	Lookup view_actor(ActorIndex index, Look look, ActorView &view);
	Handle handle_of(ActorIndex index);

	Dimensions dimensions_{};
	std::size_t bytes_ = 0;
	Pool *pool_ = nullptr;
	Totals *totals_ = nullptr;
	WorkerSlot *slots_ = nullptr;
	Request *requests_ = nullptr;
	Actor *actors_ = nullptr;
	Entry *entries_ = nullptr;
	Bucket *buckets_ = nullptr;
	std::atomic<SlotIndex> *owners_ = nullptr; // kept apart, so that a sweep reads little memory
};

} // namespace serialgrain
