"""What a request does, as a role that does not own the tables and so is under their policies:

    CREATE ROLE web LOGIN;
    GRANT SELECT, INSERT, UPDATE, DELETE ON billing_tenant, billing_invoice, billing_line TO web;
    GRANT EXECUTE ON FUNCTION billing_my_audit TO web;
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def as_tenant(key: str) -> Iterator[None]:
    """The setting ends with the transaction, so a pooled connection does not pass it on."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT set_config('app.tenant', %s, true)", [key])
        yield


def my_audit() -> list[tuple[str, str, bool]]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM billing_my_audit()")
        return cursor.fetchall()
