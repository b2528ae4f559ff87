"""One small table, numbered in each of the ways whose counters can be rebuilt from its rows."""

TABLE = """
    CREATE TABLE doc (tenant text DEFAULT 'a', writer text DEFAULT current_user, no {},
                      UNIQUE (tenant, no));
"""
DEFINITIONS = {
    "gapless": TABLE.format("int")
    + "SELECT serialgrain.add_gapless('doc', 'no', scope => 'tenant')",
    "serial": TABLE.format("int NOT NULL")
    + "SELECT serialgrain.add_serial('doc', 'no', scope => 'tenant')",
    "default": TABLE.format("int NOT NULL DEFAULT serial_next('doc')"),
}
INSERT = "INSERT INTO doc DEFAULT VALUES"


def insert_rows(db, count):
    db.sql("INSERT INTO doc SELECT FROM generate_series(1, %s)", [count])


def numbers(db):
    return [number for number, in db.sql("SELECT no FROM doc ORDER BY no")]


def counters_table(kind):
    return "serialgrain.gapless_counters" if kind == "gapless" else "serialgrain.counters"


def lose_counters(db, kind):
    db.sql(f"DELETE FROM {counters_table(kind)}")
