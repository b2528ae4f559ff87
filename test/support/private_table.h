// An actor table in this process's own memory, for the test programs.
#pragma once

#include <vector>

#include "core/counter/actor_table.h"

namespace serialgrain
{

class PrivateTable : public ActorTable
{
public:
	explicit PrivateTable(const Dimensions &dimensions)
		: memory_(bytes_needed(dimensions) / sizeof(Line) + 1)
	{
		ActorTable::operator=(ActorTable(memory_.data(), dimensions));
		initialize();
	}
	PrivateTable(const PrivateTable &) = delete;
	PrivateTable &operator=(const PrivateTable &) = delete;

private:
	struct alignas(alignment) Line
	{
		Line() {} // left unwritten, as shared memory is
	};

	std::vector<Line> memory_;
};

} // namespace serialgrain
