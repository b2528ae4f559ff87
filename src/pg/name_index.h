// Numbers names from 0, in the order in which they first come. It is asked for each row of a table,
// where the server's hash table would cost as much as all the rest in missed cache lines.
#pragma once

#include <string_view>

#include "pg/array.h"

extern "C"
{
#include "common/hashfn.h"
}

namespace serialgrain
{

// Lives in the memory context that it was made in.
class NameIndex
{
public:
	std::string_view name(uint32 id) { return names_[id]; }

	uint32 id_of(std::string_view name)
	{
		if (!names_.empty() && name == names_[latest_])
			return latest_;
		if (2 * names_.size() >= slot_count_)
			grow();

		uint32 &slot = slot_of(name);

		if (slot == 0)
		{
			auto *copy = static_cast<char *>(MemoryContextAlloc(memory_, name.size()));

			names_.append({copy, name.copy(copy, name.size())}, memory_);
			slot = static_cast<uint32>(names_.size());
		}
		return latest_ = slot - 1;
	}

private:
	// The name's own, or the free one that it would get.
	uint32 &slot_of(std::string_view name)
	{
		std::size_t at = hash_bytes(reinterpret_cast<const unsigned char *>(name.data()),
									static_cast<int>(name.size()));

		for (;; at++)
			if (uint32 &slot = slots_[at & (slot_count_ - 1)];
				slot == 0 || names_[slot - 1] == name)
				return slot;
	}

	void grow()
	{
		if (slots_ != nullptr)
			pfree(slots_);
		slot_count_ = slot_count_ == 0 ? 64 : 4 * slot_count_;
		slots_ =
			static_cast<uint32 *>(MemoryContextAllocZero(memory_, slot_count_ * sizeof(uint32)));
		for (uint32 id = 0; id < names_.size(); id++)
			slot_of(names_[id]) = id + 1;
	}

	MemoryContext memory_ = CurrentMemoryContext;
	Array<std::string_view> names_;
	uint32 *slots_ = nullptr; // each an id plus 1, or 0 if it is free
	std::size_t slot_count_ = 0;
	uint32 latest_ = 0;
};

} // namespace serialgrain
