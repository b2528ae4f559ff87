"""What a workload is made of: its contenders, and the ratios that serialgrain should reach."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

OURS = "serialgrain"
NEXTVAL = "nextval"
CACHED = "nextval, CACHE 1000"
UPSERT = "upsert"
LOCKING = "SELECT FOR UPDATE"
REDIS = "Redis INCR"
FLOOR = "empty expression"

# As near to 1 as the noise between rounds lets one tell.
LEVEL = 0.95

# The functions and sequences are in schema.sql.
ONE_NAME = {
    OURS: "serial_next('orders')",
    NEXTVAL: "nextval('plain')",
    CACHED: "nextval('cached')",
    UPSERT: "upsert_next('orders')",
    LOCKING: "locking_next('orders')",
    FLOOR: "0",
}

# Turns a workload's full size into the size to use, which is smaller in a trial run.
Sizer = Callable[[int], int]


@dataclass(frozen=True)
class Contender:
    steps: Sequence[str]  # as load.cpp takes them
    setup: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)  # of its database
    numbers_a_pass: int = 1
    # Runs after another session has taken a snapshot, which it keeps through all the rounds.
    under_old_snapshot: str = ""
    # Where the steps throw their numbers away: a query that draws in the same way and returns them.
    witness: str = ""
    # A query that must give true after the last round.
    check: str = ""
    is_portable: bool = False  # its database has the portable edition in place of the extension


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
    single_pass: bool = False  # a round is one pass, however long that takes
    max_rounds: int | None = None
    # Cuts each round into this many short ones. The machine's speed swings within seconds, and by
    # more than two close contenders differ.
    slices: int = 1
    stretch: int = 1  # makes each round this many times as long, where passes are few
    warm_up: int = 0  # passes that are not timed, where a session's first ones compile and plan
    slow_disk: bool = False  # each flush of the WAL takes 1 ms longer


def streamed_rows(count: int) -> str:
    # In the select list generate_series streams; in FROM it would be written to a file first.
    return f"(SELECT generate_series(1, {count}) AS i) AS series"


def in_one_statement(expression: str, count: int) -> Contender:
    return Contender(
        [f"SELECT FROM (SELECT count({expression}) FROM {streamed_rows(count)}) AS c"
         " WHERE count > 0"],
        numbers_a_pass=count,
        witness=f"SELECT {expression} FROM {streamed_rows(min(count, 100_000))}",
    )


def insert(*labels: str, setup: str = "") -> dict[str, Contender]:
    def steps(label: str) -> list[str]:
        if label == REDIS:
            return ["incr", "INSERT INTO issued (number) VALUES ($1)"]
        return [f"INSERT INTO issued (number) VALUES ({ONE_NAME[label]})"]

    return {label: Contender(steps(label), setup) for label in labels}


def with_work(contenders: Mapping[str, Contender]) -> dict[str, Contender]:
    return {
        label: replace(contender, steps=["BEGIN", *contender.steps, "work", "COMMIT"])
        for label, contender in contenders.items()
    }
