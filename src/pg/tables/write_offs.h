// Reads serialgrain.write_offs as it was last committed, with this transaction's own rows.
#pragma once

#include <string_view>

#include "core/limits.h"

#include "pg/array.h"

namespace serialgrain
{

// All that is on record for one counter, in the memory context that it was read in.
class WriteOffs
{
public:
	explicit WriteOffs(std::string_view counter);

	bool empty() const { return ranges_.empty(); }
	bool contains(Number number);

	// These two need some.
	Number lowest() { return ranges_[0].first; }
	Number highest() { return ranges_.back().last; }

	// The highest number whose seal has been kept, or 0, and that seal.
	Number sealed_number() const { return sealed_number_; }
	const char *seal() const { return seal_; }

private:
	struct Span
	{
		Number first;
		Number last;
	};

	void add_numbers(Datum multirange);
	void add_seals(Datum numbers, Datum seals);
	void merge_ranges();

	Array<Span> ranges_; // sorted, and apart
	Number sealed_number_ = 0;
	const char *seal_ = nullptr;
};

static_assert(need_no_destructor<WriteOffs>);

} // namespace serialgrain
