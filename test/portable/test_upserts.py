"""A gapless draw for the values of an upsert is refused, however the upsert is reached."""

import pytest

import reruns
from editions import OWNER, outcome
from harness import raises_sqlstate

globals().update(reruns.tests_of(["test_unsafe_draws"], set()))
TABLES, NEXT, SKIP = reruns.members_of("test_unsafe_draws", "TABLES", "NEXT", "SKIP").values()
UPSERT = f"INSERT INTO voucher VALUES (1) {SKIP}"
PLAIN = "INSERT INTO voucher VALUES (1)"
UNRELATED = f"INSERT INTO copy SELECT count(*) FROM voucher {SKIP}"
INBOX = "CREATE TABLE inbox (key int); INSERT INTO inbox VALUES (1); CREATE RULE pass AS ON"
FUNCTION = "CREATE FUNCTION issue() RETURNS void LANGUAGE sql"

# For each case, what is set up and the statement that follows.
REFUSED = {
    "a view's default": (
        f"CREATE VIEW v AS TABLE copy; ALTER VIEW v ALTER number SET DEFAULT {NEXT}",
        f"INSERT INTO v VALUES (1) {SKIP}"),
    "a view of a view": (
        "CREATE VIEW v AS TABLE every_voucher", f"INSERT INTO v VALUES (1) {SKIP}"),
    "a view as source": (f"CREATE VIEW v AS SELECT 1, {NEXT}; CREATE VIEW w AS TABLE v",
                         f"INSERT INTO copy TABLE w {SKIP}"),
    "a domain of a domain": ("CREATE DOMAIN d AS drawn; CREATE TABLE t (key int, number d)",
                             f"INSERT INTO t VALUES (1) {SKIP}"),
    "a later WITH": ("", f"""WITH a AS (SELECT 1), "B" (update, n) AS NOT MATERIALIZED (
                                 SELECT 1, {NEXT}) INSERT INTO copy TABLE "B" {SKIP}"""),
    "a prepared statement": (f"PREPARE p AS {UPSERT}", "EXECUTE p"),
    "one that a block executes": (
        f'PREPARE "P q" AS {UPSERT}', """DO $$ BEGIN EXECUTE 'EXECUTE "P q"'; END $$"""),
    "an SQL function": (f"{FUNCTION} AS '{UPSERT}'", "SELECT issue()"),
    "an SQL procedure": (f"""CREATE PROCEDURE "Do it"() LANGUAGE sql AS '{UPSERT}'""",
                         'DO $$ BEGIN CALL "Do it"(); END $$'),
    "an atomic body": (
        f"{FUNCTION} BEGIN ATOMIC SELECT FROM copy; {UPSERT}; END", "SELECT issue()"),
    "an atomic body's WITH": (
        f"""{FUNCTION} BEGIN ATOMIC WITH a AS (SELECT count(*) FROM copy)
            INSERT INTO voucher TABLE a {SKIP}; END""", "SELECT issue()"),
    "an atomic body's call": (
        f"{FUNCTION} BEGIN ATOMIC INSERT INTO copy VALUES (1, {NEXT}) {SKIP}; END",
        "SELECT issue()"),
    "a rule": (f"{INBOX} INSERT TO inbox DO INSTEAD {UPSERT}", "INSERT INTO inbox VALUES (1)"),
    "a rule on UPDATE": (f"{INBOX} UPDATE TO inbox DO {UPSERT}", "UPDATE ONLY inbox SET key = 2"),
    "a rule on DELETE": (f"{INBOX} DELETE TO inbox DO {UPSERT}", "DELETE FROM public.inbox"),
    "a draw that a rule passes on": (
        f"{INBOX} INSERT TO inbox DO INSTEAD INSERT INTO copy VALUES (NEW.key) {SKIP}",
        f"INSERT INTO inbox VALUES ({NEXT})"),
    "a loop": (f"""CREATE PROCEDURE issue(k int) LANGUAGE plpgsql AS 'BEGIN
                   FOR k IN {UPSERT} RETURNING key LOOP END LOOP; END'""", "CALL issue(0)"),
    "a cursor": (f"""CREATE PROCEDURE issue(c refcursor, k int) LANGUAGE plpgsql AS 'BEGIN
                     OPEN c FOR {UPSERT} RETURNING key; FETCH c INTO k; END'""",
                 "CALL issue('c', 0)"),
    "a table that the script creates": ("", f"""SELECT {NEXT};
        CREATE TABLE t (number drawn); INSERT INTO t DEFAULT VALUES {SKIP}"""),
    "a table that the script renames": (
        "", f"SELECT {NEXT}; ALTER TABLE ticket RENAME TO t; INSERT INTO t VALUES (1) {SKIP}"),
    "RETURN QUERY": (f"""CREATE FUNCTION issue() RETURNS SETOF int LANGUAGE plpgsql
                         AS 'BEGIN RETURN QUERY {UPSERT} RETURNING key; END'""", "SELECT issue()"),
    "EXPLAIN": ("", f"EXPLAIN (ANALYZE, COSTS off) {UPSERT}"),
    "COPY": ("", f"""COPY (WITH a AS (SELECT), b AS (SELECT 1, {NEXT})
                           INSERT INTO copy TABLE b {SKIP} RETURNING key) TO STDOUT"""),
    "comments": ("", """/* it's /* ; */ " */INSERT/**/INTO voucher -- it's
                        VALUES (2*/* ; */1) ON /* ' */ CONFLICT DO NOTHING"""),
    "dollar quotes": ("", f"""INSERT INTO voucher SELECT length(
        $$it's;$$ || $$$$ || $$$1;$$ || $Re$';$re$^a$$Re$) AS a$b$c {SKIP}"""),
    "escapes": ("", rf"INSERT INTO voucher VALUES (length(E'''\';\\' || '\' || ';--')) {SKIP}"),
    "old escapes": ("SET standard_conforming_strings = off",
                    rf"INSERT INTO voucher VALUES (length('\';')) {SKIP}"),
    "a quoted name": ("""ALTER TABLE voucher RENAME TO "It's; ""a"" --" """,
                      f"""INSERT INTO public . "It's; ""a"" --"VALUES (1) {SKIP}"""),
    "an unquoted name": ("ALTER TABLE voucher RENAME TO bon_reçu$1",
                         f"INSERT INTO BON_REçU$1 VALUES (1) {SKIP}"),
}
ALLOWED = {
    "a script": ("", f"{UNRELATED}; {PLAIN}; {UNRELATED}"),
    "a block": ("", f"DO $$ BEGIN {UNRELATED}; {PLAIN}; IF false THEN {UPSERT}; END IF; END $$"),
    "an SQL function": (f"{FUNCTION} AS '{PLAIN}; {UNRELATED}'", "SELECT issue()"),
    "an atomic body": (f"{FUNCTION} BEGIN ATOMIC {PLAIN}; {UNRELATED}; END", "SELECT issue()"),
    "an AFTER trigger": (
        f"""CREATE FUNCTION issue() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN {PLAIN}; RETURN NULL; END';
            CREATE TRIGGER issue AFTER INSERT ON copy FOR EACH ROW EXECUTE FUNCTION issue()""",
        UNRELATED),
    "a view that is only read": ("", f"{PLAIN}; INSERT INTO copy TABLE every_voucher {SKIP}"),
    "a WITH that inserts": ("", f"""WITH a AS (
        INSERT INTO voucher VALUES (1, {NEXT}) RETURNING *) INSERT INTO copy TABLE a {SKIP}"""),
    "a WITH that updates": ("INSERT INTO voucher VALUES (1, NULL)", f"""WITH a AS (
        UPDATE voucher SET number = {NEXT} RETURNING *) INSERT INTO copy TABLE a {SKIP}"""),
    "RETURNING": ("", f"INSERT INTO copy VALUES (1) {SKIP} RETURNING {NEXT}"),
    "another table's rule": (
        f"{INBOX} INSERT TO inbox DO {UPSERT}", "INSERT INTO voucher TABLE inbox"),
    "another prepared statement": (f"PREPARE p AS {UPSERT}", f"PREPARE q AS {PLAIN}; EXECUTE q"),
    "the words": ("", rf"""INSERT INTO voucher /* /* */ {SKIP} */
        SELECT length($a$ $$ {SKIP} $a$ || E'\' {SKIP}') AS "{SKIP}" """),
    "a join": ("", """INSERT INTO voucher SELECT 1 FROM (SELECT) AS a
                      JOIN (SELECT 1 AS key) AS conflict ON conflict.key = 1"""),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_upsert_is_refused_however_it_is_reached_or_typed(either, case):
    setup, statement = REFUSED[case]
    owner = either.connect(OWNER)
    owner.execute(f"{TABLES}; {setup}")

    with raises_sqlstate("0A000") as error:
        if case == "COPY":
            with owner.cursor().copy(statement) as rows:
                list(rows)
        else:
            owner.execute(statement)
    assert "add_gapless" in error.diag.message_hint


@pytest.mark.parametrize("case", ALLOWED)
def test_a_draw_beside_an_upsert_is_allowed(either, case):
    setup, statement = ALLOWED[case]
    owner = either.connect(OWNER)
    owner.execute(f"{TABLES}; {setup}")
    owner.execute(statement)

    assert outcome(owner, "SELECT sum(last) FROM serialgrain.gapless_counters") == ["1"]


def test_the_check_waits_for_no_other_table(portable):
    portable.sql(f"""{TABLES}; {FUNCTION} BEGIN ATOMIC {PLAIN}; {UNRELATED}; END;
        CREATE SCHEMA other; CREATE TABLE other.log (n int);
        CREATE VIEW other.copy AS TABLE other.log;
        CREATE FUNCTION other.issue() RETURNS void
            BEGIN ATOMIC INSERT INTO other.copy VALUES (1) {SKIP}; END""")
    locker = portable.connect()
    locker.execute("BEGIN; LOCK other.log")

    assert outcome(portable.connect(), "SET lock_timeout = '5s'; SELECT issue()") == ["NULL"]


@pytest.mark.parametrize("form, readings", [("{}", "1"), ("DO $a$ BEGIN {}; END $a$", "2")])
def test_a_long_block_is_not_read_again_for_each_draw(portable, form, readings):
    session = portable.connect()
    session.execute(f"{TABLES}; SET track_functions = pl")
    step = f"PERFORM {NEXT}; COMMIT; CREATE TEMP TABLE t (); DROP TABLE t;\n"
    session.execute(form.format(f"DO $$ BEGIN {UNRELATED}; {step * 20} END $$"))
    session.execute("SELECT pg_stat_force_next_flush()")

    assert outcome(session, "SELECT calls FROM pg_stat_user_functions"
                            " WHERE funcname = 'words_of'") == [readings]


@pytest.mark.parametrize("statement", [
    f"INSERT INTO voucher VALUES (1) {SKIP}",
    """insert into "public"."voucher" ("key") values (1) -- it's new
       on conflict (key) do update set key = 1""",
    f"INSERT INTO ticket(key) VALUES (1) {SKIP}",
    f"INSERT INTO copy VALUES (1, 'V;' || (SELECT {NEXT})) {SKIP}",
    f"INSERT INTO copy SELECT n, n FROM serial_gapless_batch('a', 2) AS n {SKIP}",
    f"DO $$ BEGIN EXECUTE 'INSERT INTO voucher VALUES (1) {SKIP}'; END $$",
])
def test_an_upsert_is_refused_although_an_earlier_statement_drew(either, statement):
    owner = either.connect(OWNER)
    owner.execute(f"{TABLES}; COMMIT; BEGIN")
    owner.execute(f"SELECT {NEXT}")

    assert outcome(owner, statement) == "0A000"


def test_a_text_that_mentions_an_upsert_is_not_taken_for_one(either):
    either.sql(TABLES)

    assert either.value(f"""SELECT {NEXT} WHERE 'INSERT INTO voucher VALUES (1) {SKIP}' <> ''
                            -- INSERT INTO voucher VALUES (1) {SKIP}""") == 1


def test_a_statement_in_a_function_is_not_searched_again_for_each_row(portable):
    session = portable.connect()
    session.execute(f"{TABLES}; COMMIT; BEGIN; SET LOCAL track_functions = pl")
    session.execute("""DO $$ BEGIN
        INSERT INTO voucher SELECT key FROM generate_series(1, 20) AS key WHERE 'conflict' <> '';
        END $$""")

    assert session.execute("""SELECT calls FROM pg_stat_xact_user_functions
                              WHERE funcname = 'texts_in'""").fetchone() == (1,)


def test_an_upsert_is_refused_although_its_function_drew_before(either):
    either.sql(TABLES, user=OWNER)

    assert outcome(either.connect(OWNER), f"""DO $$ BEGIN
        PERFORM {NEXT}; EXECUTE 'INSERT INTO ticket VALUES (1) {SKIP}'; END $$""") == "0A000"
