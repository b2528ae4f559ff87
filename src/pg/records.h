// Builds the row that a function with OUT parameters returns.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "pg/arguments.h"

extern "C"
{
#include "nodes/execnodes.h"
#include "nodes/pg_list.h"
#include "utils/date.h"
}

namespace serialgrain
{

constexpr NullableDatum null_field{0, true};

inline NullableDatum
field(bool value)
{
	return {BoolGetDatum(value), false};
}

inline NullableDatum
field(Number value)
{
	return {Int64GetDatum(value), false};
}

inline NullableDatum
field(DateADT value)
{
	return {DateADTGetDatum(value), false};
}

inline NullableDatum
field(std::string_view value)
{
	return {text_datum(value), false};
}

inline NullableDatum
field(const char *value)
{
	return value != nullptr ? field(std::string_view(value)) : null_field;
}

template <typename Value>
NullableDatum
field(std::optional<Value> value)
{
	return value ? field(*value) : null_field;
}

// A text array, from a list of C strings that may be null.
NullableDatum field(const List *texts);

Datum record_of(FunctionCallInfo fcinfo, std::initializer_list<NullableDatum> fields);

// For a function that has called InitMaterializedSRF().
void append_record(ReturnSetInfo &result, std::initializer_list<NullableDatum> fields);

} // namespace serialgrain
