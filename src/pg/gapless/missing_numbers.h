// Makes an int8multirange of up to millions of ranges, in little memory.
#pragma once

#include "core/limits.h"

#include "pg/array.h"

namespace serialgrain
{

struct NumberRange
{
	Number first;
	Number last;
};

Datum multirange_of(Array<NumberRange> &ranges);

} // namespace serialgrain
