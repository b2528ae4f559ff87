"""What the back office does, as the tables' owner."""

import json
from datetime import date
from typing import Any

from django.db import connection, transaction

from .models import Invoice, Tenant


def query(sql: str, *parameters: object) -> list[dict[str, Any]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        names = [column.name for column in cursor.description]
        return [dict(zip(names, row)) for row in cursor]


def document(tenant: Tenant, day: date) -> str:
    """The columns that pick the counter of that tenant's invoices."""
    return json.dumps({"tenant_id": tenant.key, "kind": Invoice.Kind.INVOICE,
                       "format": tenant.invoice_format, "issued_on": day.isoformat()})


def next_number(tenant: Tenant, day: date) -> str:
    """Raises DataError for a bad format, so call it before you save one."""
    [row] = query("SELECT serialgrain.preview('billing_invoice', %s)", document(tenant, day))
    return row["preview"]


def start_at(tenant: Tenant, day: date, number: int) -> None:
    query("SELECT serialgrain.start_at('billing_invoice', %s, %s)", document(tenant, day), number)


def digest() -> str:
    """Keep it where the database's owner cannot reach."""
    return query("SELECT serialgrain.digest('billing_invoice')::text")[0]["digest"]


def audit(digest: str | None = None) -> list[dict[str, Any]]:
    return query("SELECT * FROM serialgrain.audit('billing_invoice', digest => %s)", digest)


def write_off(tenant: Tenant, reason: str, year: int | None = None) -> None:
    # To the audit a NULL scope means every tenant, and Django sets a deleted object's key to None.
    if tenant.key is None:
        raise ValueError("the tenant has no key")
    query("""
        SELECT serialgrain.write_off('billing_invoice', counter,
            multirange(int8range(first, last + 1)) - written_off, %s)
        FROM serialgrain.audit('billing_invoice', %s)
        WHERE %s::int IS NULL OR extract(year FROM last_date) = %s""",
          reason, tenant.key, year, year)


@transaction.atomic
def archive(tenant: Tenant, year: int) -> None:
    """Audit and export that year's documents first."""
    write_off(tenant, "archived", year)
    tenant.invoices.filter(issued_on__year=year, number__isnull=False).delete()


@transaction.atomic
def erase(tenant: Tenant) -> None:
    write_off(tenant, "erased on request")
    tenant.invoices.all().delete()
    tenant.delete()
