// The server as the core needs it: rows, their locks, and a log whose end a crash can lose.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "core/counter/actor_table.h"

namespace serialgrain::sim
{

// Every store has the same few names, each a letter. A CounterId stands for a store and a name.
using CounterId = std::size_t;
constexpr std::string_view letters = "abcdef";
constexpr StoreId max_stores = 3;
constexpr CounterId counter_count = max_stores * letters.size();

inline CounterId
counter_id(StoreId store, std::string_view name)
{
	return (store - 1) * letters.size() + letters.find(name);
}

inline Key
key_of(CounterId counter)
{
	return {counter / letters.size() + 1, letters.substr(counter % letters.size(), 1),
			static_cast<std::uint32_t>(counter / 2)};
}

struct RecordedSkip
{
	CounterId counter;
	Skip skip;
	Lsn lsn;
};

class Database
{
public:
	const Row &row(CounterId counter) const { return rows_[counter]; } // as committed
	const Row &replaced_row(CounterId counter) const;                  // by its latest write
	const std::vector<RecordedSkip> &skips() const { return skips_; }
	bool skips_are_locked() const { return skips_locked_; }
	void lock_skips(bool locked) { skips_locked_ = locked; }

	Lsn end() const { return commits_.size(); }
	Lsn flushed() const { return flushed_; }
	void flush(Lsn lsn) { flushed_ = std::max(flushed_, lsn); }

	// Undoes the commits after `survivor`. No transaction may be open.
	void recover(Lsn survivor);

private:
	friend class Transaction;

	struct Change
	{
		CounterId counter;
		Row before;
	};

	std::array<Row, counter_count> rows_{};
	std::array<bool, counter_count> locked_rows_{};
	std::array<int, max_stores + 1> table_locks_{}; // how many writers, or -1 for one alone
	std::vector<RecordedSkip> skips_;
	bool skips_locked_ = false;
	std::vector<Change> changes_;
	std::vector<std::size_t> commits_; // where each begins in changes_
	Lsn flushed_ = 0;
};

// Aborts unless it is committed. A lock that is not to be had gives false.
class Transaction
{
public:
	Transaction(Database &database, StoreId store) : database_(database), store_(store) {}
	Transaction(const Transaction &) = delete;
	Transaction &operator=(const Transaction &) = delete;
	~Transaction();

	bool lock_table(bool alone);
	bool lock_row(CounterId counter);
	void write(CounterId counter, Write write, Number reserved, Number leased_from);
	void record_skip(CounterId counter, const Skip &skip); // unless it is empty

	// Returns the commit's LSN, which is also its rows' version, or 0 if it wrote nothing.
	Lsn commit();

private:
	struct Pending
	{
		CounterId counter;
		Write write;
		Number reserved;
		Number leased_from;
	};

	Database &database_;
	StoreId store_;
	int table_lock_ = 0;
	std::vector<CounterId> row_locks_;
	std::vector<Pending> writes_;
	std::vector<RecordedSkip> skips_;
};

} // namespace serialgrain::sim
