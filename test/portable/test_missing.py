"""Each edition works out an audit's `missing` in its own way."""

import random

from editions import OWNER


def test_missing_is_what_the_counter_has_issued_and_no_row_holds(either):
    chance = random.Random(1)
    either.sql("""CREATE TABLE invoice (tenant int, number int, UNIQUE (tenant, number));
                  SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',
                                                 protect => false);
                  INSERT INTO invoice SELECT generate_series(1, 100)""", user=OWNER)
    expected = {}
    with either.connect(OWNER) as session:
        session.execute("TRUNCATE invoice")
        for tenant in range(1, 101):
            held = chance.sample(range(1, 13), chance.randrange(9))
            first, last = sorted(chance.choices(range(1, 13), k=2))
            session.execute("INSERT INTO invoice SELECT %s, unnest(%s::int[])", [tenant, held])
            session.execute("UPDATE serialgrain.gapless_counters SET first = %s, last = %s"
                            " WHERE name LIKE %s", [first, last, f"%{{@{tenant}}}"])
            expected[str(tenant)] = sorted(set(range(first, last + 1)) - set(held))

    assert dict(either.sql("""
        SELECT scope, ARRAY(SELECT n FROM generate_series(0::bigint, 13) AS n WHERE missing @> n)
        FROM serialgrain.audit('invoice')""", user=OWNER)) == expected
