"""Two-phase commits, and the transaction manager that ends those whose client has gone."""

import random
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from harness import Connection, Server, wait_until

from .errors import caused_by_a_fault

ENDINGS = ("COMMIT", "ROLLBACK")

attended: set[str] = set()


def end_in_two_phases(session: Connection, ending: str) -> None:
    name = uuid.uuid4().hex
    attended.add(name)
    try:
        session.execute(f"PREPARE TRANSACTION '{name}'")
        session.execute(f"{ending} PREPARED '{name}'")
    finally:
        attended.remove(name)


def resolve_orphans(server: Server) -> bool:
    """Returns whether there were none."""
    try:
        prepared = server.sql("SELECT gid, database FROM pg_prepared_xacts")
        for name, database in prepared:
            if name not in attended:
                with server.connect(database, application_name="resolver") as session:
                    session.execute(f"{random.choice(ENDINGS)} PREPARED '{name}'")
        return not prepared
    except (psycopg.errors.UndefinedObject, psycopg.errors.ObjectNotInPrerequisiteState):
        return False  # its client ended it after all, or its session is just doing so
    except psycopg.Error as error:
        if not caused_by_a_fault(error):
            raise
        return False


@contextmanager
def resolving_orphans(primary: Callable[[], Server]) -> Iterator[None]:
    """An orphan holds its counters, so the other clients cannot even stop without this."""
    stop = threading.Event()

    def resolve() -> None:
        while not stop.wait(0.2):
            resolve_orphans(primary())

    with ThreadPoolExecutor(1) as pool:
        resolver = pool.submit(resolve)
        try:
            yield
        finally:
            stop.set()
        resolver.result()
    wait_until(lambda: resolve_orphans(primary()))
