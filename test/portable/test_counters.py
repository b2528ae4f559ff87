"""Drawing from counters and renaming them, where a plain table could go wrong."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import OWNER, outcome
from harness import wait_until


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
@pytest.mark.parametrize("call", [
    "rename('A{#}{@acme}', 'A{#}{@apex}')", "rename_scope('acme', 'apex')", "delete_scope('acme')"])
def test_a_rename_refuses_a_snapshot_that_could_miss_a_counter(portable, call, isolation):
    late = portable.connect(OWNER)
    late.execute(f"BEGIN ISOLATION LEVEL {isolation}; SELECT 1")
    portable.sql("SELECT serial_next_text('A{#}', 'acme')")

    assert outcome(late, f"SELECT serialgrain.{call}") == "0A000"


@pytest.mark.parametrize("draw", ["serial_next", "serial_gapless_next"])
def test_a_rename_is_refused_a_name_whose_first_draw_commits_meanwhile(portable, draw):
    portable.sql(f"SELECT {draw}('old')")
    drawer, renamer = portable.connect(autocommit=False), portable.connect()
    drawer.execute(f"SELECT {draw}('new')")
    blockers = f"SELECT pg_blocking_pids({renamer.info.backend_pid})"

    with ThreadPoolExecutor() as pool, drawer:
        renamed = pool.submit(outcome, renamer, "SELECT serialgrain.rename('old', 'new')")
        wait_until(lambda: portable.value(blockers))

    assert renamed.result() == "42710"
