"""Each difference that the manual or the top of the SQL file lists, shown on both editions."""

import re

import pytest

from editions import INVOICES, NUMBERS, OWNER, documented, outcome
from harness import CHECKOUT

INSERT = "INSERT INTO invoice (id) VALUES (1), (2)"
DRAW = "SELECT serial_next('a')"
OLD_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
TWO_WRITERS = """BEGIN; SET ROLE app; INSERT INTO invoice (id) VALUES (1);
    SET ROLE other; INSERT INTO invoice (id) VALUES (2); RESET ROLE"""
ONE_PARTITION = """CREATE TABLE invoice (id int, number int) PARTITION BY HASH (id);
    CREATE TABLE part PARTITION OF invoice FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    SELECT serialgrain.add_gapless('invoice', 'number');"""

# The steps, each a session and its statements, and how the last ends with the extension and
# without. A session is named for its role, and a digit tells two of one role apart. A topic's
# further cases have a colon after its name.
DIFFERENCES = {
    "Rollback": ([(OWNER, f"BEGIN; {DRAW}; ROLLBACK; {DRAW}")], ["2"], ["1"]),
    "Waiting": (
        [(OWNER, f"BEGIN; {DRAW}"), ("owner2", f"SET lock_timeout = '1ms'; {DRAW}")],
        ["2"], "55P03"),
    "Isolation": (
        [(OWNER, INVOICES), (OWNER, f"BEGIN ISOLATION LEVEL REPEATABLE READ; {INSERT}"),
         ("owner2", INSERT), (OWNER, "COMMIT")], [], "40001"),
    "Isolation: unrelated tables": (
        [(OWNER, INVOICES + INVOICES.replace("invoice", "credit")
          + f"{INSERT}; INSERT INTO credit DEFAULT VALUES"),
         (OWNER, f"BEGIN ISOLATION LEVEL SERIALIZABLE; {INSERT}"),
         ("owner2", "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO credit DEFAULT VALUES"),
         (OWNER, "COMMIT"), ("owner2", "COMMIT")], [], "40001"),
    "Snapshots": (
        [(OWNER, OLD_SNAPSHOT), ("owner2", DRAW),
         (OWNER, "SELECT serialgrain.peek('a'), serialgrain.forget('a')")], ["1|t"], ["NULL|f"]),
    "Snapshots: renaming": (
        [(OWNER, DRAW), (OWNER, OLD_SNAPSHOT), (OWNER, "SELECT serialgrain.rename('a', 'b')")],
        ["t"], "0A000"),
    "Monitoring": (
        [(OWNER, DRAW), (OWNER, "SELECT leases > 0 FROM serialgrain.stats")], ["t"], ["f"]),
    "Settings": ([(OWNER, "SET serialgrain.time_zone = 'Nowhere'")], "22023", []),
    "Messages": (
        [(OWNER, """CREATE FUNCTION hint() RETURNS text LANGUAGE plpgsql AS $$ DECLARE hint text;
            BEGIN RETURN serial_next_text('T');
            EXCEPTION WHEN OTHERS THEN GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
            RETURN hint; END $$; SELECT hint() <> ''""")], ["t"], ["f"]),
    "Truncating a partition": (
        [(OWNER, ONE_PARTITION + INSERT), (OWNER, "TRUNCATE part")], "23001", []),
    "Truncating unseen rows": (
        [(OWNER, INVOICES + "INSERT INTO invoice (posted) VALUES (false)"),
         (OWNER, "BEGIN ISOLATION LEVEL REPEATABLE READ; TRUNCATE invoice")], [], "23001"),
    "Row-level security": (
        [(OWNER, INVOICES + """
            ALTER TABLE invoice ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY add ON invoice FOR INSERT WITH CHECK (true)"""),
         (OWNER, INSERT)], [], "42501"),
    "Row-level security: a deleted row": (
        [("postgres", INVOICES + """GRANT ALL ON invoice TO app;
            ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
            CREATE POLICY everything ON invoice USING (true)"""),
         ("app", f"{INSERT}; DELETE FROM invoice WHERE id = 1")], [], "42501"),
    "Other owners' tables: partitions": (
        [("postgres", ONE_PARTITION + f"GRANT ALL ON invoice TO app, {OWNER}"), ("app", INSERT)],
        [], "42501"),
    "Other owners' tables": (
        [("postgres", INVOICES + "GRANT INSERT ON invoice TO app"), ("app", INSERT)], [], "42501"),
    "Definers' functions": (
        [(OWNER, INVOICES + """GRANT INSERT ON invoice TO app;
            CREATE FUNCTION number_now() RETURNS bigint SECURITY DEFINER
                RETURN serial_gapless_now()"""),
         ("app", f"{INSERT}; SELECT number_now()")], ["2"], "0A000"),
    "Two writers": (
        [(OWNER, INVOICES + "GRANT INSERT ON invoice TO app, other"),
         ("manager", f"{TWO_WRITERS}; COMMIT")], [], "0A000"),
    "Two writers: numbered first": (
        [(OWNER, INVOICES + """GRANT INSERT ON invoice TO app, other;
            GRANT EXECUTE ON FUNCTION serial_gapless_now TO manager"""),
         ("manager", f"{TWO_WRITERS}; SELECT serial_gapless_now(); COMMIT"), (OWNER, NUMBERS)],
        ["1|1", "2|2"], ["1|1", "2|2"]),
    "Conditions on the role": (
        [(OWNER, """CREATE TABLE invoice (id int, number int); GRANT INSERT ON invoice TO app;
            CREATE TRIGGER fill AFTER INSERT ON invoice FOR EACH ROW WHEN (current_user = 'app')
                EXECUTE FUNCTION serial_gapless('number', '{#}')"""),
         ("app", INSERT)], [], "0A000"),
    "Schemas in a condition": (
        [(OWNER, """CREATE SCHEMA private; CREATE TYPE private.state AS ENUM ('posted');
            CREATE TABLE invoice (id int, state private.state DEFAULT 'posted', number int);
            SELECT serialgrain.add_gapless('invoice', 'number',
                                           condition => $$NEW.state = 'posted'$$);
            GRANT ALL ON invoice TO app"""),
         ("app", INSERT)], [], "42501"),
    "Rules": (
        [(OWNER, INVOICES + f"""CREATE TABLE log (id int);
            CREATE RULE log AS ON UPDATE TO invoice DO ALSO INSERT INTO log VALUES (OLD.id);
            {INSERT}"""),
         (OWNER, "SELECT count(*) FROM log")], ["0"], ["2"]),
    "Rules: instead": (
        [(OWNER, INVOICES + "CREATE RULE frozen AS ON UPDATE TO invoice DO INSTEAD NOTHING"),
         (OWNER, INSERT)], [], "09000"),
    "Read-only commits": (
        [(OWNER, INVOICES), (OWNER, f"BEGIN; {INSERT}; SET TRANSACTION READ ONLY; COMMIT")],
        [], "25006"),
    "Newer triggers": (
        [(OWNER, OLD_SNAPSHOT), ("owner2", INVOICES), (OWNER, f"{INSERT}; COMMIT")], [], "40001"),
    "Triggers on the stamp": (
        [(OWNER, INVOICES + """CREATE FUNCTION withdraw() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN DELETE FROM invoice WHERE id = 2; RETURN NULL; END';
            CREATE TRIGGER withdraw AFTER UPDATE ON invoice FOR EACH ROW
                EXECUTE FUNCTION withdraw()"""),
         (OWNER, f"BEGIN; {INSERT}; COMMIT; {NUMBERS}")], ["1|1"], "09000"),
    "Cursors": (
        [(OWNER, INVOICES), (OWNER, f"BEGIN; {INSERT}; CLOSE ALL; COMMIT; {NUMBERS}")],
        "55006", ["1|1", "2|2"]),
}


def last_outcome(db, steps):
    sessions = {name: db.connect(name.rstrip("2")) for name, _ in steps}
    for name, statement in steps[:-1]:
        sessions[name].execute(statement)
    return outcome(sessions[steps[-1][0]], steps[-1][1])


def test_the_documented_differences_are_these():
    _, _, *main = re.findall(r"^\| (.*?) \|", documented("Differences"), re.MULTILINE)
    rare = re.findall(
        r"^-- \* (.*?):", (CHECKOUT / "sql/portable/head.in").read_text(), re.MULTILINE)

    assert sorted(main + rare) == sorted({topic.split(":")[0] for topic in DIFFERENCES})


@pytest.mark.parametrize("topic", DIFFERENCES)
def test_the_editions_differ_as_documented(extension, portable, topic):
    steps, *expected = DIFFERENCES[topic]
    if topic == "Two writers" and int(portable.value("SHOW server_version_num")) < 180000:
        expected = [[], []]

    assert [last_outcome(db, steps) for db in (extension, portable)] == expected
