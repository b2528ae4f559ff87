"""The chores that dump the office's database, and restore it."""

import copy
import tempfile

from harness import raises_sqlstate, wait_until
from series_model import Series

LIFTED = {"PGOPTIONS": "-c serialgrain.protect=off"}
DUMP_CHORES = []


def dump_chore(chore):
    DUMP_CHORES.append(chore)
    return chore


def dump(office, *options):
    # A busy counter is dumped with its lease, whose size no model can know.
    wait_until(lambda: not office.connection.execute(
        "SELECT FROM serialgrain.counters WHERE leased_from IS NOT NULL").fetchall())
    return office.run("pg_dump", *options, office.db.name)


def load(office, db, script, *options, environment=None):
    office.run("psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", *options, "-f-", db.name,
               input=script, environment=environment or {})


def restore(office, script, with_serialgrain):
    db = office.new_database(with_serialgrain)
    load(office, db, script, *any_of(office, "--single-transaction"))
    return db


def any_of(office, *options):
    return [option for option in options if office.maybe()]


def only_schemas(office):
    return [f"--schema={schema}" for schema in office.schemas()]


def lose_all_counters(office):
    for table in office.tables:
        table.series.counters.clear()


def move_without_extension_data(office, db):
    """Write-offs can be copied by themselves. Without them, archived documents are missing."""
    if office.maybe(0.7):
        load(office, db, dump(office, "--data-only", "--table=serialgrain.write_offs"))
    else:
        for table in office.tables:
            table.series.write_offs.clear()
    office.move_to(db)
    lose_all_counters(office)


def raise_those_behind(series):
    series.catch_up([key for key, counter in series.counters.items()
                     if counter.last < max(series.held(key), default=0)])


def note_rows_loaded(office):
    """They count as an import, but a partition takes a dump's rows as it does in any restore."""
    for table in office.tables_of("gapless", "serial"):
        if table.is_partitioned:
            raise_those_behind(table.series)
        else:
            table.series.catch_up()


@dump_chore
def restore_whole_dump(office):
    office.move_to(restore(office, dump(office), False))


@dump_chore
def restore_inserts(office):
    script = dump(office, "--inserts", *any_of(office, "--on-conflict-do-nothing"))
    office.move_to(restore(office, script, False))


@dump_chore
def restore_custom_format(office):
    db = office.new_database(False)
    with tempfile.NamedTemporaryFile() as archive:
        dump(office, "--format=custom", "--no-sync", "--file", archive.name)
        how = office.random.choice(["--jobs=1", "--jobs=3", "--single-transaction"])
        office.run("pg_restore", "--exit-on-error", how, "--dbname", db.name, archive.name)
    office.move_to(db)


@dump_chore
def restore_schemas(office):
    move_without_extension_data(office, restore(office, dump(office, *only_schemas(office)), True))


@dump_chore
def restore_tables(office):
    schemas = "".join(f"CREATE SCHEMA {schema};\n" for schema in office.schemas())
    script = dump(office, *(f"--table={schema}.*" for schema in office.schemas()))
    move_without_extension_data(office, restore(office, schemas + script, True))


@dump_chore
def restore_schemas_over_an_older_copy(office):
    """As a staging database is refreshed. Its counters are there, and are behind the rows."""
    older = restore(office, dump(office), False)
    counters = [copy.deepcopy(table.series.counters) for table in office.tables]
    for table in office.tables * 2:
        office.write(table)
    load(office, older, dump(office, "--clean", *only_schemas(office)))
    office.move_to(older)
    for table, stale in zip(office.tables, counters):
        table.series.counters = stale

    for table in office.tables:
        raise_those_behind(table.series)


@dump_chore
def copy_definitions_then_data(office):
    """The data come without their counters, and through the triggers."""
    db = restore(office, dump(office, "--schema-only"), False)
    data = dump(office, "--data-only", *only_schemas(office),
                *any_of(office, "--inserts", "--load-via-partition-root"))
    load(office, db, data, *any_of(office, "--single-transaction"), environment=LIFTED)
    office.move_to(db)
    lose_all_counters(office)
    for table in office.tables:
        table.series.write_offs.clear()
    note_rows_loaded(office)


@dump_chore
def truncate_and_reload_data(office):
    """The dump's counters meet those that are there."""
    data = dump(office, "--data-only", *any_of(office, "--inserts"))
    with office.transaction(lifted=True):
        office.sql(f"TRUNCATE {', '.join(map(str, office.tables))} CASCADE")
    load(office, office.db, data, *any_of(office, "--single-transaction"), environment=LIFTED)
    note_rows_loaded(office)


@dump_chore
def clone_schema(office):
    """The original steps aside under a new name, and its dump is restored under the old one."""
    schema, aside = office.schemas()[0], office.new_name("branch")
    script = dump(office, f"--schema={schema}")
    office.sql(f"ALTER SCHEMA {schema} RENAME TO {aside}")
    load(office, office.db, script)

    for original in [table for table in office.tables if table.schema == schema]:
        clone = copy.deepcopy(original)
        clone.series, original.schema = original.series, aside
        office.tables.append(clone)
        if original.kind == "default":
            original.series.tables.append(clone.rows)
            continue

        # If neither bears the series' name, it stays with the one that does not take the hint.
        keeper, other = (clone, original)
        if clone.column != clone.named_after and office.maybe():
            keeper, other = other, keeper
        with raises_sqlstate("55000") as error:
            office.insert(other, [office.new_row(other)])
        office.sql(error.diag.message_hint)
        keeper.series.tables = [keeper.rows]
        other.series = Series([other.rows], write_offs=copy.deepcopy(keeper.series.write_offs))
        other.named_after, other.digest = other.column, None
        other.series.catch_up(is_rebuilt=False)
