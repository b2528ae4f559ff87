"""The jobs of seals and write-offs, each measured at two sizes."""

from .growth import Job, at_two_sizes

TABLES = """
    CREATE TABLE invoice (id int PRIMARY KEY, posted bool, total numeric, number bigint UNIQUE,
                          seal text);
    CREATE TABLE line (invoice_id int REFERENCES invoice, item text, price numeric);
    SELECT serialgrain.add_gapless('invoice', 'number', condition => 'NEW.posted',
        sealed => 'total, line(item, price)', seal_column => 'seal')"""
AUDIT = "CREATE TABLE report AS SELECT * FROM serialgrain.audit('invoice')"
POST = "UPDATE invoice SET posted = true"
IS_SOUND = "SELECT ok AND rows = {} FROM {}"
AUDITED = "serialgrain.audit('invoice')"


def documents(count: int) -> str:
    return f"""INSERT INTO invoice SELECT id, true, id / 100.0 FROM generate_series(1, {count}) id;
               INSERT INTO line SELECT id, 'bolt', total FROM invoice"""


def commit(count: int) -> Job:
    return Job(TABLES, documents(count), IS_SOUND.format(count, AUDITED))


def audit(count: int) -> Job:
    return Job(f"{TABLES}; {documents(count)}", AUDIT, IS_SOUND.format(count, "report"))


def digest(count: int) -> Job:
    return Job(
        f"{TABLES}; {documents(count)}",
        "CREATE TABLE kept AS SELECT serialgrain.digest('invoice')",
        "SELECT matches_digest FROM kept, serialgrain.audit('invoice', digest => digest)",
    )


def write_off(count: int) -> Job:
    return Job(
        f"{TABLES}; {documents(count)}",
        f"""SELECT serialgrain.write_off('invoice', name, (
                SELECT range_agg(int8range(n, n + 1)) FROM generate_series(1, {count}, 10) AS n),
                'archived')
            FROM serialgrain.gapless_status""",
        f"SELECT cardinality(seals) = ({count} + 9) / 10 FROM serialgrain.write_offs",
    )


DRAFT = f"{TABLES}; INSERT INTO invoice VALUES (1, false)"


def lines(count: int) -> str:
    return f"INSERT INTO line SELECT 1, md5(n::text), n FROM generate_series(1, {count}) AS n"


def write_lines(count: int) -> Job:
    return Job(DRAFT, lines(count), f"SELECT count(*) = {count} FROM line")


def seal_lines(count: int) -> Job:
    return Job(f"{DRAFT}; {lines(count)}", POST, IS_SOUND.format(1, AUDITED))


def audit_lines(count: int) -> Job:
    return Job(f"{DRAFT}; {lines(count)}; {POST}", AUDIT, IS_SOUND.format(1, "report"))


PROBES = {
    f"{name}-growth": at_two_sizes(title, job, 100_000, must_stay_under=100)
    for name, title, job in [
        ("sealed-commit", "Writing and sealing {} one-line documents in one transaction", commit),
        ("sealed-audit", "An audit of {} such documents", audit),
        ("digest", "`digest` of {} such documents", digest),
        ("write-off", "`write_off` of every tenth of {} such documents", write_off),
        ("write-lines", "Writing {} lines of one document", write_lines),
        ("seal-lines", "Sealing a document with {} lines", seal_lines),
        ("audit-lines", "An audit of a document with {} lines", audit_lines),
    ]
}
