// A list of what this transaction has noted for later, which follows savepoints.
#pragma once

#include "pg/array.h"

extern "C"
{
#include "access/xact.h"
}

namespace serialgrain
{

// Give it static storage, and call roll_back() and forget() from the transaction's callbacks.
template <typename Note>
class SavepointLog
{
public:
	std::size_t size() const { return entries_.size(); }
	const Note &operator[](std::size_t index) { return entries_[index].note; }

	void append(const Note &note)
	{
		entries_.append({note, GetCurrentSubTransactionId()}, TopTransactionContext);
	}

	Note take_last()
	{
		const Note note = entries_.back().note;

		entries_.remove_last();
		return note;
	}

	// Subtransaction IDs rise, so all that was noted within one lies at the end.
	void roll_back(SubTransactionId aborted)
	{
		while (!entries_.empty() && entries_.back().noted_in >= aborted)
			entries_.remove_last();
	}

	void forget() { entries_ = {}; }

private:
	struct Entry
	{
		Note note;
		SubTransactionId noted_in;
	};

	Array<Entry> entries_;
};

} // namespace serialgrain
