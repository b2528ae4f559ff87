"""The errors that a fault explains. Any other fails the soak."""

import psycopg


def caused_by_a_fault(error: psycopg.Error) -> bool:
    """A lost connection, a full disk, or "operator intervention". Notably not a timeout's 55P03."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith("57") or error.sqlstate == "53100"
