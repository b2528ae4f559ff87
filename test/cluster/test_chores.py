"""No chore restarts or jams a series: random ones between writes, compared with a model.

SEEDS=100 runs more. A failure's output has the statements that led to it.
"""

import itertools
import os

import pytest

from chores import do_chores
from office import Office

SEEDS = int(os.environ.get("SEEDS", 3))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_numbers_and_audits_follow_the_model(start_server, seed):
    # Each dump waits for the counters to settle.
    server = start_server({"serialgrain.settle_after": "100ms"})
    server.sql("CREATE ROLE owner LOGIN")
    names = (f"office_{number}" for number in itertools.count())

    def new_database(with_serialgrain):
        return server.create_database(next(names), extension=with_serialgrain, owner="owner")

    do_chores(Office(seed, new_database, "owner"))
