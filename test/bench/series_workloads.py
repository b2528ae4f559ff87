"""The workloads of add_serial, and of counters that must look at their table before they start."""

from .workload import LEVEL, NEXTVAL, OURS, Contender, Sizer, Target, Workload, streamed_rows

TRIGGER = "a PL/pgSQL trigger"
EMPTY = "serialgrain, in an empty table"

UNIQUE_INDEX = "CREATE UNIQUE INDEX ON issued (name, number)"
ADD_SERIAL = f"{UNIQUE_INDEX}; SELECT serialgrain.add_serial('issued', 'number', scope => 'name')"
DEFAULT_NEXTVAL = f"{UNIQUE_INDEX}; ALTER TABLE issued ALTER number SET DEFAULT nextval('plain')"

# The trigger is the one that the manual of 0.2.0 gave for a series for each tenant.
QUOTES = "ALTER TABLE issued ALTER number TYPE text, ADD PRIMARY KEY (name, number)"
SERIAL_QUOTES = f"""{QUOTES};
    SELECT serialgrain.add_serial('issued', 'number', 'Q-{{####}}', scope => 'name')"""
OWN_TRIGGER = f"""{QUOTES};
    CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        NEW.number := serial_next_text('Q-{{####}}', NEW.name);
        RETURN NEW;
    END $$;
    CREATE TRIGGER fill BEFORE INSERT ON issued
        FOR EACH ROW WHEN (NEW.number IS NULL) EXECUTE FUNCTION fill()"""


def bulk(count: int) -> Workload:
    step = f"INSERT INTO issued (name) SELECT 'acme' FROM {streamed_rows(count)}"
    return Workload(
        "serial-bulk", f"add_serial, {count:,} rows in one statement",
        {label: Contender([step], setup, numbers_a_pass=count)
         for label, setup in ((OURS, SERIAL_QUOTES), (TRIGGER, OWN_TRIGGER))},
        [Target(TRIGGER, 1.3, 2)],
        clients=1, single_pass=True, slices=10,
    )


def new_tenants(tenants: int, rows: int) -> Workload:
    def contender(old_rows: int) -> Contender:
        return Contender(
            [f"INSERT INTO invoice SELECT $1 || ' ' || i FROM generate_series(1, {tenants}) AS i"],
            setup=f"""
                CREATE TABLE invoice AS SELECT 'old ' || i / 100 AS tenant, i % 100 + 1 AS number
                    FROM generate_series(0, {old_rows} - 1) AS i;
                CREATE UNIQUE INDEX ON invoice (tenant, number);
                SELECT serialgrain.add_gapless('invoice', 'number', scope => 'tenant')""",
            numbers_a_pass=tenants,
            check="SELECT bool_and(number = 1) FROM invoice WHERE tenant NOT LIKE 'old %'",
        )

    return Workload(
        "gapless-new-tenants",
        f"The first numbers of {tenants:,} new tenants, in a table of {rows:,} rows",
        {OURS: contender(rows), EMPTY: contender(0)}, [Target(EMPTY, 0.7, LEVEL)],
        clients=1, names=10**12, single_pass=True,
    )


def ordinary(size: Sizer) -> list[Workload]:
    step = "INSERT INTO issued (name) VALUES ('acme')"
    return [
        Workload(
            "serial", "add_serial, one-row INSERTs, 32 clients",
            {OURS: Contender([step], ADD_SERIAL), NEXTVAL: Contender([step], DEFAULT_NEXTVAL)},
            [Target(NEXTVAL, 0.9, LEVEL)],
        ),
        bulk(size(100_000)),
    ]
