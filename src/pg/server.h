// Include this after the standard, Boost and core/ headers, and before any other server header:
// postgres.h redefines names such as printf that those headers use.
#pragma once

extern "C"
{
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#if __has_include("varatt.h")
#include "varatt.h"
#endif
}

// What a trigger returns for no row, and a support function for no answer.
constexpr Datum null_pointer_datum = 0;

// Declares and begins a function that SQL can call.
#define SQL_FUNCTION(name)                                                                         \
	extern "C"                                                                                     \
	{                                                                                              \
		PG_FUNCTION_INFO_V1(name);                                                                 \
	}                                                                                              \
	Datum name(PG_FUNCTION_ARGS)
