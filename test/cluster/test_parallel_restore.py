"""pg_restore --jobs can create a partitioned table's triggers before its partitions have rows.

These tests choose the order, so they run the archive's entries as its jobs would.
"""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import sealing
from harness import raises_sqlstate, wait_until
from mishaps import copy_of, dump, load

TABLES = """
    CREATE TABLE invoice (id int PRIMARY KEY, tenant text, is_draft bool, number int, seal text,
                          ticket int, twice int GENERATED ALWAYS AS (2 * id) STORED)
        PARTITION BY RANGE (id);
    CREATE TABLE line (id int, item text) PARTITION BY HASH (id);
    CREATE TABLE line_0 PARTITION OF line FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE line_1 PARTITION OF line FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE invoice_0 PARTITION OF invoice FOR VALUES FROM (0) TO (100);
    CREATE TABLE invoice_1 PARTITION OF invoice DEFAULT;
    ALTER TABLE line ADD FOREIGN KEY (id) REFERENCES invoice;
    CREATE INDEX ON invoice (tenant, number);
    CREATE INDEX ON invoice (tenant, ticket);
    SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant',
        condition => 'NOT NEW.is_draft', sealed => 'line(item)', seal_column => 'seal');
    SELECT serialgrain.add_serial('invoice', 'ticket', scope => 'tenant')"""
UNNUMBERED_ROW = """
    SET LOCAL session_replication_role = replica;
    INSERT INTO invoice (id, tenant, is_draft) VALUES (0, 'unseen', false)"""
AS_A_DUMP = "SET check_function_bodies = false; SELECT set_config('search_path', '', false)"
COUNTERS = """SELECT name, first, last, last_seal, rebuilt_at FROM serialgrain.gapless_counters
              ORDER BY name"""
FORMS = {"copy": [], "inserts": ["--inserts"], "long inserts": ["--rows-per-insert=4"],
         "via root": ["--load-via-partition-root"]}


def issue(db, *ids, is_draft=False):
    for id in ids:
        for offset, tenant in enumerate("ab"):
            db.sql(f"""INSERT INTO invoice (id, tenant, is_draft)
                       VALUES ({id + offset}, '{tenant}', {is_draft});
                       INSERT INTO line VALUES ({id + offset}, 'bolt')""")


@pytest.fixture
def shop(db):
    """Each counter has rows in both partitions."""
    db.sql(f"{TABLES}; {UNNUMBERED_ROW}")
    issue(db, 10, 110, 20, 120)
    issue(db, 30, 130, is_draft=True)
    return db


class Archive:
    def __init__(self, db, directory, *options):
        self.server, self.options = db.server, options
        self.file, self.list = directory / "archive", directory / "list"
        dump(db, "--format=custom", "--no-sync", "--file", self.file, *options)
        listed = self.server.run("pg_restore", "--list", self.file).stdout
        self.left = [line for line in listed.splitlines()
                     if not line.startswith(";") and "SCHEMA - public" not in line
                     and "SCHEMA public" not in line]

    def take(self, pattern):
        taken = [entry for entry in self.left if re.search(pattern, entry)]
        self.left = [entry for entry in self.left if entry not in taken]
        return taken

    def script(self, entries, *options):
        self.list.write_text("\n".join(entries))
        return self.server.run("pg_restore", "-f-", "-L", self.list, *options, self.file).stdout

    def restore(self, db, *patterns):
        """The tables first, then the entries that match each pattern, and then the rest."""
        load(db, self.script(self.left, "--section=pre-data"))
        for pattern in [*patterns, ""]:
            self.run(db, self.take(pattern))

    def run(self, db, entries):
        for entry in [entry for entry in entries if "TABLE DATA" in entry]:
            load(db, self.job(entry))
        load(db, self.script(entries, "--section=post-data"))

    def job(self, entry):
        table = re.search(r"TABLE DATA public (\w+)", entry)
        script = self.script([entry])
        if not table or "--load-via-partition-root" in self.options:
            return script
        return f"BEGIN; TRUNCATE TABLE ONLY public.{table[1]};\n{script}\nCOMMIT;"


def empty_database(db, with_extension=False):
    return db.server.create_database(f"copy_{uuid.uuid4().hex[:8]}", extension=with_extension)


def assert_restored(copy, shop):
    for rows in ("TABLE invoice ORDER BY id", "TABLE line ORDER BY id"):
        assert copy.sql(rows) == shop.sql(rows)
    for db in (copy, shop):
        issue(db, 40)
    new = "SELECT id, number, seal FROM invoice WHERE id IN (40, 41) ORDER BY id"
    assert copy.sql(new) == shop.sql(new)
    assert copy.value("""SELECT count(ticket) = count(DISTINCT (tenant, ticket))
                         FROM invoice WHERE ticket IS NOT NULL""")
    assert copy.value("SELECT every(ok) FROM serialgrain.audit('invoice') WHERE scope <> 'unseen'")
    with raises_sqlstate("23001"):
        copy.sql("DELETE FROM line")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("order", [
    ["TRIGGER", "DATA serialgrain", "DATA public line", "DATA public invoice_1"],
    ["TRIGGER", "DATA public invoice", " INDEX |(?<!FK) CONSTRAINT", "FK", "DATA public line"],
    ["DATA public invoice_1", "TRIGGER .* gapless_stamp", "DATA public invoice_0"],
], ids=["counters and lines first", "counters last", "between partitions"])
def test_rows_that_come_after_the_triggers_are_restored_as_they_are(shop, tmp_path, form, order):
    copy = empty_database(shop)
    Archive(shop, tmp_path, *FORMS[form]).restore(copy, *order)
    assert copy.sql(COUNTERS) == shop.sql(COUNTERS)
    assert_restored(copy, shop)


def test_a_job_waits_for_no_other(shop, tmp_path):
    copy = empty_database(shop)
    archive = Archive(shop, tmp_path)
    load(copy, archive.script(archive.left, "--section=pre-data"))
    archive.run(copy, archive.take("TRIGGER"))
    with copy.connect(autocommit=False) as others:
        others.execute("TRUNCATE ONLY invoice_1")
        for table in ("counters", "gapless_counters"):
            with others.cursor().copy(f"COPY serialgrain.{table} FROM STDIN") as rows, \
                    shop.connect() as source, \
                    source.cursor().copy(f"COPY serialgrain.{table} TO STDOUT") as dumped:
                rows.write(b"".join(dumped))
        archive.take("DATA serialgrain")
        archive.run(copy, archive.take("DATA public invoice_0"))
    archive.run(copy, archive.take(""))
    assert_restored(copy, shop)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("has_counters", [False, True], ids=["new database", "older copy"])
def test_a_dump_without_counters_goes_on_after_its_rows(shop, tmp_path, form, has_counters):
    copy = copy_of(shop) if has_counters else empty_database(shop, with_extension=True)
    copy.sql("DROP TABLE IF EXISTS line, invoice")
    issue(shop, 50, 150)
    Archive(shop, tmp_path, "-t", "public.*", *FORMS[form]).restore(copy, "TRIGGER")
    last = "SELECT name, last FROM serialgrain.gapless_counters ORDER BY name"
    assert copy.sql(last) == (shop.sql(last) if has_counters else [])
    assert_restored(copy, shop)


@pytest.mark.parametrize("form", ["copy", "via root"])
def test_raising_counters_cannot_deadlock_with_their_own_load(shop, tmp_path, form):
    copy = copy_of(shop)
    copy.sql("DROP TABLE line, invoice")
    issue(shop, 50)
    archive = Archive(shop, tmp_path, "-t", "public.*", *FORMS[form])
    load(copy, archive.script(archive.left, "--section=pre-data"))
    archive.run(copy, archive.take("TRIGGER"))
    first, second = shop.sql("SELECT name, last FROM serialgrain.gapless_counters ORDER BY name")

    def bring(row):
        with loader.cursor().copy(
                "COPY serialgrain.gapless_counters (name, last) FROM STDIN") as rows:
            rows.write_row(row)

    with ThreadPoolExecutor() as pool, copy.connect(autocommit=False) as loader:
        bring(second)
        job = pool.submit(archive.run, copy, archive.take("DATA public invoice_0"))
        wait_until(lambda: copy.value("""SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock'"""))
        bring(first)
    job.result()


def test_pg_restore_itself_with_the_triggers_listed_first(shop, tmp_path):
    copy = empty_database(shop)
    archive = Archive(shop, tmp_path)
    load(copy, archive.script(archive.left, "--section=pre-data"))
    archive.list.write_text("\n".join(archive.take("TRIGGER") + archive.left))
    shop.server.run("pg_restore", "--exit-on-error", "--section=data", "--section=post-data",
                    "-L", archive.list, "--dbname", copy.name, archive.file)
    assert_restored(copy, shop)


def test_a_writer_gains_nothing_by_posing_as_a_restore(shop):
    writer = sealing.new_role(shop, "GRANT ALL ON ALL TABLES IN SCHEMA public TO {}")
    with shop.connect(writer) as session:
        session.execute(AS_A_DUMP)
        for table, row, sqlstate in [("invoice_0", [1, "a", False, 99, None, None], "428C9"),
                                     ("line", [10, "nut"], "23001")]:
            with raises_sqlstate(sqlstate), \
                    session.cursor().copy(f"COPY public.{table} FROM STDIN") as rows:
                rows.write_row(row)
        session.execute("INSERT INTO public.invoice_0 VALUES (1, 'a', false, NULL, NULL, NULL)")
    assert shop.sql("SELECT number, ticket > 6 FROM invoice WHERE id = 1") == [(5, True)]


@pytest.mark.parametrize("settings, statement", [
    ("SET check_function_bodies = off", "VALUES (1, 'a', false, NULL, NULL, NULL)"),
    (AS_A_DUMP, "(id, tenant, is_draft) VALUES (1, 'a', false)"),
    (AS_A_DUMP, "VALUES (1, 'a', false, NULL, NULL, NULL) RETURNING id"),
    (AS_A_DUMP, "SELECT id, 'a', false, NULL, NULL, NULL FROM generate_series(1, 1) AS id"),
], ids=["migration", "some columns", "returning", "query"])
def test_the_owners_other_rows_are_numbered(shop, settings, statement):
    with shop.connect() as session:
        session.execute(settings)
        session.execute(f"INSERT INTO public.invoice {statement}")
    assert shop.sql("SELECT number, ticket FROM invoice WHERE id = 1") == [(5, 7)]


def test_a_table_without_partitions_still_needs_its_protection_lifted(db):
    db.sql(sealing.SEALED)
    sealing.issue(db)
    with pytest.raises(Exception, match="cannot write a value into gapless column"):
        load(copy_of(db, "--schema-only"), dump(db, "--data-only"))
