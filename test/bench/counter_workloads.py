"""The workloads of serial_next and its relatives."""

from dataclasses import replace

from . import series_workloads
from .workload import (
    CACHED, FLOOR, LEVEL, LOCKING, NEXTVAL, ONE_NAME, OURS, REDIS, UPSERT, Contender, Sizer, Target,
    Workload, in_one_statement, insert, with_work,
)

BATCH_SIZE = 10_000_000
OUR_BATCH = "serial_next_batch('orders', {})"
TO_CHAR = "'INV-' || to_char(current_date, 'YYYY') || '-' || lpad(nextval('plain')::text, 8, '0')"


def statement(size: Sizer, clients: int, *targets: Target) -> Workload:
    return Workload(
        f"statement-{clients}",
        f"Millions of draws in one statement, {clients} client{'s' * (clients > 1)}",
        {label: in_one_statement(ONE_NAME[label], size(2_000_000))
         for label in (OURS, NEXTVAL, CACHED, FLOOR)},
        [Target(NEXTVAL, 3.5, 5), *targets, Target(FLOOR, aim=1 / 1.15)],
        clients=clients,
    )


def random_names(size: Sizer, full_count: int) -> Workload:
    count = size(full_count)

    def contender(function: str, table: str) -> Contender:
        return Contender(
            [f"INSERT INTO issued VALUES ($1, {function}($1))"],
            setup=f"INSERT INTO {table} SELECT 'name ' || i, 1 FROM generate_series(1, {count}) i",
        )

    return Workload(
        f"random-names-{full_count}", f"One-row INSERTs over {count:,} random names, 32 clients",
        {OURS: contender("serial_next", "serialgrain.counters (name, reserved)"),
         UPSERT: contender("upsert_next", "counters")},
        names=count,
    )


def new_names(size: Sizer, full_count: int) -> Workload:
    count = size(full_count)

    def contender(function: str) -> Contender:
        # Every new name must give 1; this returns a repeat for each that does not.
        return Contender([
            f"SELECT 0 UNION ALL SELECT 0 FROM generate_series(1, {count}) AS i "
            f"WHERE {function}($1 || ' ' || i) <> 1"
        ], numbers_a_pass=count)

    return Workload(
        f"new-names-{full_count}", f"{count:,} new names in one statement",
        {OURS: contender("serial_next"), UPSERT: contender("upsert_next")},
        clients=1, names=10**12, single_pass=True,
    )


def batch(call: str, count: int) -> Contender:
    return Contender(
        [f"SELECT FROM (SELECT count(n) FROM (SELECT {call.format(count)} AS n) AS batch) AS c"
         " WHERE count > 0"],
        numbers_a_pass=count,
        witness=f"SELECT {call.format(min(count, 100_000))}",
    )


def headlines(size: Sizer) -> list[Workload]:
    return [
        statement(size, 1, Target(CACHED, 1.8)),
        statement(size, 2),
        Workload(
            "insert", "One-row INSERTs on one name, 32 clients",
            insert(OURS, NEXTVAL, UPSERT, LOCKING, REDIS, FLOOR),
            [Target(UPSERT, 7, 10), Target(NEXTVAL, 0.95), Target(REDIS, 1),
             Target(NEXTVAL, 1 / 1.2, LEVEL, latency=True)],
        ),
        Workload(
            "insert-work", "One-row INSERTs with 2 ms of other work, 32 clients",
            with_work(insert(OURS, NEXTVAL, UPSERT)),
            [Target(UPSERT, 15), Target(NEXTVAL, aim=LEVEL)],
        ),
        Workload(
            "select", "Bare SELECT, 32 clients",
            {label: Contender([f"SELECT {ONE_NAME[label]}"]) for label in (OURS, NEXTVAL)},
            [Target(NEXTVAL, 1, 1.5)],
        ),
        replace(random_names(size, 100_000), targets=[Target(UPSERT, 0.8, 1)]),
        replace(new_names(size, 10_000), targets=[Target(UPSERT, 0.43, 1)]),
        Workload(
            "batch", f"A batch of {size(BATCH_SIZE):,}",
            {OURS: batch(OUR_BATCH, size(BATCH_SIZE)),
             "generate_series": batch("generate_series(1::bigint, {})", size(BATCH_SIZE))},
            [Target("generate_series", 1 / 1.5, LEVEL)],
            clients=1, single_pass=True,
        ),
        Workload(
            "text", "Document numbers in one statement",
            {OURS: in_one_statement("serial_next_text('INV-{YYYY}-{########}')", size(500_000)),
             "to_char and nextval": in_one_statement(TO_CHAR, size(500_000))},
            [Target("to_char and nextval", 2)],
            clients=1,
        ),
        Workload(
            "between", "serial_next_between in one statement",
            {OURS: in_one_statement("serial_next_between('orders', 1000, 999999999999)",
                                    size(2_000_000)),
             "serial_next": in_one_statement(ONE_NAME[OURS], size(2_000_000))},
            [Target("serial_next", 0.9)],
            clients=1, slices=10,
        ),
        *series_workloads.ordinary(size),
    ]


def scaling(size: Sizer) -> list[Workload]:
    return [
        *(replace(random_names(size, count), max_rounds=3) for count in (10_000, 1_000_000)),
        replace(new_names(size, 100_000), max_rounds=3),
        replace(new_names(size, 1_000_000), max_rounds=1),
        *(
            Workload(
                f"clients-{count}",
                f"One-row INSERTs on one name, {count} client{'s' * (count > 1)}",
                insert(OURS, NEXTVAL, UPSERT), clients=count, max_rounds=3,
            )
            for count in (1, 4, 16, 128)
        ),
    ]
