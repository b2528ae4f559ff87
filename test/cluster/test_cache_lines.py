"""Boost aligns the mailbox to a cache line, which is longer on some machines than on this one."""

import pytest

from harness import CHECKOUT, run

# Recent versions of Boost give the queue itself that alignment. This makes any version do so.
PROGRAM = """
#include <boost/lockfree/queue.hpp>
namespace boost::lockfree
{{
template <typename... Options> struct alignas({0}) aligned_queue : queue<Options...> {{}};
}}
#define queue aligned_queue
#include "core/counter/actor_table.cpp"
static_assert(alignof(serialgrain::Mailbox) >= {0});
"""


@pytest.mark.parametrize("line", [128, 256], ids=["POWER", "s390x"])
def test_the_actor_table_builds_for_a_longer_cache_line(installation, line):
    run("g++", "-std=c++17", "-fsyntax-only", f"-I{CHECKOUT / 'src'}", "-xc++", "-",
        input=PROGRAM.format(line))
