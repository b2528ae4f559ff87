"""A gapless draw for the values of an upsert is refused, where the statement's text shows it."""

import pytest

import reruns
from editions import OWNER, outcome

globals().update(reruns.tests_of(["test_unsafe_draws"], {"test_an_upsert_cannot_draw_its_values"}))
TABLES, NEXT, SKIP = reruns.members_of("test_unsafe_draws", "TABLES", "NEXT", "SKIP").values()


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
                              WHERE funcname = 'has_drawing_upsert'""").fetchone() == (1,)


def test_an_upsert_is_refused_although_its_function_drew_before(either):
    either.sql(TABLES, user=OWNER)

    assert outcome(either.connect(OWNER), f"""DO $$ BEGIN
        PERFORM {NEXT}; EXECUTE 'INSERT INTO ticket VALUES (1) {SKIP}'; END $$""") == "0A000"
