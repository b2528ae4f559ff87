"""Each difference that the manual lists, shown on both editions."""

import re

import pytest

from editions import INVOICES, NUMBERS, OLD_SNAPSHOT, OWNER, WRITE, outcome
from harness import CHECKOUT

INSERT = "INSERT INTO invoice (id) VALUES (1), (2)"
DRAW = "SELECT serial_next('a')"
ATTACHED = """CREATE TABLE invoice (id int, number int) PARTITION BY RANGE (id);
    CREATE INDEX ON invoice (number); SELECT serialgrain.add_gapless('invoice', 'number');
    CREATE TABLE part AS SELECT 1 AS id, 1 AS number;
    ALTER TABLE invoice ATTACH PARTITION part DEFAULT"""
DEFINER = f"""GRANT {WRITE} ON invoice TO app, other;
    CREATE FUNCTION bill() RETURNS void SECURITY DEFINER LANGUAGE sql AS '{INSERT}';
    ALTER FUNCTION bill OWNER TO other"""
LINES = INVOICES + """ALTER TABLE invoice ADD UNIQUE (id), ADD seal text;
    CREATE TABLE line (id int REFERENCES invoice (id), price int);
    GRANT ALL ON invoice, line TO app;
    SELECT serialgrain.alter_gapless('invoice', 'number', sealed => 'note, line(price)',
                                     seal_column => 'seal');"""
DRAFT = "INSERT INTO invoice (id, posted) VALUES (1, false)"
ADD_LINE = "INSERT INTO line VALUES (1)"

# The steps, each a session and its statements, and how the last ends with the extension and
# without. A session is named for its role, and a digit tells two of one role apart. A topic's
# further cases have a colon after its name.
DIFFERENCES = {
    "Rollback": ([(OWNER, f"BEGIN; {DRAW}; ROLLBACK; {DRAW}")], ["2"], ["1"]),
    "Waiting": (
        [(OWNER, f"BEGIN; {DRAW}"), ("owner2", f"SET lock_timeout = '1ms'; {DRAW}")],
        ["2"], "55P03"),
    "Waiting: saves": (
        [(OWNER, f"""{INVOICES} ALTER TABLE invoice ADD UNIQUE (id);
            CREATE TABLE line (invoice int REFERENCES invoice (id)); {INSERT}"""),
         (OWNER, "BEGIN; INSERT INTO line VALUES (1)"),
         ("owner2", "SET lock_timeout = '1ms'; UPDATE invoice SET number = 1 WHERE id = 1")],
        [], "55P03"),
    "Isolation": (
        [(OWNER, INVOICES), (OWNER, f"BEGIN ISOLATION LEVEL REPEATABLE READ; {INSERT}"),
         ("owner2", INSERT), (OWNER, "COMMIT")], [], "40001"),
    "Isolation: unrelated tables": (
        [(OWNER, INVOICES + INVOICES.replace("invoice", "credit")
          + f"{INSERT}; INSERT INTO credit DEFAULT VALUES"),
         (OWNER, f"BEGIN ISOLATION LEVEL SERIALIZABLE; {INSERT}"),
         ("owner2", "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO credit VALUES (1), (2)"),
         (OWNER, "COMMIT"), ("owner2", "COMMIT")], [], "40001"),
    "Isolation: newer triggers": (
        [(OWNER, OLD_SNAPSHOT), ("owner2", INVOICES), (OWNER, f"{INSERT}; COMMIT")], [], "40001"),
    "Isolation: peek": (
        [(OWNER, OLD_SNAPSHOT), ("owner2", DRAW),
         (OWNER, "SELECT serialgrain.peek('a'), serialgrain.forget('a')")], ["1|t"], ["NULL|f"]),
    "Isolation: renaming": (
        [(OWNER, DRAW), (OWNER, OLD_SNAPSHOT), (OWNER, "SELECT serialgrain.rename('a', 'b')")],
        ["t"], "0A000"),
    "Writers": (
        [(OWNER, INVOICES + "GRANT INSERT ON invoice TO app"), ("app", INSERT)], [], "42501"),
    "Writers: schemas in a condition": (
        [(OWNER, """CREATE SCHEMA private; CREATE TYPE private.state AS ENUM ('posted');
            CREATE TABLE invoice (id int, state private.state DEFAULT 'posted', number int UNIQUE);
            SELECT serialgrain.add_gapless('invoice', 'number',
                                           condition => $$NEW.state = 'posted'$$);
            GRANT ALL ON invoice TO app"""),
         ("app", INSERT)], [], "42501"),
    "Writers: policies": (
        [(OWNER, INVOICES + """
            ALTER TABLE invoice ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY add ON invoice FOR INSERT WITH CHECK (true)"""),
         (OWNER, INSERT)], [], "42501"),
    "Writers: a deleted row under policies": (
        [(OWNER, INVOICES + """GRANT ALL ON invoice TO app;
            ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
            CREATE POLICY everything ON invoice USING (true)"""),
         ("app", f"{INSERT}; DELETE FROM invoice WHERE id = 1")], [], "42501"),
    "Definers": (
        [(OWNER, INVOICES), ("postgres", DEFINER), ("app", f"{INSERT}; SELECT bill()")],
        ["NULL"], "0A000"),
    "Definers: numbering another's rows": (
        [(OWNER, INVOICES + f"""GRANT {WRITE} ON invoice TO app;
            CREATE FUNCTION number_now() RETURNS bigint SECURITY DEFINER
                RETURN serial_gapless_now()"""),
         ("app", f"{INSERT}; SELECT number_now()")], ["2"], "0A000"),
    "The stamp": (
        [(OWNER, INVOICES + f"""CREATE TABLE log (id int);
            CREATE RULE log AS ON UPDATE TO invoice DO ALSO INSERT INTO log VALUES (OLD.id);
            {INSERT}"""),
         (OWNER, "SELECT count(*) FROM log")], ["0"], ["2"]),
    "The stamp: a rule instead": (
        [(OWNER, INVOICES + "CREATE RULE frozen AS ON UPDATE TO invoice DO INSTEAD NOTHING"),
         (OWNER, INSERT)], [], "0A000"),
    "The stamp: read only": (
        [(OWNER, INVOICES), (OWNER, f"BEGIN; {INSERT}; SET TRANSACTION READ ONLY; COMMIT")],
        [], "25006"),
    "The stamp: no cursor": (
        [(OWNER, INVOICES), (OWNER, f"BEGIN; {INSERT}; CLOSE ALL; COMMIT; {NUMBERS}")],
        "55006", ["1|1", "2|2"]),
    "Definers: a protected table's counter": (
        [(OWNER, INVOICES + """CREATE FUNCTION skip() RETURNS bigint SECURITY DEFINER RETURN
            serialgrain.gapless_advance(serialgrain.counter_of('invoice', '{"tenant": "a"}'), 9)
            """),
         ("app", "SELECT skip()")], ["9"], "42501"),
    "Custom code": (
        [(OWNER, """CREATE FUNCTION ready(int) RETURNS boolean RETURN $1 > 0;
            CREATE TABLE invoice (id int, number int UNIQUE); GRANT SELECT ON invoice TO app;
            SELECT serialgrain.add_gapless('invoice', 'number', condition => 'ready(NEW.id)');
            """ + INSERT),
         ("app", "SELECT ok FROM serialgrain.audit('invoice')")], ["t"], "42501"),
    "Deleting": (
        [(OWNER, INVOICES + "INSERT INTO invoice (posted) VALUES (false)"),
         (OWNER, "BEGIN ISOLATION LEVEL REPEATABLE READ; TRUNCATE invoice")], [], "23001"),
    "Deleting: a row that is written off": (
        [(OWNER, INVOICES + f"GRANT DELETE ON invoice TO app; {INSERT}"),
         (OWNER, """SELECT serialgrain.write_off('invoice', counter, '{[1,2]}', 'old')
                    FROM serialgrain.audit('invoice')"""),
         ("app", "DELETE FROM invoice")], [], "23001"),
    "Sealed lines": (
        [(OWNER, LINES), (OWNER, OLD_SNAPSHOT), (OWNER, f"{INSERT}; COMMIT")], [], "0A000"),
    "Sealed lines: a line above READ COMMITTED": (
        [(OWNER, LINES + DRAFT), (OWNER, OLD_SNAPSHOT), (OWNER, ADD_LINE)], [], "0A000"),
    "Sealed lines: a policy on the lines": (
        [(OWNER, LINES + "ALTER TABLE line ENABLE ROW LEVEL SECURITY"), ("app", INSERT)],
        [], "42501"),
    "Sealed lines: a policy on the documents": (
        [(OWNER, f"{LINES} {INSERT}; {ADD_LINE}; ALTER TABLE invoice ENABLE ROW LEVEL SECURITY"),
         ("app", "DELETE FROM line")], "23001", "42501"),
    "Sealed lines: grants": (
        [(OWNER, f"{LINES} {DRAFT}; REVOKE UPDATE ON invoice FROM app"), ("app", ADD_LINE)],
        [], "42501"),
    "The stamp: a trigger after the seal's": (
        [(OWNER, LINES + """CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN NEW.note := 1; RETURN NEW; END';
            CREATE TRIGGER zzz BEFORE UPDATE ON invoice FOR EACH ROW EXECUTE FUNCTION edit()"""),
         (OWNER, INSERT)], [], "09000"),
    "Partitions": ([(OWNER, ATTACHED), (OWNER, "TRUNCATE part")], "23001", []),
    "Partitions: their numbers": (
        [(OWNER, ATTACHED), (OWNER, "SELECT last FROM serialgrain.gapless_status")], ["1"], []),
    "Columns": (
        [(OWNER, f"{INVOICES} ALTER TABLE invoice RENAME tenant TO firm"), (OWNER, INSERT)],
        [], "42703"),
    "Columns: dropping": (
        [(OWNER, INVOICES), (OWNER, "ALTER TABLE invoice DROP posted CASCADE")], "2BP01", []),
    "Other owners": (
        [(OWNER, "GRANT CREATE ON SCHEMA public TO app; GRANT ALL ON FUNCTION serial_next TO app"),
         ("app", "CREATE TABLE t (n int DEFAULT serial_next('a')); INSERT INTO t VALUES (5)"),
         ("app", DRAW)], ["6"], "42501"),
    "Other owners: a domain": (
        [(OWNER, "GRANT CREATE ON SCHEMA public TO app"),
         ("app", """CREATE DOMAIN label AS text; CREATE TABLE t (n label UNIQUE);
                    SELECT serialgrain.add_serial('t', 'n'); SELECT 1""")], ["1"], "0A000"),
    "Checks": ([(OWNER, "SET serialgrain.time_zone = 'Nowhere'")], "22023", []),
    "Checks: a hand-written trigger": (
        [(OWNER, """CREATE TABLE invoice (id int, number int);
            CREATE TRIGGER fill AFTER INSERT ON invoice FOR EACH ROW
                EXECUTE FUNCTION serial_gapless('number', '{#}')""")], "0A000", []),
    "Restoring": (
        [(OWNER, DRAW),
         ("postgres", "ALTER TABLE serialgrain.counters DISABLE TRIGGER ALL;"
                      " SET check_function_bodies = off"),
         ("postgres", "INSERT INTO serialgrain.counters VALUES ('a', 5)")], [], "23505"),
    "Servers": (
        [(OWNER, DRAW), (OWNER, "SELECT leases > 0 FROM serialgrain.stats")], ["t"], ["f"]),
}


def last_outcome(db, steps):
    sessions = {name: db.connect(name.rstrip("2")) for name, _ in steps}
    for name, statement in steps[:-1]:
        sessions[name].execute(statement)
    return outcome(sessions[steps[-1][0]], steps[-1][1])


def test_the_documented_differences_are_these():
    section = (CHECKOUT / "docs/portable.md").read_text().split("## Differences")[1].split("\n#")[0]
    _, _, *topics = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)

    assert sorted(topics) == sorted({topic.split(":")[0] for topic in DIFFERENCES})


@pytest.mark.parametrize("topic", DIFFERENCES)
def test_the_editions_differ_as_documented(extension, portable, topic):
    steps, *expected = DIFFERENCES[topic]

    assert [last_outcome(db, steps) for db in (extension, portable)] == expected
