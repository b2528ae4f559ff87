"""Sealed documents, whose lines other clients write while they are being posted.

No two clients write one row, and none takes locks in an order that could deadlock without sealing.
So any deadlock fails the soak, and so does any 40001 that an unsealed table would not give.
"""

import json
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.types.json import Jsonb

from harness import LEVELS, Connection, Failure

from .ledger import TENANTS, Account
from .prepared import end_in_two_phases
from .register import Document, Register, tenant_of

SCHEMA = """
    CREATE TABLE document (
        id text PRIMARY KEY, tenant text NOT NULL, is_posted boolean NOT NULL, total int,
        number bigint, seal text, UNIQUE (tenant, number));
    CREATE TABLE document_line (document text REFERENCES document, id text PRIMARY KEY, price int);
    SELECT serialgrain.add_gapless('document', 'number', scope => 'tenant', seal_column => 'seal',
        condition => 'NEW.is_posted', sealed => 'total, document_line(id, price)');
    CREATE TABLE archive (LIKE document, PRIMARY KEY (id));
    CREATE TABLE archive_line (LIKE document_line);
    CREATE VIEW every_document AS
        SELECT id, tenant, number, seal, total, false AS is_archived FROM document UNION ALL
        SELECT id, tenant, number, seal, total, true FROM archive;
"""
ARCHIVE = """
    WITH gone AS (DELETE FROM document WHERE tenant = %s AND number BETWEEN %s AND %s RETURNING *),
        lines AS (DELETE FROM document_line WHERE document IN (SELECT id FROM gone) RETURNING *),
        kept AS (INSERT INTO archive_line TABLE lines)
    INSERT INTO archive TABLE gone
"""
SEALS = "SELECT id, number, seal FROM every_document WHERE id = ANY (%s)"
WRITE_OFFS = "SELECT counter, numbers FROM serialgrain.write_offs"
COUNTERS = "SELECT name, last, last_seal FROM serialgrain.list_counters('public.document.number')"


class Work:
    """The writes of one transaction."""

    def __init__(self, session: Connection) -> None:
        self.session = session
        self.level = random.choice(LEVELS)
        self.states: dict[str, int | None] = {}
        self.posted: list[str] = []
        self.has_read = False  # as an update does, or the check of a foreign key
        self.is_committed = False

    def add_document(self, is_posted: bool) -> str:
        document = f"document {uuid.uuid4().hex}"
        self.session.execute("INSERT INTO document VALUES (%s, %s, %s, %s)",
                             [document, random.choice(TENANTS), is_posted, random.randrange(100)])
        self.states[document] = is_posted
        self.posted += [document] * is_posted
        return document

    def post(self, draft: str) -> None:
        self.write(draft, True, "UPDATE document SET is_posted = %s, total = 0 WHERE id = %s")
        self.posted.append(draft)

    def add_line(self, document: str) -> str:
        line = f"line {uuid.uuid4().hex}"
        self.write(line, random.randrange(100),
                   "INSERT INTO document_line (price, id, document) VALUES (%s, %s, %s)", document)
        return line

    def write(self, row: str, state: int | None, statement: str, *more: str) -> None:
        self.has_read = True
        values: list[object] = [row] if state is None else [state, row, *more]
        if self.session.execute(statement, values).rowcount:
            self.states[row] = state

    def change_mind(self) -> None:
        """Seals what is pending and one document more, and then takes that back."""
        self.session.execute("SAVEPOINT s")
        Work(self.session).add_document(is_posted=True)
        self.session.execute("SELECT serial_gapless_now(); ROLLBACK TO s")

    def is_excused(self, error: psycopg.Error) -> bool:
        """Whether the transaction's own reads, or another's, explain this 40001."""
        return "read/write dependencies" in str(error) and (
            self.has_read or "prepared pivot" in str(error))


@contextmanager
def transaction(session: Connection, register: Register) -> Iterator[Work]:
    work = Work(session)
    ending = "ROLLBACK" if random.random() < 0.1 else "COMMIT"
    session.execute(f"BEGIN ISOLATION LEVEL {work.level}")
    try:
        yield work
        if random.random() < 0.2:
            work.change_mind()
        if random.random() < 0.2:
            session.execute("SAVEPOINT s; SELECT serial_gapless_now(); RELEASE s")
        register.attempt(work.states)
        if random.random() < 0.2:
            end_in_two_phases(session, ending)
        else:
            session.execute(ending)
    except psycopg.errors.SerializationFailure as error:
        if not work.is_excused(error):
            raise
        session.rollback()
        return
    if ending == "COMMIT":
        work.is_committed = True
        register.acknowledge(work.states)
        for row in session.execute(SEALS, [work.posted]):
            register.note_seal(*row)


def issue_documents(session: Connection, account: Account, count: int) -> list[int]:
    with transaction(session, account.register) as work:
        lines = random.choice([0, 2])
        for _ in range(min(count, 4)):
            document = work.add_document(is_posted=True)
            if random.random() < 0.2:
                work.change_mind()
            for _ in range(lines):
                work.add_line(document)
    return []


def write_drafts(session: Connection, register: Register, count: int) -> list[str]:
    drafts = {}
    with transaction(session, register) as work:
        for _ in range(count):
            draft = work.add_document(is_posted=False)
            drafts[draft] = [work.add_line(draft) for _ in range(2)]
    if not work.is_committed:
        return []
    for draft, lines in drafts.items():
        register.offer(draft, lines)
    return list(drafts)


def post_drafts(session: Connection, account: Account, count: int) -> list[int]:
    drafts = write_drafts(session, account.register, min(count, 2))
    with transaction(session, account.register) as work:
        for draft in drafts:
            work.post(draft)
        time.sleep(random.uniform(0, 0.02))
    return []


def write_line(session: Connection, account: Account, count: int) -> list[int]:
    """It may also need a counter, which the document's poster must not hold while it waits."""
    register = account.register
    if not (claim := register.claim_line()):
        write_drafts(session, register, 1)
        return []
    draft, line, free_lines = claim
    try:
        with transaction(session, register) as work:
            if line is None:
                line = work.add_line(draft)
            elif random.random() < 0.6:
                work.write(line, random.randrange(100),
                           "UPDATE document_line SET price = %s WHERE id = %s")
            else:
                work.write(line, None, "DELETE FROM document_line WHERE id = %s")
            if random.random() < 0.3:
                work.add_document(is_posted=True)
            time.sleep(random.uniform(0, 0.005))
    except (psycopg.errors.RestrictViolation, psycopg.errors.ForeignKeyViolation,
            psycopg.errors.SerializationFailure) as error:
        # A foreign key gives 40001 for a document that got its number after the snapshot.
        session.rollback()
        [(number, is_archived)] = session.execute(
            "SELECT number, is_archived FROM every_document WHERE id = %s", [draft])
        is_explained = {"23001": True, "23503": is_archived, "40001": is_archived or (
            work.level != LEVELS[0] and "FOR KEY SHARE" in (error.diag.context or ""))}
        if number is None or not is_explained[error.sqlstate or ""]:
            raise
        register.count("lines refused")
        return []
    if work.is_committed and line in work.states:
        register.count("lines written beside a posting")
        if work.states[line] is not None:
            free_lines.append(line)
    return []


def write_off(session: Connection, account: Account, count: int) -> list[int]:
    """Voids the next numbers, or archives earlier ones. A row that has just got one goes too."""
    tenant = random.choice(TENANTS)
    [(counter, last)] = session.execute(
        "SELECT name, coalesce(last, 0) FROM serialgrain.counter_of('document', %s) AS own (name)"
        " LEFT JOIN serialgrain.gapless_counters USING (name)", [json.dumps({"tenant": tenant})])
    first = random.choice([last + 1, max(last, 1), random.randint(1, last + 1)])
    through = first + random.randrange(3)
    session.execute("BEGIN")
    try:
        session.execute(
            "SELECT serialgrain.write_off('document', %s, %s::int8multirange, 'archived or void')",
            [counter, f"{{[{first},{through}]}}"])
    except psycopg.errors.InvalidParameterValue as error:
        if "written off already" not in str(error):
            raise
        session.execute("ROLLBACK")
        return []
    session.execute(ARCHIVE, [tenant, first, through])
    session.execute("COMMIT")
    return []


def audit_documents(session: Connection, account: Account, count: int) -> list[int]:
    """Compares with an earlier digest, and takes a new one."""
    digests = account.register.digests
    earlier = random.choice(digests) if digests else None
    level = random.choice(LEVELS)
    session.execute(f"BEGIN ISOLATION LEVEL {level} READ ONLY")
    try:
        require_sound(session, earlier)
        [(digest,)] = session.execute("SELECT serialgrain.digest('document')")
        session.execute("COMMIT")
        digests.append(digest)
    except psycopg.errors.SerializationFailure as error:
        if "read/write dependencies" not in str(error):
            raise
        session.rollback()
    return []


def require_sound(session: Connection, digest: object) -> None:
    if faulty := session.execute(
        "SELECT * FROM serialgrain.audit('document', digest => %s) WHERE NOT ok",
        [digest and Jsonb(digest)]
    ).fetchall():
        raise Failure(f"the audit of the documents in {session.info.dbname} finds {faulty}")


def check_and_clear(session: Connection, register: Register) -> None:
    """Call it while no client runs. Every audit reads the whole table, so that starts again."""
    require_sound(session, register.digests[-1] if register.digests else None)
    register.audit(
        [Document(*row) for row in session.execute("TABLE every_document")],
        session.execute("TABLE document_line UNION ALL TABLE archive_line").fetchall(),
        {(tenant_of(counter), number) for counter, numbers in session.execute(WRITE_OFFS)
         for part in numbers for number in range(part.lower, part.upper)},
        {tenant_of(name): (last, seal) for name, last, seal in session.execute(COUNTERS)})
    session.execute("SET LOCAL serialgrain.protect = off;"
                    " TRUNCATE document_line, document, archive_line, archive;"
                    " SELECT serialgrain.restart('document')")
