"""Boost aligns the mailbox to a cache line, which is longer on some machines than on this one."""

import pytest

from harness import CHECKOUT, run

PROGRAM = """
#include <boost/lockfree/detail/prefix.hpp>
#undef BOOST_LOCKFREE_CACHELINE_BYTES
#define BOOST_LOCKFREE_CACHELINE_BYTES {0}
#include "core/counter/actor_table.cpp"
static_assert(serialgrain::ActorTable::alignment >= alignof(serialgrain::Mailbox));
"""


@pytest.mark.parametrize("line", [128, 256], ids=["POWER", "s390x"])
def test_the_actor_table_builds_for_a_longer_cache_line(installation, line):
    run("g++", "-std=c++17", "-fsyntax-only", f"-I{CHECKOUT / 'src'}", "-xc++", "-",
        input=PROGRAM.format(line))
