"""The library's pass over a series' rows gives what the portable edition's query gives.

SEEDS=100 runs more.
"""

import os
import random

import pytest

from harness import CHECKOUT, raises_sqlstate
from invoicing import UNSEEN

SEEDS = int(os.environ.get("SEEDS", 4))
LARGEST = 2**63 - 1

# The query reads the rows through this, which stands in for the portable edition's own.
DOCUMENTS = """
    CREATE SCHEMA serialgrain_portable;
    CREATE FUNCTION counter_or_null(trigger oid, fields text[]) RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        RETURN (serialgrain_internal.counter_for(trigger, fields)).name;
    EXCEPTION WHEN data_exception THEN
        RETURN NULL;
    END $$;
    CREATE FUNCTION serialgrain_portable.documents(id oid, parts regclass[], path text, scope text)
        RETURNS TABLE (counter text, n bigint, day date, printed text, is_numbered boolean)
        LANGUAGE sql AS $$
        SELECT *, true FROM serialgrain_internal.documents(id, parts, scope)
        UNION ALL
        SELECT public.counter_or_null(id, ARRAY[tenant::text, day::text]), NULL, NULL, NULL,
               CASE WHEN posted THEN false END
        FROM (SELECT tableoid, * FROM public.invoice
              UNION ALL SELECT tableoid, * FROM public.refund) AS r
        WHERE number IS NULL AND tableoid = ANY (parts) AND path IS NOT NULL
            AND (scope IS NULL OR tenant::text = scope) $$;"""
IN_SQL = f"SET check_function_bodies = off; {DOCUMENTS}" + (
    CHECKOUT / "sql/portable/numbers_held.sql"
).read_text().replace("serialgrain_internal.numbers_held", "public.numbers_held")

TABLES = """
    CREATE TABLE invoice (part int, tenant {scope}, day {date}, posted bool, number text)
        PARTITION BY LIST (part);
    CREATE TABLE invoice_0 PARTITION OF invoice FOR VALUES IN (0);
    CREATE TABLE invoice_1 (number text, posted bool, day {date}, tenant {scope}, part int);
    ALTER TABLE invoice ATTACH PARTITION invoice_1 FOR VALUES IN (1);
    CREATE TABLE refund (LIKE invoice);
    CREATE INDEX ON invoice (tenant, number);
    CREATE UNIQUE INDEX refund_key ON refund (tenant, number);
    SELECT serialgrain.add_gapless(relation, 'number', 'INV-{{YYYY}}-{{###}}', scope => 'tenant',
        date_column => 'day', condition => 'NEW.posted', series => 'sales',
        formerly => ARRAY['{{YY}}/{{#}}'], ignore_unreadable => ignores)
    FROM (VALUES ('invoice'::regclass, {ignores[0]}), ('refund', {ignores[1]}))
        AS t (relation, ignores);
    DROP INDEX refund_key"""

HELD = """
    SELECT h::text FROM {}.numbers_held(
        ARRAY(SELECT id FROM serialgrain_internal.triggers_sharing('invoice', true)), %s, %s) AS h
    ORDER BY counter COLLATE "C" """


def messy_row(rng, tenants):
    tenant = rng.choice([*tenants, *tenants, None])
    year = rng.choice([2025, 2026])
    day = f"{year}-03-{rng.randint(1, 4):02}"
    if rng.random() < 0.1:
        day = rng.choice(
            [None, "infinity", "-infinity", "0044-03-15 BC", "10000-01-01", "2024-12-31"])
    # Some tenants have mostly repeats, and others mostly holes.
    n = rng.randint(0, rng.choice([5, 60, 3000]) if tenant in tenants[::2] else 400)
    if rng.random() < 0.02:
        n = LARGEST - rng.randint(-1, 2)
    number = rng.choices(
        [f"INV-{year}-{n:03}", f"INV-{year}-{n}", f"{year % 100}/{n}", f"INV-{year}-{n:07}",
         rng.choice(["", "x", "é", "Z", "INV-"]) * rng.randint(1, 3), None],
        [60, 8, 8, 2, 4, 10])[0]
    return rng.randint(0, 1), tenant, day, rng.choice([True, False, None]), number


@pytest.mark.parametrize("seed", range(SEEDS))
def test_messy_rows_are_summed_up_alike(db, seed):
    rng = random.Random(seed)
    db.sql(IN_SQL)
    db.sql(TABLES.format(scope=("text", "int")[seed % 2], ignores=(seed % 3 == 1, seed % 2 == 1),
                         date=rng.choice(["date", "timestamp", "timestamptz"])))
    with db.connect() as session:
        session.execute(UNSEEN)
        for table in "invoice", "refund":
            with session.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                # The second lot has counters of a row or two, some with drafts alone.
                for tenants, count in (["-1", "1", "2"], 6000), (range(3, 200), 300):
                    for _ in range(count):
                        copy.write_row(messy_row(rng, tenants))

        # The least work_mem makes the pass merge several runs from a file.
        for work_mem in "64kB", "4MB":
            session.execute(f"SET work_mem = '{work_mem}'")
            for arguments in ("public", None), (None, None), ("public", "1"), (None, "-1"):
                expected = session.execute(HELD.format("public"), arguments).fetchall()
                assert len(expected) > 2
                assert session.execute(
                    HELD.format("serialgrain_internal"), arguments).fetchall() == expected


def test_numbers_beyond_work_mem_go_to_a_file(db):
    db.sql("""CREATE TABLE invoice AS SELECT generate_series(20000, 1, -1) AS number;
              CREATE UNIQUE INDEX ON invoice (number);
              SELECT serialgrain.add_gapless('invoice', 'number')""")
    audit = "SELECT ok, rows FROM serialgrain.audit('invoice')"
    assert db.sql(f"SET temp_file_limit = 0; {audit}") == [(True, 20000)]
    assert db.sql(f"SET work_mem = '64kB'; {audit}") == [(True, 20000)]
    with raises_sqlstate("53400"):
        db.sql(f"SET work_mem = '64kB'; SET temp_file_limit = 0; {audit}")
