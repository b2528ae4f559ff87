"""How the shop describes its ways to get a number."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Use:
    """A way to get a number. `printed` has the number in braces, as for str.format."""

    statements: tuple[str, ...]  # each is a transaction, and the last one returns the number
    printed: str = "{}"
    takes: int = 1
    after: int = 0  # where the counter stands before its first use
    gapless: bool = False
    shares: str | None = None  # uses with the same text here draw from one counter


def drawn(expression, printed="{}", **options):
    return Use((f"SELECT {expression}",), printed, **options)


def stamped(table, values, printed="{}", column="number", then="", **options):
    row = "current_setting('shop.row')::uuid"
    columns = ", ".join(["id", *values])
    insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join([row, *values.values()])})"
    return Use(("SELECT set_config('shop.row', gen_random_uuid()::text, false)",
                f"{insert}; {then}", f"SELECT {column} FROM {table} WHERE id = {row}"),
               printed, gapless=True, **options)
