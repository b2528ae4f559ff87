"""Both editions run the same random programs, and must give the same results and SQLSTATEs.

SEEDS=100 in the environment runs that many programs of each kind.
"""

import os

import pytest

import programs
import sealed_programs
from editions import OWNER, outcome

SEEDS = {programs.templates: 4, programs.draws: 4, programs.tables: 12, programs.series: 8,
         sealed_programs.books: 8, sealed_programs.types: 4}


def session(db):
    connection = db.connect(prepare_threshold=None)
    connection.execute(f"SET ROLE {OWNER}")
    return connection


@pytest.mark.parametrize("kind, seed", [
    pytest.param(kind, seed, id=f"{kind.__name__}-{seed}")
    for kind, count in SEEDS.items() for seed in range(int(os.environ.get("SEEDS", count)))])
def test_the_editions_agree(extension, portable, kind, seed):
    sessions = [session(extension), session(portable)]
    history = []
    errors = 0

    for statement in kind(programs.Values(seed)):
        history.append(statement)
        results = [outcome(connection, statement) for connection in sessions]
        if results[0] != results[1]:
            print(";\n".join(history))
        assert results[1] == results[0], statement
        errors += isinstance(results[0], str)

    # Or they might agree only in failing.
    assert 0 < errors < 0.7 * len(history)
