"""Mutated digests go to audit(), and are compared with a validator in Python."""

import copy
import json
from decimal import Decimal
from random import Random

import pytest

from harness import raises_sqlstate
from mutations import HANG_GUARD, SEEDS, mutate_text

INPUTS_A_SEED = 200
HIGHEST = 2**63 - 1

SCHEMA = """
    CREATE TABLE doc (tenant text, number int, total int, seal text, UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('doc', 'number', scope => 'tenant', sealed => 'total',
                                   seal_column => 'seal');
    INSERT INTO doc (tenant, total) SELECT unnest('{a,b}'::text[]), generate_series(1, 2) * total
    FROM generate_series(1, 6) AS total;
    SELECT serial_gapless_now();
    SELECT serialgrain.write_off('doc', serialgrain.counter_of('doc', '{"tenant": "b"}'),
                                 '{[7,8]}', 'void');
    INSERT INTO doc (tenant) VALUES ('b'), ('b')"""
SEALS = """
    SELECT serialgrain.counter_of('doc', jsonb_build_object('tenant', tenant)),
           jsonb_object_agg(number, seal)
    FROM doc GROUP BY tenant"""
VOID = {7, 8}  # of tenant b
STATE = """
    SELECT ARRAY(SELECT d::text FROM doc AS d),
           ARRAY(SELECT w::text FROM serialgrain.write_offs AS w),
           ARRAY(SELECT c::text FROM serialgrain.gapless_counters AS c)"""
AUDIT = "SELECT counter, matches_digest, ok FROM serialgrain.audit('doc', %s, %s)"

NUMBERS = [*range(-1, 12), 2**31, HIGHEST - 1, HIGHEST, HIGHEST + 1,
           *map(Decimal, ["1.0", "1.5", "6.000", "1e1", "-0", "1e-400", "1e400", "9e131071"])]
VALUES = [None, True, False, "", "1", "0" * 64, [], {}, [1], [[]], [None], {"first": 1},
          {"first": 1, "last": 1, "seal": None}, [{"first": 1, "last": 2, "seal": None}]]
KEYS = ["format", "counters", "first", "last", "seal", "content", "", "x" * 255, "é" * 128]
PIECES = [*"{}{}@=#'\"\\% \n\x01é", "{{", "}}", "{}", "{@", "{=", "{@a}", "{@b}", "x" * 230]


def to_json(value):
    """Unlike json.dumps(), it writes any decimal as it is."""
    if isinstance(value, dict):
        return "{%s}" % ", ".join(f"{json.dumps(key)}: {to_json(value[key])}" for key in value)
    if isinstance(value, list):
        return f"[{', '.join(map(to_json, value))}]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def places_in(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], (dict, list)):
            yield from places_in(holder[key])


def mutate(random, digest):
    root = [copy.deepcopy(digest)]
    places = list(places_in(root))
    holder, key = random.choice(places)
    source, source_key = random.choice(places)
    old, new = holder[key], copy.deepcopy(
        random.choice([source[source_key], random.choice(VALUES), random.choice(NUMBERS)]))

    choice = random.random()
    if choice < 0.4 and is_number(old):
        holder[key] = random.choice(NUMBERS)
    elif choice < 0.4 and isinstance(old, str):
        holder[key] = random.choice([None, mutate_text(random, old, PIECES)])
    elif choice < 0.6 and isinstance(old, list) and isinstance(holder, dict):
        holder[mutate_text(random, key, PIECES)] = holder.pop(key)
    elif choice < 0.75 or holder is root:
        holder[key] = new
    elif choice < 0.85:
        del holder[key]
    elif isinstance(holder, dict):
        holder[random.choice(KEYS)] = new
    else:
        holder.insert(random.randint(0, len(holder)), random.choice([new, copy.deepcopy(old)]))
    return root[0]


def is_number(value):
    return isinstance(value, (int, Decimal)) and not isinstance(value, bool)


def are_runs(runs):
    below = 0
    for run in runs:
        if not (isinstance(run, dict) and all(is_number(run.get(end)) for end in ("first", "last"))
                and below < run["first"] <= run["last"] <= HIGHEST
                and all(run[end] == int(run[end]) for end in ("first", "last"))
                and "seal" in run and isinstance(run["seal"], (str, type(None)))
                and isinstance(run.get("content", ""), str)):
            return False
        below = run["last"]
    return True


def is_valid(digest):
    return (isinstance(digest, dict) and is_number(digest.get("format")) and digest["format"] == 1
            and isinstance(digest.get("counters"), dict)
            and all(1 <= len(name.encode()) <= 255 and isinstance(runs, list) and are_runs(runs)
                    for name, runs in digest["counters"].items()))


def verdict_on(runs, seals, void):
    """What matches_digest should be for a counter whose rows have those seals."""
    verdict = True if runs else None
    for run in runs:
        first, last = int(run["first"]), int(run["last"])
        absent = {number for number in range(first, min(last, first + 20) + 1)
                  if str(number) not in seals}
        differs = run["seal"] != seals.get(str(last), run["seal"])
        differs |= "content" in run and not absent  # the default seal needs none, and has none
        if absent - void or run["seal"] is not None and differs:
            return False
        verdict = None if absent else verdict
    return verdict


@pytest.fixture
def session(db):
    connection = db.connect()
    connection.execute(HANG_GUARD)
    connection.execute(SCHEMA)
    return connection


def check_accepted(session, digest, seals):
    counters = digest["counters"]
    verdicts = {name: verdict_on(counters.get(name, []), seals.get(name, {}),
                                 VOID if "9" in seals.get(name, {}) else set())
                for name in {*seals, *filter(counters.get, counters)}}
    assert sorted(session.execute(AUDIT, [None, to_json(digest)])) == sorted(
        (name, verdict, verdict is not False) for name, verdict in verdicts.items())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_digest_is_compared_or_refused(session, seed):
    random, outcomes = Random(seed), set()
    before, seals = session.execute(STATE).fetchall(), dict(session.execute(SEALS).fetchall())
    [(original,)] = session.execute("SELECT serialgrain.digest('doc')")
    corpus = [original]
    for _ in range(INPUTS_A_SEED):
        digest = random.choice([original, random.choice(corpus)])
        for _ in range(random.choice([1, 1, 2, 3])):
            digest = mutate(random, digest)
        print(to_json(digest))
        outcomes.add(is_valid(digest))
        if is_valid(digest):
            check_accepted(session, digest, seals)
            corpus.append(digest)
            # An audit of one tenant takes every counter's name apart.
            if digest["counters"].keys() - seals.keys():
                assert session.execute(AUDIT, ["a", to_json(digest)]).fetchall()
        else:
            with raises_sqlstate("22023"):
                session.execute(AUDIT, [random.choice([None, "a"]), to_json(digest)])
    assert session.execute(STATE).fetchall() == before
    assert outcomes == {True, False}


def audit_runs(session, lists):
    return session.execute(AUDIT, [None, '{"format": 1, "counters": {%s}}' % ", ".join(
        f'"c{index}": [{",".join(runs)}]' for index, runs in enumerate(lists))]).fetchall()


@pytest.mark.parametrize("counters", [1, 1000])
def test_the_runs_are_counted_before_any_is_read(session, counters):
    lists = [["0"] * (1_000_000 // counters)] * counters
    with raises_sqlstate("22023") as error:
        audit_runs(session, lists)
    assert "must each have" in error.diag.message_detail
    with raises_sqlstate("22023") as error:
        audit_runs(session, [*lists, ["0"]])
    assert "more than 1000000 runs" in error.diag.message_detail


@pytest.mark.parametrize("counters", [1, 5000])
def test_many_runs_do_not_stall_the_audit(session, counters):
    runs = [f'{{"first": {2 * n + 1}, "last": {2 * n + 1}, "seal": "x"}}'
            for n in range(50_000 // counters)]
    lines = audit_runs(session, [runs] * counters)
    assert [matches for _, matches, _ in lines].count(False) == counters


def test_deep_nesting_is_refused(session):
    nest = "[" * 1000 + "]" * 1000
    with raises_sqlstate("22023"):
        audit_runs(session, [[f'{{"first": {nest}, "last": {nest}, "seal": {nest}}}']])
