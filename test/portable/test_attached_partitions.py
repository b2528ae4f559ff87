"""No draw issues a number that an attached partition holds, though plain SQL is not told of it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from editions import OLD_SNAPSHOT, OWNER, RESTORING, ROLES, install_portable, outcome
from harness import Server, raises_sqlstate, wait_until

KINDS = pytest.mark.parametrize("kind", ["gapless", "serial"])
TABLE = """
    CREATE TABLE doc (part int DEFAULT 1, tenant text DEFAULT 'a', n text) PARTITION BY LIST (part);
    CREATE TABLE live PARTITION OF doc FOR VALUES IN (1); CREATE INDEX by_number ON doc (tenant, n);
    GRANT SELECT, INSERT, UPDATE ON doc TO app;"""
FELLOW = """CREATE TABLE fellow (tenant text DEFAULT 'a', n text, UNIQUE (tenant, n));
            GRANT SELECT, INSERT, UPDATE ON fellow TO app;"""
POLICY = "ALTER TABLE doc ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON doc USING (part <> 0);"
FORCE = f"{POLICY} ALTER TABLE doc FORCE ROW LEVEL SECURITY;"
ATTACH = "ALTER TABLE doc ATTACH PARTITION old FOR VALUES IN (0);"
INSERT = "INSERT INTO doc DEFAULT VALUES;"
BY_NAME = {"gapless": "serial_gapless_next", "serial": "serial_next"}
PREVIEW = """SELECT serialgrain.preview('doc', '{"tenant": "a"}')"""


def add(kind, table="doc", more=""):
    return f"SELECT serialgrain.add_{kind}('{table}', 'n', scope => 'tenant' {more});"


def by_hand(table, arguments="'{#}'"):
    return f"""{RESTORING} CREATE CONSTRAINT TRIGGER stamp AFTER INSERT ON {table}
               INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION serial_gapless('n', {arguments});"""


def attach(*numbers, tenant="a"):
    return f"""CREATE TABLE old AS SELECT 0 AS part, '{tenant}' AS tenant, n
               FROM unnest(ARRAY{list(numbers)}) AS n; {ATTACH}"""


def draw_by_name(kind, tenant="a"):
    return f"""SELECT {BY_NAME[kind]}(serialgrain.counter_of('doc', '{{"tenant": "{tenant}"}}'))"""


def numbers(db, table="live"):
    return [n for (n,) in db.sql(f"SELECT n FROM {table} ORDER BY n")]


@pytest.fixture
def other(portable):
    """The session of a role whose tables the edition's owner cannot read."""
    portable.sql("GRANT CREATE ON SCHEMA public TO other", user=OWNER)
    return portable.connect("other")


@KINDS
@pytest.mark.parametrize("more, change, held", [
    ("", "", ["5"]),
    ("", POLICY, ["2", "5"]),
    ("", "DROP INDEX by_number", ["2", "5"]),
    ("", "GRANT SELECT (cmax, n) ON old TO app", ["5"]),
    (", formerly => '{\"OLD-{#}\"}'", "", ["OLD-2", "OLD-5"]),
], ids=["after a gap", "a policy", "no index", "a grant on columns", "a former template"])
def test_a_draw_continues_after_them(either, kind, more, change, held):
    either.sql(TABLE + add(kind, more=more) + INSERT, user=OWNER)
    either.sql(attach(*held) + change, user=OWNER)

    either.sql(INSERT * 2, user="app")

    assert numbers(either) == ["1", "6", "7"]


@KINDS
def test_so_does_a_draw_by_name(either, kind):
    either.sql(TABLE + add(kind) + INSERT, user=OWNER)
    either.sql(attach("2", "5"), user=OWNER)

    assert [either.value(draw_by_name(kind), user=OWNER) for _ in range(2)] == [6, 7]
    either.sql(INSERT, user="app")
    assert numbers(either) == ["1", "8"]


@KINDS
def test_so_does_one_that_was_waiting_for_its_counter(portable, kind):
    portable.sql(TABLE + add(kind) + INSERT, user=OWNER)
    migration, drawer = portable.connect(OWNER, autocommit=False), portable.connect(OWNER)
    migration.execute(draw_by_name(kind))

    with ThreadPoolExecutor(1) as pool:
        drawn = pool.submit(outcome, drawer, draw_by_name(kind))
        portable.wait_until_blocked(drawer)
        migration.execute(attach("3", "5"))
        migration.commit()

    assert drawn.result() == ["6"]


def test_a_batch_begins_right_after_them(either):
    either.sql(TABLE + add("serial") + INSERT, user=OWNER)
    either.sql(attach("3"), user=OWNER)
    batch = """SELECT serial_next_batch(serialgrain.counter_of('doc', '{"tenant": "a"}'), 4)"""

    assert either.sql(batch, user=OWNER) == [(4,), (5,), (6,), (7,)]


@KINDS
def test_a_draw_by_name_does_not_wait_for_a_migration(portable, kind):
    portable.sql(TABLE + add(kind) + INSERT, user=OWNER)
    name = portable.value("""SELECT serialgrain.counter_of('doc', '{"tenant": "a"}')""")
    migration = portable.connect(OWNER, autocommit=False)
    migration.execute("ALTER TABLE doc ADD note text")

    assert portable.value(f"SET lock_timeout = '5s'; SELECT {BY_NAME[kind]}('{name}')") == 2


@KINDS
def test_if_it_must_read_one_it_waits_before_it_takes_the_counter(portable, kind):
    portable.sql(TABLE + add(kind) + INSERT, user=OWNER)
    portable.sql(attach("5"), user=OWNER)
    name = portable.value("""SELECT serialgrain.counter_of('doc', '{"tenant": "a"}')""")
    migration, drawer = portable.connect(OWNER, autocommit=False), portable.connect(OWNER)
    migration.execute("ALTER TABLE doc ADD note text")

    with ThreadPoolExecutor(1) as pool:
        drawn = pool.submit(outcome, drawer, f"SELECT {BY_NAME[kind]}('{name}')")
        portable.wait_until_blocked(drawer)
        migration.execute(INSERT)
        migration.commit()

    assert drawn.result() == ["7"]


@KINDS
def test_a_readers_preview_continues_after_them(either, kind):
    either.sql(TABLE + add(kind) + INSERT, user=OWNER)
    either.sql(attach("2", "5"), user=OWNER)

    assert either.value(f"SET TRANSACTION READ ONLY; {PREVIEW}", user="app") == "6"


@KINDS
def test_a_preview_does_not_read_what_has_been_counted(portable, kind):
    portable.sql(TABLE + add(kind) + attach("5"), user=OWNER)
    portable.sql(INSERT, user="app")
    portable.sql("SET session_replication_role = replica; INSERT INTO doc VALUES (0, 'a', '50')")

    assert portable.value(PREVIEW, user="app") == "7"


def test_a_stranger_learns_no_tenant_from_the_marks(portable):
    portable.sql(TABLE + add("gapless") + INSERT + attach("5"), user=OWNER)
    portable.sql(INSERT, user="app")
    marks = "SELECT count(*) FROM serialgrain_portable.readable_marks WHERE counter <> ''"

    assert [portable.value(marks, user=role) for role in ("app", "other")] == [1, 0]


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_policy_that_is_forced_on_the_parent_does_not_hide_them(portable, has_begun):
    portable.sql(TABLE + add("gapless") + INSERT * has_begun, user=OWNER)
    portable.sql(attach("2", "5") + FORCE, user=OWNER)

    portable.sql(INSERT, user="app")

    assert numbers(portable)[has_begun:] == ["6"]


def test_a_lost_counter_continues_after_the_other_partitions_too(portable):
    portable.sql(f"{TABLE} INSERT INTO doc (n) VALUES ('7'); {add('gapless')}", user=OWNER)
    portable.sql(attach("2") + FORCE + "DELETE FROM serialgrain.gapless_counters", user=OWNER)

    portable.sql(INSERT, user="app")

    assert numbers(portable) == ["7", "8"]


@KINDS
@pytest.mark.parametrize("own, joined, prefix", [
    (", template => 'F-{#}', counter => 'c', series => 's'",
     ", counter => 'c', series => 's'", "F-"),
    ("", ", series => 'public.fellow.n'", ""),
], ids=["another template", "named after the other table"])
def test_so_does_a_draw_for_another_table(either, kind, own, joined, prefix):
    either.sql(TABLE + FELLOW + add(kind, "fellow", own) + add(kind, more=joined), user=OWNER)
    either.sql("INSERT INTO fellow DEFAULT VALUES", user="app")
    either.sql(attach("2", "5"), user=OWNER)

    either.sql("INSERT INTO fellow DEFAULT VALUES", user="app")

    assert numbers(either, "fellow") == [f"{prefix}1", f"{prefix}6"]


@KINDS
def test_each_counter_counts_for_itself(either, kind):
    both = "INSERT INTO doc (tenant) VALUES ('a'), ('b')"
    either.sql(TABLE + add(kind) + both, user=OWNER)
    either.sql(attach("5", tenant="b"), user=OWNER)

    either.sql(INSERT, user="app")
    either.sql(both, user="app")

    assert either.sql("SELECT tenant || n FROM live ORDER BY 1") == [
        ("a1",), ("a2",), ("a3",), ("b1",), ("b6",)]


def test_the_chain_goes_on_from_their_latest_seal(either):
    seal = ", sealed => 'part', seal_column => 'seal'"
    either.sql(f"""{TABLE} ALTER TABLE doc ADD seal text; {add("gapless", more=seal)}
        CREATE TABLE old PARTITION OF doc FOR VALUES IN (0); INSERT INTO doc VALUES (0), (0)""",
               user=OWNER)
    either.sql(f"""ALTER TABLE doc DETACH PARTITION old;
        SELECT serialgrain.alter_gapless('doc', 'n', continue_from => 'rows'); {ATTACH}""",
               user=OWNER)

    either.sql(INSERT, user="app")

    assert either.sql("SELECT last, ok FROM serialgrain.audit('doc')", user=OWNER) == [(3, True)]


REFILL = f"ALTER TABLE doc DETACH PARTITION old; INSERT INTO old VALUES (0, 'a', '7'); {ATTACH}"


@KINDS
def test_a_partition_that_comes_back_is_counted_again(either, kind):
    either.sql(TABLE + add(kind) + attach("2"), user=OWNER)
    either.sql(INSERT, user="app")
    either.sql(REFILL, user=OWNER)

    either.sql(INSERT, user="app")

    assert numbers(either) == ["3", "8"]


@KINDS
def test_so_are_the_partitions_of_one_that_is_attached(either, kind):
    either.sql(TABLE + add(kind) + INSERT, user=OWNER)
    either.sql(f"""CREATE TABLE old (LIKE doc) PARTITION BY LIST (tenant);
        CREATE TABLE old_a PARTITION OF old FOR VALUES IN ('a');
        CREATE TABLE old_rest PARTITION OF old DEFAULT;
        INSERT INTO old VALUES (0, 'a', '5'), (0, 'b', '8'); {ATTACH}""", user=OWNER)

    either.sql(INSERT, user="app")

    assert numbers(either) == ["1", "6"]


@KINDS
@pytest.mark.parametrize("before, meanwhile", [("", attach("2", "7")), (attach("0"), REFILL)],
                         ids=["attached", "attached again"])
def test_a_snapshot_that_cannot_see_them_asks_for_a_retry(portable, kind, before, meanwhile):
    portable.sql(TABLE + add(kind) + before + INSERT, user=OWNER)
    late = portable.connect("app")
    late.execute(OLD_SNAPSHOT)
    portable.sql(meanwhile, user=OWNER)

    assert outcome(late, f"{INSERT} COMMIT") == "40001"
    late.execute(f"ROLLBACK; {OLD_SNAPSHOT}; {INSERT} COMMIT")
    assert numbers(portable) == ["1", "8"]


@KINDS
def test_first_writers_wait_only_for_their_own_counter(portable, kind):
    portable.sql(TABLE + add(kind) + "INSERT INTO doc (tenant) VALUES ('a'), ('b')", user=OWNER)
    portable.sql(attach("5") + "CREATE TABLE empty PARTITION OF doc DEFAULT", user=OWNER)
    first, second = portable.connect("app", autocommit=False), portable.connect("app")
    first.execute(f"{INSERT} SELECT serial_gapless_now()")

    second.execute("SET lock_timeout = '5s'; INSERT INTO doc (tenant) VALUES ('b')")
    with ThreadPoolExecutor() as pool, first:
        written = pool.submit(outcome, second, INSERT)
        wait_until(lambda: portable.value(f"SELECT pg_blocking_pids({second.info.backend_pid})"))

    assert written.result() == []
    assert numbers(portable) == ["1", "1", "2", "6", "7"]


@KINDS
def test_a_partition_is_read_once(portable, kind):
    portable.sql(TABLE + FELLOW + add(kind, more=", series => 's'")
                 + add(kind, "fellow", ", series => 's'") + attach("5"), user=OWNER)
    portable.sql("INSERT INTO fellow DEFAULT VALUES", user="app")
    migration = portable.connect(OWNER, autocommit=False)
    migration.execute("LOCK doc")

    portable.sql("SET lock_timeout = '5s'; INSERT INTO fellow DEFAULT VALUES", user="app")

    assert numbers(portable, "fellow") == ["6", "7"]


@KINDS
def test_a_restore_does_not_take_them_for_counted(portable, new_database, kind):
    portable.sql(TABLE + add(kind) + attach("2") + INSERT, user=OWNER)
    portable.sql(REFILL, user=OWNER)
    copy = new_database(portable.server)
    dump = portable.server.run("pg_dump", "-U", OWNER, portable.name).stdout
    copy.server.run("psql", "-X", "-U", OWNER, "-v", "ON_ERROR_STOP=1", copy.name, input=dump)
    # A new server can give its triggers the very OIDs and xmins of the old one's.
    copy.sql("""INSERT INTO serialgrain_portable.counted
        SELECT counter, ARRAY[version], written_by
        FROM serialgrain_portable.counted, serialgrain_portable.partition_triggers""")

    copy.sql(INSERT, user="app")

    assert numbers(copy) == ["3", "8"]


@pytest.mark.parametrize("kind, grant", [
    ("gapless", ""), ("serial", f"GRANT SELECT ON doc TO {OWNER};")])
def test_another_owners_partition_is_read_by_whoever_can(portable, other, kind, grant):
    other.execute(TABLE + grant + add(kind) + INSERT)
    other.execute(attach("5"))

    portable.sql(INSERT, user="app")

    assert numbers(portable) == ["1", "6"]


@KINDS
def test_one_that_nobody_can_read_needs_its_owners_catch_up(portable, other, kind):
    other.execute(TABLE + FELLOW + POLICY + add(kind, more=", series => 's'")
                  + add(kind, "fellow", ", series => 's'"))
    insert = "INSERT INTO fellow DEFAULT VALUES"
    portable.sql(insert, user="app")
    other.execute(attach("2", "5"))
    portable.sql("SELECT serialgrain_internal.note_counted(array_agg(oid)) FROM pg_trigger",
                 user="app")

    with raises_sqlstate("55000") as error:
        portable.sql(insert, user="app")
    other.execute(error.diag.message_hint)
    portable.sql(insert, user="app")

    assert numbers(portable, "fellow") == ["1", "6"]


def test_partitions_that_were_set_up_or_guarded_need_no_reading(portable, other):
    other.execute(f"{TABLE} {POLICY} INSERT INTO doc (n) VALUES ('1'); {add('gapless')}")
    other.execute("""CREATE TABLE later (LIKE doc); ALTER TABLE doc ATTACH PARTITION later DEFAULT;
                     SELECT serialgrain_portable.guard_partition('later')""")

    portable.sql("INSERT INTO doc VALUES (2)", user="app")

    assert numbers(portable, "doc") == ["1", "2"]


def test_a_unique_index_stands_in_for_reading(portable, other):
    other.execute(f"""{TABLE.replace("LIST (part)", "LIST (tenant)")}
        CREATE UNIQUE INDEX ON doc (tenant, n); {add("serial")} {attach("2", tenant="0")}""")
    insert = "INSERT INTO doc (tenant) VALUES ('0') RETURNING n"

    assert [outcome(other, insert) for _ in range(2)] == [["1"], "23505"]
    assert outcome(portable.connect(), draw_by_name("serial", tenant="0")) == "55000"


@KINDS
def test_a_strangers_partitions_do_not_move_the_series(portable, other, kind):
    portable.sql(FELLOW + add(kind, "fellow") + "INSERT INTO fellow DEFAULT VALUES", user=OWNER)
    trigger = portable.value("""SELECT pg_get_triggerdef(oid) FROM pg_trigger
                                WHERE tgname IN ('gapless_stamp_n', 'zz_serial_n')""")
    other.execute(f"{TABLE} {trigger.replace('ON public.fellow', 'ON doc')}; {attach('5')}")
    other.execute(f"GRANT SELECT ON doc, old TO {OWNER}")

    portable.sql("INSERT INTO fellow DEFAULT VALUES", user="app")

    assert numbers(portable, "fellow") == ["1", "2"]


@pytest.mark.parametrize("table", ["doc", "fellow"])
def test_a_hand_written_trigger_continues_after_them(either, table):
    triggers = "".join(by_hand(each) for each in {"doc", table})
    insert = f"INSERT INTO {table} DEFAULT VALUES"
    either.sql(f"{TABLE} {FELLOW} {triggers} {insert}", user=OWNER)
    either.sql(attach("2", "5"), user=OWNER)

    either.sql(insert, user="app")

    assert numbers(either, "live" if table == "doc" else table) == ["1", "6"]


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("arguments, draw, prefix", [
    ("'{#}'", "'{#}'", ""),
    ("'A{{-{#}', 'scope=tenant'", "'A{{-{#}', 'a'", "A{-"),
    ("'A-{#}', 'counter=shared'", "'A-{#}', counter => 'shared'", "A-"),
], ids=["a number", "a scope", "a counter"])
def test_so_does_a_draw_by_name_from_its_counter(either, has_begun, arguments, draw, prefix):
    either.sql(TABLE + by_hand("doc", arguments) + INSERT * has_begun, user=OWNER)
    either.sql(attach(f"{prefix}2", f"{prefix}5"), user=OWNER)

    drawn = [either.value(f"SELECT serial_gapless_text({draw})", user=OWNER) for _ in range(2)]

    assert drawn == [f"{prefix}6", f"{prefix}7"]


def test_its_old_snapshot_asks_for_a_retry(portable):
    portable.sql(TABLE + by_hand("doc") + INSERT, user=OWNER)
    drawer = portable.connect(OWNER)
    drawer.execute(OLD_SNAPSHOT)
    portable.sql(attach("2"), user=OWNER)

    assert outcome(drawer, "SELECT serial_gapless_text('{#}')") == "40001"


def test_a_partition_that_cannot_be_read_stops_only_the_names_that_it_may_hold(portable, other):
    portable.sql("GRANT EXECUTE ON FUNCTION serial_gapless TO other", user=OWNER)
    other.execute(TABLE + by_hand("doc") + attach("5"))
    names = ["receipts", "A-{#}", "{#}"]

    def draw(name):
        return outcome(portable.connect(OWNER), f"SELECT serial_gapless_next('{name}')")

    assert [draw(name) for name in names] == [["1"], ["1"], "55000"]
    other.execute("SELECT serialgrain.catch_up('doc')")
    assert [draw(name) for name in names] == [["2"], ["2"], ["6"]]


def test_a_standby_and_a_failover_do_not_hide_that_it_was_attached(stock_server, script):
    with Server(stock_server.installation, preload=False) as primary:
        primary.sql(ROLES)
        db = primary.create_database("billing", extension=False, owner=OWNER)
        install_portable(db, script)
        standby = primary.standby()
        # The WAL has an image of a page's first change, and that would keep the rows' cmin.
        primary.configure({"full_page_writes": False})
        db.sql(TABLE + add("gapless") + INSERT, user=OWNER)
        db.sql(attach("5"), user=OWNER)
        primary.stop()
        wait_until(lambda: standby.value("SELECT to_regclass('old')", dbname="billing") is not None)
        assert standby.value(PREVIEW, dbname="billing") == "6"
        standby.promote()

        with standby.connect("billing", OWNER) as session:
            session.execute(INSERT)
            # A partition that is created from now on still needs no reading.
            session.execute(f"CREATE TABLE later PARTITION OF doc DEFAULT; {FORCE}"
                            + FORCE.replace("doc", "later"))
            session.execute("INSERT INTO doc VALUES (2)")

            assert session.execute("SELECT n FROM doc ORDER BY n").fetchall() == [
                ("1",), ("6",), ("7",)]


@pytest.mark.parametrize("before", ["", "BEGIN; INSERT INTO doc VALUES (2); ROLLBACK"])
def test_a_partition_that_was_created_as_one_needs_no_reading(portable, before):
    portable.sql(TABLE + add("gapless") + INSERT, user=OWNER)
    portable.sql(f"""CREATE TABLE later PARTITION OF doc DEFAULT PARTITION BY LIST (tenant);
        CREATE TABLE leaf PARTITION OF later DEFAULT; {FORCE} {FORCE.replace("doc", "leaf")}""",
                 user=OWNER)
    portable.sql(before, user="app")

    portable.sql("INSERT INTO doc VALUES (2)", user="app")

    assert numbers(portable, "doc") == ["1", "2"]


def test_nor_one_from_the_transaction_that_installs(new_database, stock_server, script):
    db = new_database(stock_server)
    db.sql(f"""{script.read_text()} {TABLE} {add("gapless")}
        CREATE TABLE later PARTITION OF doc DEFAULT; {FORCE} {FORCE.replace("doc", "later")}""",
           user=OWNER)

    db.sql("INSERT INTO doc VALUES (2)", user="app")

    assert numbers(db, "doc") == ["1"]


@KINDS
def test_unless_it_has_been_away(either, kind):
    either.sql(f"""{TABLE} {add(kind)} CREATE TABLE old PARTITION OF doc FOR VALUES IN (0);
                   {REFILL} {INSERT}""", user=OWNER)

    assert numbers(either) == ["8"]


@pytest.mark.parametrize("clear", ["delete_scope('b', 'doc')", "rename_scope('b', 'c', 'doc')"])
def test_a_counter_that_takes_anothers_name_counts_for_itself(portable, clear):
    more = ", protect => false, series => 's'"
    portable.sql(TABLE + FELLOW + add("gapless", more=more) + add("gapless", "fellow", more)
                 + "INSERT INTO doc (tenant) VALUES ('a'), ('b')", user=OWNER)
    portable.sql(attach("2") + "INSERT INTO doc (tenant) VALUES ('b')", user=OWNER)
    portable.sql(f"""DELETE FROM doc WHERE tenant = 'b'; SELECT serialgrain.{clear};
        UPDATE doc SET tenant = 'b'; SELECT serialgrain.rename_scope('a', 'b', 'doc')""",
                 user=OWNER)

    portable.sql("INSERT INTO fellow VALUES ('b')", user="app")

    assert numbers(portable, "fellow") == ["3"]


def test_a_partial_index_does_not_stand_in_for_reading(portable, other):
    other.execute(f"""{TABLE.replace("LIST (part)", "LIST (tenant)")}
        CREATE UNIQUE INDEX whole ON doc (tenant, n); {add("serial")} DROP INDEX whole;
        CREATE UNIQUE INDEX ON doc (tenant, n) WHERE part = 1; {attach("1", tenant="0")}""")

    assert outcome(other, "INSERT INTO doc (tenant) VALUES ('0')") == "55000"


@KINDS
def test_an_old_snapshot_waits_for_a_partition_before_it_takes_the_counter(portable, kind):
    portable.sql(f"{TABLE} CREATE TABLE idle PARTITION OF doc DEFAULT; {add(kind)} {INSERT}",
                 user=OWNER)
    chore, late = portable.connect(OWNER, autocommit=False), portable.connect(OWNER)
    chore.execute("LOCK idle")

    with ThreadPoolExecutor() as pool, chore:
        written = pool.submit(outcome, late, f"{OLD_SNAPSHOT}; {INSERT} COMMIT")
        portable.wait_until_blocked(late)
        chore.execute(INSERT)

    assert written.result() == "40001"


def test_the_tables_owner_catches_up_with_another_owners_partition(portable, other):
    other.execute(TABLE + POLICY + add("gapless") + INSERT)
    portable.sql(attach("2", "5"))

    other.execute("SELECT serialgrain.catch_up('doc')")
    portable.sql(INSERT, user="app")

    assert numbers(portable) == ["1", "6"]


@pytest.mark.parametrize("begin, first", [("BEGIN", ["6"]), (OLD_SNAPSHOT, "40001")])
def test_a_foreign_partition_counts(portable, begin, first):
    portable.sql(TABLE + add("serial") + INSERT, user=OWNER)
    writer = portable.connect("app")
    writer.execute(begin)
    portable.sql(f"""CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE old PARTITION OF doc FOR VALUES IN (0)
            SERVER files OPTIONS (program 'echo 0,a,5', format 'csv');
        ALTER TABLE old OWNER TO {OWNER}""")

    assert outcome(writer, "INSERT INTO doc DEFAULT VALUES RETURNING n") == first


def test_catching_up_clears_the_counters_own_marks(portable):
    portable.sql(TABLE + add("gapless") + attach("2"), user=OWNER)
    portable.sql("INSERT INTO doc (tenant) VALUES ('a'), ('b'), ('c')", user="app")

    portable.sql("SELECT serialgrain.catch_up('doc')", user=OWNER)

    assert portable.sql("SELECT DISTINCT counter FROM serialgrain_portable.counted") == [("",)]


@pytest.mark.parametrize("between", ["", "COMMIT;"])
def test_a_grant_that_came_and_went_does_not_hide_that_it_was_attached(portable, between):
    portable.sql(TABLE + add("serial") + INSERT, user=OWNER)
    portable.sql(f"""{attach("5")} {between}
        GRANT SELECT (cmax, n) ON old TO app; REVOKE SELECT ON old FROM app""", user=OWNER)

    portable.sql(INSERT, user="app")

    assert numbers(portable) == ["1", "6"]
