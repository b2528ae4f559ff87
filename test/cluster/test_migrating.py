"""Runs the recipes for moving in and out beside writers that know nothing of the move."""

import itertools
import threading

import psycopg
import pytest

from harness import LEVELS, Server, code_blocks, example_steps, raises_sqlstate, wait_until
from support import assert_one_to_n, in_background, value

FROM_SEQUENCE = [*code_blocks("docs/migrating.md", "From a sequence"),
                 "INSERT INTO orders (item) VALUES ('milk') RETURNING no"]
FROM_IDENTITY = example_steps("sql/from_identity.sql")
FROM_COUNTER_TABLE = example_steps("sql/from_counter_table.sql")
TO_GAPLESS = example_steps("sql/from_counter_table_to_gapless.sql")


@pytest.fixture(scope="module")
def own_server(installation):
    with Server(installation, {"fsync": False}) as server:
        server.sql("CREATE ROLE app LOGIN; CREATE ROLE shopkeeper LOGIN")
        # The recipes must not depend on their user's default.
        server.sql("ALTER ROLE shopkeeper SET default_transaction_isolation = 'repeatable read'")
        yield server


@pytest.fixture
def shop(own_server):
    database = own_server.create_database("shop", owner="shopkeeper")
    yield database
    database.drop()


def as_owner(shop, block):
    shop.sql(block, user="shopkeeper")


def at_level(shop, level):
    connection = shop.connect("app")
    connection.execute(f"SET default_transaction_isolation = '{level}'")
    return connection


class Writers:
    """One client for each isolation level. `results` has the name and number of each commit."""

    def __init__(self, shop, query, names=lambda: "acme"):
        self.results = []
        self._stop = threading.Event()
        self._clients = [in_background(self._repeat, at_level(shop, level), level, query, names)
                         for level in LEVELS]

    def __enter__(self):
        self.progress()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        for client in self._clients:
            client.result()

    def progress(self, count=60):
        target = len(self.results) + count
        wait_until(lambda: len(self.results) >= target or any(c.done() for c in self._clients))

    def _repeat(self, connection, level, query, names):
        with connection:
            while not self._stop.is_set():
                name = names()
                try:
                    self.results.append(
                        (name, value(connection, query.replace("'acme'", f"'{name}'"))))
                except psycopg.errors.SerializationFailure:
                    # A counter table gave these writers that error before the move too.
                    assert level != "READ COMMITTED"


def old_and_new_names():
    """Every other call gives a name that was first given a moment ago."""
    turns = itertools.count()
    return lambda: "acme" if (turn := next(turns)) % 2 else f"name {turn // 12}"


def move_behind(shop, move, query):
    """Starts the move while an old writer's transaction is open, and gives that writer's number."""
    with shop.connect("app", autocommit=False) as writer, shop.connect("shopkeeper") as owner:
        number = value(writer, query)
        moving = in_background(owner.execute, move)
        wait_until(lambda: moving.done() or shop.value(
            "SELECT pg_blocking_pids(%s)", [owner.info.backend_pid]))
        writer.commit()
        moving.result()
    return number


@pytest.mark.parametrize("steps, table", [(FROM_SEQUENCE, "orders"), (FROM_IDENTITY, "parcels")],
                         ids=["sequence", "identity"])
def test_a_column_moves_beside_its_writers_with_no_repeat_and_no_gap(shop, steps, table):
    before, move, insert = steps
    as_owner(shop, before)

    with Writers(shop, insert) as writers:
        move_behind(shop, move, insert)
        writers.progress()

    numbers = [no for no, in shop.sql(f"SELECT no FROM {table}")]
    assert_one_to_n(numbers)
    assert shop.value("SELECT serialgrain.peek(%s)", [table]) == max(numbers)


def test_a_column_moves_back_to_a_sequence_beside_its_writers(shop):
    before, move_in, insert = FROM_SEQUENCE
    move_out, drop = code_blocks("docs/upgrading.md", "Uninstalling", "sql|pgsql")
    as_owner(shop, before)
    as_owner(shop, move_in)

    with Writers(shop, insert) as writers:
        move_behind(shop, move_out, insert)
        as_owner(shop, drop)
        writers.progress()
    assert_one_to_n([no for no, in shop.sql("SELECT no FROM orders")])


def test_old_and_new_code_share_the_counters_of_a_counter_table(shop):
    before, old_code, move, _, clean_up = FROM_COUNTER_TABLE
    old_code = old_code.replace("'order'", "'acme'")
    names = old_and_new_names()
    as_owner(shop, before)

    with Writers(shop, old_code, names) as old:
        late = move_behind(shop, move, old_code.replace("'acme'", "'late'"))
        with Writers(shop, "SELECT serial_next('acme')", names) as new:
            old.progress()
    as_owner(shop, clean_up)

    results = old.results + new.results
    assert len(set(results)) == len(results)
    assert shop.sql("SELECT serial_next('late'), serial_next('ticket')") == [(late + 1, 78)]


def test_old_code_continues_a_name_that_new_code_began(shop):
    before, old_code, move, *_ = FROM_COUNTER_TABLE
    old_code = old_code.replace("'order'", "'new'")
    new_code = "SELECT serial_next('new')"
    as_owner(shop, before)
    as_owner(shop, move)

    turns = [new_code, new_code, old_code, new_code, old_code]
    assert [shop.value(query, user="app") for query in turns] == [1, 2, 3, 4, 5]
    with raises_sqlstate("P0001"):
        shop.sql("UPDATE old_counters SET number = number + 10", user="app")


def test_a_counter_table_becomes_gapless_numbers_with_no_repeat_and_no_gap(shop):
    before, old_code, add, share, _, clean_up, _ = TO_GAPLESS
    new_code = "INSERT INTO invoice (tenant) VALUES ('acme') RETURNING 0"
    names = old_and_new_names()
    as_owner(shop, before)
    shop.sql("INSERT INTO invoice_counters VALUES ('archived', 70)")
    # The script's old code locks the invoices first. This locks the counters first.
    shop.sql("""CREATE FUNCTION in_two_steps(who text, OUT taken bigint) LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO invoice_counters AS c VALUES (who, 1)
            ON CONFLICT (tenant) DO UPDATE SET number = c.number + 1 RETURNING number INTO taken;
            INSERT INTO invoice VALUES (who, taken);
        END $$""")

    with Writers(shop, old_code, names) as old, Writers(shop, "SELECT in_two_steps('acme')", names):
        for step in [add, share]:
            move_behind(shop, step, old_code)
            old.progress()
        old.progress(100)
        with Writers(shop, new_code, names):
            old.progress()
    with Writers(shop, new_code, names) as new:
        as_owner(shop, clean_up)
        new.progress()

    for _, numbers in shop.sql("SELECT tenant, array_agg(number) FROM invoice GROUP BY tenant"):
        assert_one_to_n(numbers)
    shop.sql("INSERT INTO invoice (tenant) VALUES ('archived')", user="app")
    assert shop.value("SELECT number FROM invoice WHERE tenant = 'archived'") == 71
    assert shop.value("SELECT bool_and(ok) FROM serialgrain.audit('invoice')")
    with raises_sqlstate("428C9"):
        shop.sql("INSERT INTO invoice VALUES ('acme', 1000000)", user="app")


def test_old_and_new_code_agree_on_the_counter_of_an_empty_tenant(shop):
    before, old_code, add, share, *_ = TO_GAPLESS
    old_code = old_code.replace("'acme'", "''")
    for block in [before, old_code, add, old_code, share]:
        as_owner(shop, block)
    for query in [old_code, "INSERT INTO invoice (tenant) VALUES ('')", old_code]:
        shop.sql(query, user="app")
    assert_one_to_n([number for number, in shop.sql("SELECT number FROM invoice")])


def test_two_old_writers_that_begin_a_tenant_together_leave_no_gap(shop):
    before, old_code, add, share, *_ = TO_GAPLESS
    for block in [before, add, share]:
        as_owner(shop, block)
    first, second = shop.connect("app", autocommit=False), shop.connect("app")

    assert value(first, old_code) == 1
    number = in_background(value, second, old_code)
    shop.wait_until_blocked(second)
    first.commit()
    assert number.result() == 2
