"""Anyone may put our triggers on a table of their own. That must not reach others' counters."""

import pytest

from harness import raises_sqlstate

SALES = """
    CREATE TABLE invoice (number int UNIQUE);
    SELECT serialgrain.add_gapless('invoice', 'number', series => 'sales', protect => {});
    INSERT INTO invoice DEFAULT VALUES"""
STAMP = "EXECUTE FUNCTION serial_gapless('number', '{#}', 'series=%s')"
LAST = "SELECT last FROM serialgrain.gapless_counters"


@pytest.fixture
def stranger(db):
    """A session of a role with no grant on the extension, in a schema of its own."""
    role = f"stranger_{db.name}"
    db.sql(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA AUTHORIZATION {role}")
    return db.connect(user=role)


@pytest.mark.parametrize("timing", ["BEFORE", "AFTER"])
def test_a_serial_trigger_with_no_series_is_refused(stranger, timing):
    stranger.execute("CREATE TABLE mine (number int)")
    with raises_sqlstate("22023"):
        stranger.execute(f"CREATE TRIGGER t {timing} INSERT ON mine FOR EACH ROW"
                         " EXECUTE FUNCTION serialgrain.fill_number('number', '{#}')")


def test_a_temporary_table_cannot_claim_a_series(stranger):
    stranger.execute("CREATE TEMP TABLE mine (number int)")
    with raises_sqlstate("42809"):
        stranger.execute("CREATE TRIGGER t AFTER INSERT ON mine FOR EACH ROW "
                         + STAMP % "public.invoice.number")


@pytest.mark.parametrize("claim", [
    "SELECT serialgrain.add_gapless('mine', 'number', series => '%s', protect => false)",
    "CREATE TRIGGER t AFTER INSERT ON mine FOR EACH ROW " + STAMP])
def test_the_series_of_a_table_stays_its_own_during_a_migration(db, stranger, claim):
    db.sql("""CREATE TABLE "In.voice" (number int UNIQUE);
              SELECT serialgrain.add_gapless('"In.voice"', 'number');
              SELECT serialgrain.drop_gapless('"In.voice"', 'number')""")
    stranger.execute("CREATE TABLE mine (number int UNIQUE)")
    with raises_sqlstate("42501"):
        stranger.execute(claim % 'public."In.voice".number')
    stranger.execute(claim % "public.sales.2026")


def test_a_trigger_left_behind_on_a_partition_does_not_share_a_series_unseen(db, stranger):
    stranger.execute(f"""
        CREATE TABLE mine (year int, number int) PARTITION BY LIST (year);
        CREATE TABLE part PARTITION OF mine DEFAULT;
        CREATE TRIGGER t AFTER INSERT ON mine FOR EACH ROW {STAMP % "sales"};
        CREATE OR REPLACE TRIGGER t AFTER INSERT ON mine FOR EACH STATEMENT {STAMP % "other"}""")
    assert stranger.execute("SELECT * FROM serialgrain.list_counters('sales')").fetchall() == []
    with raises_sqlstate("42501"):
        db.sql(SALES.format(True))


def test_a_copy_with_another_owner_cannot_import_into_the_originals_counters(db, stranger):
    role = stranger.info.user
    db.sql(SALES.format(True))
    db.sql(f"""CREATE TABLE {role}.copy (number int); ALTER TABLE {role}.copy OWNER TO {role};
               CREATE TRIGGER t AFTER INSERT ON {role}.copy FOR EACH ROW
                   WHEN (NEW.number IS NULL) {STAMP % "sales"}""")
    stranger.execute("""
        CREATE TRIGGER p AFTER INSERT ON copy FOR EACH ROW
            EXECUTE FUNCTION serialgrain.protect('number', '{#}', 'series=other');
        SET serialgrain.protect = off""")
    with raises_sqlstate("42501"):
        stranger.execute("INSERT INTO copy VALUES (1000)")
    assert db.value(LAST) == 1


def test_a_stranger_cannot_protect_a_series(db, stranger):
    db.sql(SALES.format(False))
    stranger.execute("""
        CREATE TABLE mine (number int);
        CREATE TRIGGER p AFTER INSERT ON mine FOR EACH ROW
            EXECUTE FUNCTION serialgrain.protect('number', '{#}', 'series=sales')""")
    clerk = f"clerk_{db.name}"
    db.sql(f"CREATE ROLE {clerk} LOGIN; GRANT EXECUTE ON FUNCTION serial_gapless_next TO {clerk}")
    name = db.value("SELECT serialgrain.counter_of('invoice')")
    assert db.value("SELECT serial_gapless_next(%s)", [name], user=clerk) == 2


def test_a_row_that_a_policy_refuses_raises_no_counter_through_its_second_number(db, stranger):
    db.sql("""
        CREATE TABLE ticket (tenant text, a int, b int, UNIQUE (tenant, a), UNIQUE (tenant, b));
        SELECT serialgrain.add_serial('ticket', 'a', scope => 'tenant');
        SELECT serialgrain.add_serial('ticket', 'b', scope => 'tenant');
        ALTER TABLE ticket ENABLE ROW LEVEL SECURITY; GRANT ALL ON ticket TO PUBLIC;
        CREATE POLICY own ON ticket USING (tenant = 'mine')""")
    with raises_sqlstate("42501"):
        stranger.execute("INSERT INTO ticket VALUES ('theirs', 2147483647)")
    assert db.value("INSERT INTO ticket VALUES ('theirs') RETURNING a") == 1
    assert stranger.execute("INSERT INTO ticket VALUES ('mine', 7), ('mine', NULL) RETURNING a, b"
                            ).fetchall() == [(7, 1), (8, 2)]


def test_an_owner_sets_a_series_up_in_a_session_that_has_run_a_dump(stranger):
    stranger.execute("""
        SET row_security = off;
        CREATE TABLE mine (number int UNIQUE); SELECT serialgrain.add_gapless('mine', 'number');
        SELECT serialgrain.drop_gapless('mine', 'number');
        ALTER TABLE mine RENAME TO renamed; SELECT serialgrain.add_gapless('renamed', 'number')""")
    assert stranger.execute("SELECT serialgrain.counter_of('renamed')").fetchone()[0] \
        == f"{{={stranger.info.user}.mine.number}}{{#}}"


def test_a_role_that_may_not_draw_cannot_hold_a_first_draw_up(db, stranger):
    stranger.execute("CREATE TABLE mine (no bigint DEFAULT serial_next('orders'))")
    stranger.execute("BEGIN; LOCK TABLE mine")
    drawer = db.connect()
    drawer.execute("SET lock_timeout = '2s'")
    assert drawer.execute("SELECT serial_next('orders')").fetchall() == [(1,)]


def test_a_grant_to_draw_does_not_list_the_ordinary_counters(db, stranger):
    db.sql(f"GRANT EXECUTE ON FUNCTION serial_next_text TO {stranger.info.user}")
    db.sql("SELECT serial_next_text('{#}', 'a secret tenant')")
    assert stranger.execute("TABLE serialgrain_internal.readable_counters").fetchall() == []
