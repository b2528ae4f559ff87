// Names that this transaction has noted. There may be millions, so only their hashes are kept.
#pragma once

#include <string_view>

#include "pg/hash_table.h"

extern "C"
{
#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
}

namespace serialgrain
{

// Give it static storage, and call forget() when the transaction ends.
class NameSet
{
public:
	bool contains(std::string_view name) const
	{
		const Entry *entry = entries_ != nullptr ? search(name, HASH_FIND) : nullptr;

		return entry != nullptr && (!TransactionIdIsValid(entry->undone_with) ||
									TransactionIdIsCurrentTransactionId(entry->undone_with));
	}

	// If a subtransaction is given, its rollback takes the name out again.
	void add(std::string_view name, TransactionId undone_with = InvalidTransactionId)
	{
		if (entries_ == nullptr)
			entries_ = create_hash_table<uint64, Entry>("serialgrain names", TopTransactionContext);
		if (!contains(name))
			search(name, HASH_ENTER)->undone_with = undone_with;
	}

	void forget() { entries_ = nullptr; }

private:
	struct Entry
	{
		uint64 hash;
		TransactionId undone_with;
	};

	Entry *search(std::string_view name, HASHACTION action) const
	{
		const uint64 hash = hash_bytes_extended(
			reinterpret_cast<const unsigned char *>(name.data()), static_cast<int>(name.size()), 0);

		return static_cast<Entry *>(hash_search(entries_, &hash, action, nullptr));
	}

	HTAB *entries_ = nullptr;
};

} // namespace serialgrain
