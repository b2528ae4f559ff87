"""Both editions run the same random programs, and must give the same results and SQLSTATEs.

SEEDS=100 in the environment runs that many programs of each kind.
"""

import os

import pytest

import programs
from editions import OWNER, outcome

SEEDS = {programs.templates: 4, programs.draws: 4, programs.tables: 16}


def session(db):
    """A connection, and the list that collects its warnings."""
    connection = db.connect(prepare_threshold=None)
    warnings = []
    connection.add_notice_handler(lambda notice: warnings.append(notice.severity_nonlocalized))
    connection.execute(f"SET ROLE {OWNER}")
    return connection, warnings


@pytest.mark.parametrize("kind, seed", [
    pytest.param(kind, seed, id=f"{kind.__name__}-{seed}")
    for kind, count in SEEDS.items() for seed in range(int(os.environ.get("SEEDS", count)))])
def test_the_editions_agree(extension, portable, kind, seed):
    sessions = [session(extension), session(portable)]
    history = []
    errors = 0

    for statement in kind(programs.Values(seed)):
        history.append(statement)
        results = []
        for connection, warnings in sessions:
            warnings.clear()
            result = outcome(connection, statement)
            # A listed difference: only the library can warn of a trigger.
            warned = "WARNING" in warnings and not statement.startswith("CREATE TRIGGER")
            results.append((result, warned and not isinstance(result, str)))
        if results[0] != results[1]:
            print(";\n".join(history))
        assert results[1] == results[0], statement
        errors += isinstance(result, str)

    # Or they might agree only in failing.
    assert 0 < errors < 0.7 * len(history)
