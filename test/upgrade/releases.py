"""The released versions, and the ways in which a database can have come to one of them."""

from functools import cache

import pytest

from harness import install
from harness.build import RELEASES, released_source

VERSIONS = tuple(RELEASES)


@cache
def release(version, postgres=None):
    return install(postgres, source=released_source(RELEASES[version]))


def with_histories(*histories):
    """Runs a test for each history: the version that a database was made by, and its updates."""
    return pytest.mark.parametrize("history", histories, ids="+".join)


each_release = with_histories(*((version,) for version in VERSIONS))
each_history = with_histories(*((version,) for version in VERSIONS), VERSIONS)
