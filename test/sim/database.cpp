#include "database.h"

namespace serialgrain::sim
{

const Row &
Database::replaced_row(CounterId counter) const
{
	return std::find_if(changes_.rbegin(), changes_.rend(),
						[=](const Change &change) { return change.counter == counter; })
		->before;
}

void
Database::recover(Lsn survivor)
{
	for (; end() > survivor; commits_.pop_back())
		for (; changes_.size() > commits_.back(); changes_.pop_back())
			rows_[changes_.back().counter] = changes_.back().before;
	while (!skips_.empty() && skips_.back().lsn > survivor)
		skips_.pop_back();
	skips_locked_ = false;
	flushed_ = survivor;
}

Transaction::~Transaction()
{
	database_.table_locks_[store_] -= table_lock_;
	for (const CounterId counter : row_locks_)
		database_.locked_rows_[counter] = false;
}

bool
Transaction::lock_table(bool alone)
{
	int &locks = database_.table_locks_[store_];

	if (alone ? locks != 0 : locks < 0)
		return false;
	table_lock_ = alone ? -1 : 1;
	locks += table_lock_;
	return true;
}

bool
Transaction::lock_row(CounterId counter)
{
	if (database_.locked_rows_[counter])
		return false;
	database_.locked_rows_[counter] = true;
	row_locks_.push_back(counter);
	return true;
}

void
Transaction::write(CounterId counter, Write write, Number reserved, Number leased_from)
{
	if (write != Write::nothing)
		writes_.push_back({counter, write, reserved, leased_from});
}

void
Transaction::record_skip(CounterId counter, const Skip &skip)
{
	if (!skip.empty())
		skips_.push_back({counter, skip, 0});
}

Lsn
Transaction::commit()
{
	if (writes_.empty())
		return 0;

	database_.commits_.push_back(database_.changes_.size());

	const auto version = static_cast<RowVersion>(database_.end());

	for (const auto &[counter, write, reserved, leased_from] : writes_)
	{
		database_.changes_.push_back({counter, database_.rows_[counter]});
		database_.rows_[counter] =
			write == Write::put ? Row{version, reserved, leased_from} : Row{};
	}
	for (const RecordedSkip &recorded : skips_)
		database_.skips_.push_back({recorded.counter, recorded.skip, version});
	return database_.end();
}

} // namespace serialgrain::sim
