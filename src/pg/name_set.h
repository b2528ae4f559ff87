// Names that this transaction has noted. There may be millions, so only their hashes are kept.
#pragma once

#include <string_view>

#include "pg/hash_table.h"

extern "C"
{
#include "common/hashfn.h"
#include "utils/memutils.h"
}

namespace serialgrain
{

// Give it static storage, and call forget() when the transaction ends. Savepoints do not affect it.
class NameSet
{
public:
	bool contains(std::string_view name) const
	{
		return hashes_ != nullptr && search(name, HASH_FIND) != nullptr;
	}

	void add(std::string_view name)
	{
		if (hashes_ == nullptr)
			hashes_ = create_hash_table<uint64, uint64>("serialgrain names", TopTransactionContext);
		search(name, HASH_ENTER);
	}

	void forget() { hashes_ = nullptr; }

private:
	void *search(std::string_view name, HASHACTION action) const
	{
		const uint64 hash = hash_bytes_extended(
			reinterpret_cast<const unsigned char *>(name.data()), static_cast<int>(name.size()), 0);

		return hash_search(hashes_, &hash, action, nullptr);
	}

	HTAB *hashes_ = nullptr;
};

} // namespace serialgrain
