// Checks that the code makes on itself.
#pragma once

#include <cassert>
#include <type_traits>

namespace serialgrain
{

// assert() is live in the test programs and on a server that was built with assertions. Anywhere
// else the build defines NDEBUG, because one failed assertion disconnects every client.

// ereport() leaves a function by longjmp(), which runs no destructor, and memory contexts and
// shared memory are given up without any. So whatever lives in those places must need none.
template <typename... Types>
constexpr bool need_no_destructor = (std::is_trivially_destructible_v<Types> && ...);

} // namespace serialgrain
