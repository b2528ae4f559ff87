"""What happens to numbered tables in the life of a product.

Each chore does its work in the office's database, and says what that means for the model.
"""

from dump_chores import DUMP_CHORES, lose_all_counters
from harness import raises_sqlstate
from office import DEFAULT_COUNTER, FORMATS, bounds_of, multirange_of

DECLARED = ("gapless", "serial")
ALL_KINDS = (*DECLARED, "default")

# Each chore, with a test of the tables that it can be done to, or None if it is for the database.
CHORES = [(chore, None) for chore in DUMP_CHORES]


def database_chore(chore):
    CHORES.append((chore, None))
    return chore


def table_chore(*kinds, partitioned_only=False):
    def register(chore):
        CHORES.append((chore, lambda table: table.kind in kinds
                       and (table.is_partitioned or not partitioned_only)))
        return chore

    return register


def do_chores(office):
    """Does each chore once, in a random order, with writes between them."""
    for table in office.tables * 4:
        office.write(table)
    for table in office.tables_of("gapless"):
        office.random.choice([archive, void_numbers])(office, table)
    for chore, suits in office.random.sample(CHORES, len(CHORES)):
        print(f"\n-- {chore.__name__}")
        if suits:
            tables = [table for table in office.tables if suits(table) and office.maybe(0.7)]
            for table in tables:
                chore(office, table)
        else:
            chore(office)
            tables = office.tables

        # Some tables get no write, so that a chore also meets what the one before has left.
        for table in tables:
            for _ in range(office.random.choice([0, 1, 2, 3])):
                office.write(table)
            office.check(table)
    for table in office.tables:
        office.write(table)
        office.check(table)


# Renames


@database_chore
def rename_schema(office):
    old, new = office.random.choice(office.schemas()), office.new_name("shop")
    office.sql(f"ALTER SCHEMA {old} RENAME TO {new}")
    for table in office.tables:
        table.schema = new if table.schema == old else table.schema


@table_chore(*ALL_KINDS)
def rename_table(office, table):
    name = office.new_name(table.name)
    office.sql(f"ALTER TABLE {table} RENAME TO {name}")
    table.name = name
    if table.lines and office.maybe():
        lines, item = office.new_name("line"), office.new_name("item")
        office.sql(f"ALTER TABLE {table.schema}.{table.lines} RENAME TO {lines};"
                   f" ALTER TABLE {table.schema}.{lines} RENAME {table.item} TO {item}")
        table.lines, table.item = lines, item


@table_chore(*ALL_KINDS)
def rename_columns(office, table):
    for role in office.random.sample(["scope", "day", "number"], office.random.randint(1, 3)):
        name = office.new_name(role)
        office.sql(f"ALTER TABLE {table} RENAME {getattr(table, role)} TO {name}")
        setattr(table, role, name)


@table_chore(*DECLARED)
def retype_scope_column(office, table):
    office.sql(f"ALTER TABLE {table} ALTER {table.scope} TYPE varchar(40)")


def move_rows_to_new_scope(office, table):
    old, new = table.scopes.pop(0), office.new_name("tenant")
    table.scopes.append(new)
    table.digest = None  # it has the counters' old names
    office.sql(f"UPDATE {table} SET {table.scope} = %s WHERE {table.scope} = %s", new, old)
    for row in table.rows.values():
        row.scope = new if row.scope == old else row.scope
    return old, new


def note_rows_moved(table, scope):
    if table.kind == "gapless":
        table.series.catch_up([key for key in table.series.keys_held() if key.scope == scope])


def rename_counters(office, table, old, new):
    office.sql("SELECT serialgrain.rename_scope(%s, %s, %s)", old, new, str(table))
    counters = table.series.counters
    for key in [key for key in counters if key.scope == old]:
        moved = counters.pop(key)
        merged = counters.setdefault(key._replace(scope=new), moved)
        merged.first, merged.last = min(merged.first, moved.first), max(merged.last, moved.last)
        merged.is_rebuilt = moved.is_rebuilt
    write_offs = table.series.write_offs
    for key in [key for key in write_offs if key.scope == old]:
        write_offs[key._replace(scope=new)] = write_offs.pop(key)


@table_chore(*DECLARED)
def rename_scope(office, table):
    with office.transaction(lifted=True):
        old, new = move_rows_to_new_scope(office, table)
        rename_counters(office, table, old, new)
    note_rows_moved(table, new)


@table_chore(*DECLARED)
def rename_scope_and_its_counters_late_or_never(office, table):
    with office.transaction(lifted=True):
        old, new = move_rows_to_new_scope(office, table)
    note_rows_moved(table, new)
    office.write(table)
    office.check(table)

    # A counter whose rows were all gone has not been rebuilt under the new name, but started anew.
    counters = table.series.counters
    if any(key.scope == new and not counter.is_rebuilt and key._replace(scope=old) in counters
           for key, counter in counters.items()):
        with raises_sqlstate("42710"):
            rename_counters(office, table, old, new)
    elif office.maybe(0.7):
        rename_counters(office, table, old, new)


# Rows that come and go


def catch_up(office, table):
    if table.kind == "default":
        office.sql(f"SELECT serialgrain.advance(%s, max({table.number})) FROM {table}",
                   DEFAULT_COUNTER)
    else:
        office.sql("SELECT serialgrain.catch_up(%s)", str(table))
    table.series.catch_up()


def bring_rows(office, table, year=None, into=None):
    """Inserts rows that were numbered elsewhere, some of them past a hole."""
    keys = set()
    for _ in range(office.random.randint(1, 3)):
        row = office.new_row(table, year)
        row.number = table.series.last_known(row.key) + office.random.choice([1, 1, 3])
        table.rows.update(office.insert(table, [row], into))
        keys.add(row.key)
    return keys


def note_arrivals(office, table, keys):
    # A column default has no trigger to notice them. Neither has a sequence.
    if table.kind == "default" and table.series.counters:
        catch_up(office, table)
    elif table.kind != "default":
        table.series.catch_up(keys)
    if table.is_sealed:
        office.sql("SELECT serialgrain.alter_gapless(%s, %s)", str(table), table.number)
        table.series.catch_up()
        for id in [id for id, row in table.rows.items() if row.number and not row.seal]:
            table.seal(id)


@table_chore(*ALL_KINDS)
def import_rows(office, table):
    with office.transaction(lifted=True):
        keys = bring_rows(office, table)
    note_arrivals(office, table, keys)


@table_chore(*ALL_KINDS, partitioned_only=True)
def attach_partition(office, table):
    year = max(table.years) + 1
    partition = f"{table}_{year}"
    office.sql(f"CREATE TABLE {partition} (LIKE {table})")
    keys = bring_rows(office, table, year, partition)
    office.sql(f"ALTER TABLE {table} ATTACH PARTITION {partition} {bounds_of(year)}")
    table.years.append(year)
    note_arrivals(office, table, keys)


@table_chore(*ALL_KINDS)
def delete_rows(office, table):
    """After this the rows no longer tell all that their counters know."""
    if table.is_sealed:
        return archive(office, table)  # test_tampering.py deletes documents off the record
    for id in {max(table.rows), office.random.choice(list(table.rows))} if table.rows else []:
        with office.transaction(lifted=True):
            office.sql(f"DELETE FROM {table} WHERE id = %s", id)
        del table.rows[id]


# Write-offs


def write_off(office, table, row, numbers):
    if numbers := set(numbers) - set(table.series.write_offs.get(row.key, {})):
        office.sql("SELECT serialgrain.write_off(%s, serialgrain.counter_of(%s, %s), %s, 'chore')",
                   str(table), str(table), table.document(row), multirange_of(numbers))
        table.series.write_off(row.key, numbers)
    return numbers


@table_chore("gapless")
def archive(office, table):
    for row in (office.new_row(table), office.new_row(table)):
        held = sorted(table.series.held(row.key))
        numbers = write_off(office, table, row, office.random.choice([held[:2], held[-2:], held]))
        ids = [id for id, each in table.rows.items()
               if each.key == row.key and each.number in numbers]
        for name in filter(None, [table.lines, table.name]):
            office.sql(f"DELETE FROM {table.schema}.{name} WHERE id = ANY (%s)", ids)
        for id in ids:
            del table.rows[id]


@table_chore("gapless")
def void_numbers(office, table):
    for row in (office.new_row(table), office.new_row(table)):
        last = table.series.last_known(row.key)
        write_off(office, table, row, range(last + 1, last + office.random.randint(2, 4)))


@table_chore("gapless")
def explain_holes(office, table):
    office.sql("SELECT serialgrain.write_off(%s, counter, missing, 'lost')"
               " FROM serialgrain.audit(%s)", str(table), str(table))
    for key in table.series.keys():
        if missing := table.series.missing(key):
            table.series.write_off(key, set(missing))


# Counters


@database_chore
def delete_all_counters(office):
    verb = office.random.choice(["DELETE FROM", "TRUNCATE"])
    office.sql(f"{verb} serialgrain.counters; {verb} serialgrain.gapless_counters")
    lose_all_counters(office)


@table_chore(*ALL_KINDS)
def delete_counter(office, table):
    row = office.new_row(table)
    name = DEFAULT_COUNTER if table.kind == "default" else office.sql(
        "SELECT serialgrain.counter_of(%s, %s)", str(table), table.document(row))[0][0]
    office.sql("DELETE FROM serialgrain.gapless_counters WHERE name = %s" if table.kind == "gapless"
               else "DELETE FROM serialgrain.counters WHERE name = %s" if office.maybe()
               else "SELECT serialgrain.forget(%s)", name)
    table.series.counters.pop(row.key, None)


@table_chore(*DECLARED)
def delete_scope(office, table):
    scope = office.random.choice(table.scopes)
    office.sql("SELECT serialgrain.delete_scope(%s, %s)", scope, str(table))
    for key in [key for key in table.series.keys() if key.scope == scope]:
        table.series.counters.pop(key, None)
        table.series.write_offs.pop(key, None)


@table_chore(*DECLARED)
def start_at(office, table):
    series = table.series
    for row in (office.new_row(table), office.new_row(table)):
        call = ("SELECT serialgrain.start_at(%s, %s, %s)", str(table), table.document(row))
        highest = max(series.accounted_for(row.key), default=0)
        may_jump = table.kind == "serial" or not series.has_issued(row.key)
        limit = series.last_known(row.key) + (20 if may_jump else 1)

        for refused in [highest] if may_jump else [highest, limit + 1]:
            with raises_sqlstate("22023"):
                office.sql(*call, refused)
        number = office.random.randint(highest + 1, limit)
        office.sql(*call, number)
        series.start_at(row.key, number)


# Definitions


def choose_format(office, table, restarts_alike):
    table.formats.append(office.random.choice([
        format for format in FORMATS if format != table.format
        and (format.restarts == table.format.restarts) == restarts_alike]))


def alter_format(office, table, restarts_alike):
    choose_format(office, table, restarts_alike)
    office.sql(f"SELECT serialgrain.alter_{table.kind}(%s, %s, template => %s)",
               str(table), table.number, table.format.template)
    table.series.catch_up()


@table_chore(*DECLARED)
def change_format(office, table):
    alter_format(office, table, restarts_alike=True)


@table_chore(*DECLARED)
def change_restart_times(office, table):
    alter_format(office, table, restarts_alike=False)


@table_chore(*DECLARED)
def drop_and_add_again(office, table):
    if any(map(table.series.broken, table.series.keys())):
        with raises_sqlstate("22023"), office.connection.transaction():
            office.sql("SELECT serialgrain.drop_gapless(%s, %s)", str(table), table.number)
            office.add_series(table)
        return
    with office.transaction():
        office.sql(f"SELECT serialgrain.drop_{table.kind}(%s, %s)", str(table), table.number)
        if office.maybe():
            office.random.choice([rename_table, rename_columns])(office, table)
        if office.maybe(0.3):
            choose_format(office, table, restarts_alike=True)
        office.add_series(table)
    table.series.catch_up()
