"""Ranges, scopes, the rarer date tokens and reading numbers back, on a real server."""

import pytest

from harness import raises_sqlstate, run_concurrently

DAY = "2026-04-05"


@pytest.fixture(scope="module")
def shared(server):
    """One connection, for the many small tests that take no number."""
    database = server.create_database("template_tokens")
    yield database.connect()
    database.drop()


def value(connection, query, *params):
    return connection.execute(query, params or None).fetchone()[0]


def draw(connection, template, scope="", day=DAY, counter=""):
    return value(connection, "SELECT serial_next_text(%s, %s, %s, %s)",
                 template, scope, day, counter)


def test_date_tokens_agree_with_the_server_s_calendar_and_read_back(shared):
    assert shared.execute("""
        WITH days AS (
            SELECT start + step AS day, extract(year FROM start + step)::int AS year, step
            FROM unnest('{0002-01-01, 1896-01-01, 2020-01-01, 9990-01-01}'::date[]) AS start,
                 generate_series(0, 2999) AS step),
        expected AS (
            SELECT day, step, template, text || step AS text FROM days, LATERAL (VALUES
                ('{Q} {MON} {RM} {M} {D} {#}', to_char(day::timestamp, 'Q MON FMRM FMMM FMDD ')),
                ('{IYYY} {IW} {DDD} {#}', to_char(day::timestamp, 'IYYY IW DDD ')),
                ('{YYYY+543} {YY+543} {YYYY-1} {#}',
                 format('%s %s %s ', year + 543, right((year + 543)::text, 2), year - 1)),
                ('{YYYY:apr6} {YY:apr6+1} {#}',
                 to_char(day - 5 - interval '3 months', 'YYYY ')
                 || to_char(day - 5 + interval '9 months', 'YY '))) AS v (template, text))
        SELECT count(*),
               count(*) FILTER (WHERE serialgrain.format_number(template, step, day) = text),
               count(*) FILTER (WHERE serialgrain.parse_number(template, text) = step)
        FROM expected""").fetchone() == (48000,) * 3


def test_a_series_restarts_when_its_printed_date_changes(db):
    connection = db.connect()
    for template, texts in {
            "{YY}Q{Q}/{#}": ["26Q1/1", "26Q2/1", "26Q2/2", "26Q2/3"],
            "{#}/{RM}/{YYYY}": ["1/III/2026", "1/IV/2026", "2/IV/2026", "1/V/2026"],
            "{MON}{#}": ["MAR1", "APR1", "APR2", "MAY1"],
            "{D}.{M}.{#}": ["31.3.1", "5.4.1", "6.4.1", "1.5.1"],
            "{YYYY:apr6}-{YY:apr6+1}/{#}": ["2025-26/1", "2025-26/2", "2026-27/1", "2026-27/2"],
            "{YYYY-1911}-{#}": ["115-1", "115-2", "115-3", "115-4"]}.items():
        assert [draw(connection, template, day=day)
                for day in ("2026-03-31", "2026-04-05", "2026-04-06", "2026-05-01")] == texts


def test_a_range_starts_again_in_each_period_and_scope(db):
    connection = db.connect()
    assert [draw(connection, "{YY}-{####:1000..}", scope, day) for scope, day in [
        ("", "2026-01-01"), ("", "2026-06-01"), ("a", "2026-06-01"), ("", "2027-01-01")]
    ] == ["26-1000", "26-1001", "26-1000", "27-1000"]
    assert draw(connection, "{YY}-{#}") == "26-1002"


def test_the_end_of_a_range_takes_nothing_and_the_next_range_continues(db):
    connection = db.connect()
    assert [draw(connection, "A{###:501..503}") for _ in range(3)] == ["A501", "A502", "A503"]
    for _ in range(2):
        with raises_sqlstate("2200H") as error:
            draw(connection, "A{###:501..503}")
        assert "range" in error.diag.message_hint
    assert draw(connection, "A{###:501..600}") == "A504"
    assert draw(connection, "A{###!:999..}") == "A999"
    with raises_sqlstate("2200H") as error:
        draw(connection, "A{###!:999..}")
    assert "more digits" in error.diag.message_hint


def test_one_call_site_follows_a_range_that_changes_within_a_lease(db):
    assert db.value("""
        SELECT array_agg(serial_next_text(format('{#:%s..}', n / 100 * 105 + 1))::int ORDER BY n)
        FROM generate_series(0, 999) AS n""") == [
        n // 100 * 105 + n % 100 + 1 for n in range(1000)]


def test_the_range_of_a_counter_argument_means_nothing(db):
    assert draw(db.connect(), "B{#}", counter="A{#:500..}") == "B1"


def test_clients_racing_to_the_end_of_a_range_get_exactly_that_range(db):
    def client(_):
        connection, texts = db.connect(), []
        with raises_sqlstate("2200H"):
            while True:
                texts.append(draw(connection, "R{####:101..500}"))
        return texts

    assert sorted(text for texts in run_concurrently(8, client) for text in texts) == [
        f"R{number:04}" for number in range(101, 501)]


def test_a_scope_is_printed_as_text_and_stays_unfilled_in_the_name(db):
    connection = db.connect()
    assert [draw(connection, template, scope) for template, scope in [
        ("{scope}-{##}", "acme"), ("{SCOPE:1}-{##}", "acme"), ("{scope}-{##}", "{YYYY}{"),
        ("{scope}-{##}", ""), ("{scope}{##!}", "7")]
    ] == ["acme-01", "acme-02", "{YYYY}{-01", "-01", "701"]
    assert {name for name, in db.sql("SELECT name FROM serialgrain.counters")} == {
        "{scope}-{#}{@acme}", "{scope}-{#}{@{YYYY}{}", "{scope}-{#}", "{scope}{#}{@7}"}
    assert draw(connection, "{scope}/" * 60 + "{#}", "x" * 250, counter="c") == (
        ("x" * 250 + "/") * 60 + "1")


@pytest.mark.parametrize("cause, templates", {
    "has a bad range": ["{#:}", "{#:..}", "{#:5}", "{#:0..}", "{#:-1..}", "{#:3..2}", "{#:1...2}",
                        "{#:a..}", "{#: 1..}", "{#:..9223372036854775808}", "{##!:100..}",
                        "{##!:1..100}"],
    "is not a scope column": ["{scope:0}-{#}", "{scope:9}-{#}", "{scope:}-{#}", "{scope+1}-{#}"],
    "is not a fiscal year": ["{YY:6apr}{#}", "{YY:apr6+2}{#}", "{YY:apr-1}{#}", "{Q:apr}{#}"],
    "a day that every year has": ["{YY:feb29}{#}", "{YY:apr31}{#}", "{YY:apr0}{#}"],
    "is not a token": ["{YYYY+}-{#}", "{YYYY+10000}-{#}", "{IYYY+1}-{#}", "{M+1}-{#}"],
    "varies in width": ["{M}{#}", "{#}{D}", "{scope}{##}", "{M}{D}-{#}", "{YYYY+543}{#}",
                        "{M}00{YY}{#}", "{M}{MON}{#}", "{M}{###:100..999}", "{scope}{#!}{M}"],
    "is an ISO week": ["{YY+543}{IW}{#}", "{YYYY:jan1}{IW}{#}"],
}.items())
def test_a_bad_token_is_explained_by_every_function(shared, cause, templates):
    for template in templates:
        for call in ["serial_next_text(%s)", "serial_next_text('{#}', counter => %s)",
                     "serialgrain.format_number(%s, 1)", "serialgrain.parse_number(%s, '1')"]:
            with raises_sqlstate("22023") as error:
                value(shared, f"SELECT {call}", template)
            assert cause in error.diag.message_detail, template
    assert value(shared, "SELECT count(*) FROM serialgrain.counters") == 0


@pytest.mark.parametrize("sqlstate, calls", {
    "22023": ["serial_next_text('{scope:2}-{#}', 'a')",
              "serial_next_text('{#}', 'a', counter => '{scope:2}')",
              "serialgrain.counter_name('{scope:2}-{#}', 'a')",
              "serialgrain.format_number('{scope}-{#}', 1)",
              "serialgrain.parse_number('{scope}-{#}-{scope:2}', 'a-1-2-b')"],
    "22008": ["serial_next_text('{YYYY-1911}-{#}', on_date => '1911-12-31')",
              "serial_next_text('{YY-1911}-{#}', on_date => '1900-01-01')",
              "serial_next_text('{YYYY:apr6}-{#}', on_date => '0001-04-05')"],
    "2200H": ["serialgrain.format_number('{#:5..7}', 4)",
              "serialgrain.format_number('{#:5..7}', 8)"],
    "42622": ["serial_next_text('{scope}-{#}', repeat('x', 250))",
              "serialgrain.parse_number(repeat('x', 510) || '{#}', '1')"],
    "22004": ["serialgrain.parse_number(NULL, '1')", "serialgrain.parse_number('{#}', NULL)"],
}.items())
def test_bad_arguments_take_no_number(shared, sqlstate, calls):
    for call in calls:
        with raises_sqlstate(sqlstate):
            shared.execute(f"SELECT {call}")
    assert value(shared, "SELECT count(*) FROM serialgrain.counters") == 0


def test_parse_number_gives_null_for_what_could_not_be_printed(shared):
    cases = [("INV-{YYYY}-{####}", "INV-2026-0042", 42), ("INV-{YYYY}-{####}", "INV-2026-42", None),
             ("{MM}{DD}{#}", "02297", 7), ("{MM}{DD}{#}", "02307", None),
             ("{###:501..503}", "503", 503), ("{###:501..503}", "504", None),
             ("{scope}-{#}", "a-1-2", 2), ("{scope}-{#}", "a-", None),
             ("发票{#}号", "发票12号", 12), ("{#}", "9" * 19, None), ("{scope}-{#}", "-" * 10**6, None)]
    # One call site sees them all.
    assert value(shared, """
        SELECT array_agg(serialgrain.parse_number(template, text) ORDER BY n)
        FROM unnest(%s::text[], %s::text[]) WITH ORDINALITY AS cases (template, text, n)""",
                 [case[0] for case in cases], [case[1] for case in cases]) == [
        case[2] for case in cases]


def test_a_call_site_that_has_met_a_bad_template_still_reads(shared):
    shared.execute("""
        DO $$
        DECLARE
            template text;
        BEGIN
            FOREACH template IN ARRAY ARRAY['A{#}', 'BBB{YY}{#}{', 'A{#}'] LOOP
                BEGIN
                    ASSERT serialgrain.parse_number(template, 'A7') = 7;
                EXCEPTION WHEN invalid_parameter_value THEN
                    ASSERT template <> 'A{#}';
                END;
            END LOOP;
        END $$""")


@pytest.mark.parametrize("series, scopes, name", [
    ("s", ["a}{@b", "credit", "x"], "{=s}INV-{#}{+credit}{+x}{@a}{@b}"),
    ("{@s}", ["", "{@t}", ""], "{={{@s}}}INV-{#}{+{{@t}}}{+}"),
])
def test_the_name_of_a_counter_gives_its_first_scope_back(db, series, scopes, name):
    db.sql("CREATE TABLE bill (a text, b text, c text, no text, UNIQUE (a, b, c, no))")
    db.sql("SELECT serialgrain.add_gapless('bill', 'no', 'INV-{##}', 'a, b, c', series => %s)",
           [series])
    db.sql("INSERT INTO bill VALUES (%s, %s, %s)", scopes)
    assert db.sql("SELECT name, scope FROM serialgrain.gapless_status") == [
        (name, scopes[0] or None)]


def test_a_gapless_table_prints_further_scopes_and_refuses_an_unsafe_counter(db):
    db.sql("CREATE TABLE bill (tenant text, kind text, day date, no text UNIQUE)")
    add = ("SELECT serialgrain.add_gapless('bill', 'no', '{scope}/{scope:2}/{YY}Q{Q}/{##:10..}',"
           " scope => 'tenant, kind', date_column => 'day', counter => %s)")
    with raises_sqlstate("22023") as error:
        db.sql(add, ["{YYYY:may}"])
    assert "twice" in error.diag.message_primary

    db.sql(add, ["{YYYY:apr}"])
    db.sql("INSERT INTO bill VALUES ('a', 'x', '2026-03-31'), ('a', 'x', '2026-04-01'),"
           " ('a', 'x', '2026-07-01'), ('a', 'y', '2026-07-01')")
    assert db.value("SELECT array_agg(no ORDER BY kind, day) FROM bill") == [
        "a/x/26Q1/10", "a/x/26Q2/10", "a/x/26Q3/11", "a/y/26Q3/10"]


def test_anyone_may_read_a_number(db):
    db.sql(f"CREATE ROLE {db.name}_reader LOGIN")
    assert db.value("SELECT serialgrain.parse_number('A{#}', 'A7')", user=f"{db.name}_reader") == 7
