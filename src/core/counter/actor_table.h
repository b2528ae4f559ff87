// Finds the actor of a name, and activates one if there is none. This is a process's view of a
// block of shared memory. Locks nest in the order bucket, pool, actor.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/counter/actor.h"
#include "core/counter/mailbox.h"

namespace serialgrain
{

// Names a database's table of counters, never its successor after a DROP EXTENSION.
using StoreId = std::uint64_t;
constexpr StoreId no_store = 0;

using SlotIndex = std::uint8_t;
constexpr SlotIndex no_slot = UINT8_MAX;

// Where callers meet the worker of one store. Each actor belongs to a slot, and only that
// slot's worker retires it.
struct WorkerSlot
{
	alignas(64) std::atomic<EditCount> edit_count{never_leased + 1};
	alignas(64) StoreId admits = no_store; // under the pool's lock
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

// Stays safe to use however long it is kept.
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
	no_worker,
	no_room,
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
	static constexpr std::size_t alignment = 64;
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

	// For onlookers. False if there is no such actor. `name` has room for max_name_bytes.
	bool view(const Key &key, ActorView &view);
	bool view(ActorIndex index, StoreId store, ActorView &view, char *name, std::size_t &length);

	// For the worker. After admit(slot, no_store), the slot gains no actors.
	void admit(SlotIndex slot, StoreId store);
	bool belongs(ActorIndex index, SlotIndex slot) const
	{
		return owners_[index].load(std::memory_order_acquire) == slot;
	}
	std::string_view name(ActorIndex index) const;
	bool retire(ActorIndex index, Retire condition); // then dismiss its callers, then release it
	void release(ActorIndex index);

	Actor &actor(ActorIndex index) { return actors_[index]; }
	WorkerSlot &slot(SlotIndex index) { return slots_[index]; }
	Request *requests() { return requests_; }
	const Dimensions &dimensions() const { return dimensions_; }
	const Stride &stride() const { return dimensions_.stride; }
	std::uint32_t free_actors() const { return pool_->free.load(std::memory_order_relaxed); }

private:
	// Written only while the actor is in no bucket, but for `next`.
	struct Entry
	{
		StoreId store;
		std::atomic<std::uint32_t> hash;
		ActorIndex next; // in its bucket, or in the pool
		std::uint8_t length;
		char name[max_name_bytes];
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
	Handle handle_of(ActorIndex index);

	Dimensions dimensions_{};
	std::size_t bytes_ = 0;
	Pool *pool_ = nullptr;
	WorkerSlot *slots_ = nullptr;
	Request *requests_ = nullptr;
	Actor *actors_ = nullptr;
	Entry *entries_ = nullptr;
	Bucket *buckets_ = nullptr;
	std::atomic<SlotIndex> *owners_ = nullptr; // apart, so that a sweep can skim them
};

} // namespace serialgrain
