"""What is measured, against whom, and the ratios to reach. The steps are those of load.cpp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

OURS = "serialgrain"
NEXTVAL = "nextval"
CACHED = "nextval, CACHE 1000"
UPSERT = "upsert"
LOCKING = "SELECT FOR UPDATE"
REDIS = "Redis INCR"
FLOOR = "empty expression"

# As near to 1 as the noise between rounds lets one tell.
LEVEL = 0.95

ONE_NAME = {
    OURS: "serial_next('orders')",
    NEXTVAL: "nextval('plain')",
    CACHED: "nextval('cached')",
    UPSERT: "upsert_next('orders')",
    LOCKING: "locking_next('orders')",
    FLOOR: "0",
}


@dataclass(frozen=True)
class Contender:
    steps: Sequence[str]
    setup: str = ""
    # Where the steps throw their numbers away: a query that draws in the same way and returns them.
    witness: str = ""


@dataclass(frozen=True)
class Target:
    """How many times as good as the peer serialgrain must be, and aims to be."""

    peer: str
    must: float | None = None
    aim: float | None = None
    latency: bool = False  # judge by the 99th percentile, not by the rate


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    contenders: Mapping[str, Contender]
    targets: Sequence[Target] = ()
    clients: int = 32
    names: int = 1
    numbers_a_pass: int = 1
    single_pass: bool = False  # a round is one pass, however long that takes
    max_rounds: int | None = None


def in_one_statement(expression: str, count: int) -> Contender:
    # In the select list generate_series streams; in FROM it would be written to a file first.
    rows = "FROM (SELECT generate_series(1, {}) AS i) AS series"
    return Contender(
        [f"SELECT FROM (SELECT count({expression}) {rows.format(count)}) AS c WHERE count > 0"],
        witness=f"SELECT {expression} {rows.format(100_000)}",
    )


def statement(clients: int) -> Workload:
    count = 2_000_000
    labels = (OURS, NEXTVAL, CACHED, FLOOR)
    return Workload(
        f"statement-{clients}",
        f"Millions of draws in one statement, {clients} client{'s' * (clients > 1)}",
        {label: in_one_statement(ONE_NAME[label], count) for label in labels},
        [Target(NEXTVAL, 3.5, 5), Target(CACHED, 1.8), Target(FLOOR, aim=1 / 1.15)],
        clients=clients, numbers_a_pass=count,
    )


def insert(*labels: str) -> dict[str, Contender]:
    def steps(label: str) -> list[str]:
        if label == REDIS:
            return ["incr", "INSERT INTO issued (number) VALUES ($1)"]
        return [f"INSERT INTO issued (number) VALUES ({ONE_NAME[label]})"]

    return {label: Contender(steps(label)) for label in labels}


def with_work(contenders: Mapping[str, Contender]) -> dict[str, Contender]:
    return {
        label: replace(contender, steps=["BEGIN", *contender.steps, "work", "COMMIT"])
        for label, contender in contenders.items()
    }


def random_names(count: int) -> Workload:
    def contender(function: str, table: str) -> Contender:
        return Contender(
            [f"INSERT INTO issued VALUES ($1, {function}($1))"],
            setup=f"INSERT INTO {table} SELECT 'name ' || i, 1 FROM generate_series(1, {count}) i",
        )

    return Workload(
        f"random-names-{count}", f"One-row INSERTs over {count:,} random names, 32 clients",
        {OURS: contender("serial_next", "serialgrain.counters (name, reserved)"),
         UPSERT: contender("upsert_next", "counters")},
        names=count,
    )


def new_names(count: int) -> Workload:
    def contender(function: str) -> Contender:
        # Every new name must give 1; this returns a repeat for each that does not.
        return Contender([
            f"SELECT 0 UNION ALL SELECT 0 FROM generate_series(1, {count}) AS i "
            f"WHERE {function}($1 || ' ' || i) <> 1"
        ])

    return Workload(
        f"new-names-{count}", f"{count:,} new names in one statement",
        {OURS: contender("serial_next"), UPSERT: contender("upsert_next")},
        clients=1, names=10**12, numbers_a_pass=count, single_pass=True,
    )


BATCH_SIZE = 10_000_000


def batch(call: str, size: int = BATCH_SIZE) -> Contender:
    return Contender(
        [f"SELECT FROM (SELECT count(n) FROM (SELECT {call.format(size)} AS n) AS batch) AS c"
         " WHERE count > 0"],
        witness=f"SELECT {call.format(100_000)}",
    )


OUR_BATCH = "serial_next_batch('orders', {})"

TEXT_COUNT = 500_000
TO_CHAR = "'INV-' || to_char(current_date, 'YYYY') || '-' || lpad(nextval('plain')::text, 8, '0')"

GAPLESS = {
    OURS: Contender(
        ["INSERT INTO issued (number) VALUES (NULL)"],
        setup="CREATE TRIGGER number AFTER INSERT OR UPDATE ON issued FOR EACH ROW"
              " WHEN (NEW.number IS NULL) EXECUTE FUNCTION serial_gapless('number', '{#}')",
    ),
    **insert(UPSERT),
}

HEADLINES = [
    statement(clients=1),
    statement(clients=2),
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
    replace(random_names(100_000), targets=[Target(UPSERT, 0.8, 1)]),
    replace(new_names(10_000), targets=[Target(UPSERT, 0.25, 0.5)]),
    Workload(
        "batch", "A batch of 10 million",
        {OURS: batch(OUR_BATCH), "generate_series": batch("generate_series(1::bigint, {})")},
        [Target("generate_series", 1 / 1.5, LEVEL)],
        clients=1, numbers_a_pass=BATCH_SIZE, single_pass=True,
    ),
    Workload(
        "text", "Document numbers in one statement",
        {OURS: in_one_statement("serial_next_text('INV-{YYYY}-{########}')", TEXT_COUNT),
         "to_char and nextval": in_one_statement(TO_CHAR, TEXT_COUNT)},
        [Target("to_char and nextval", 2)],
        clients=1, numbers_a_pass=TEXT_COUNT,
    ),
    Workload("gapless", "Gapless INSERTs, 32 clients", GAPLESS, [Target(UPSERT, 0.7)]),
    Workload(
        "gapless-work", "Gapless INSERTs with 2 ms of other work, 32 clients",
        with_work(GAPLESS), [Target(UPSERT, 4)],
    ),
]

SCALING = [
    *(replace(random_names(count), max_rounds=3) for count in (10_000, 1_000_000)),
    replace(new_names(100_000), max_rounds=3),
    replace(new_names(1_000_000), max_rounds=1),
    *(
        Workload(
            f"clients-{count}", f"One-row INSERTs on one name, {count} client{'s' * (count > 1)}",
            insert(OURS, NEXTVAL, UPSERT), clients=count, max_rounds=3,
        )
        for count in (1, 4, 16, 64, 128)
    ),
]
