"""The workloads of gapless numbers. Every table, a peer's too, has a unique index on the number."""

from dataclasses import replace

from . import seal_workloads, series_workloads
from .workload import (
    LEVEL, NEXTVAL, ONE_NAME, OURS, UPSERT, Contender, Sizer, Target, Workload, in_one_statement,
    insert, with_work,
)

DEFAULT_SETTINGS = "serialgrain, group_commit off"
NO_SNAPSHOT = "serialgrain, no old snapshot"
GROUP_BY = "one serial GROUP BY"
A_TENTH = "serialgrain, a tenth of the rows"
ALL_TENANTS = "serialgrain, all tenants"

UNIQUE_INDEX = "CREATE UNIQUE INDEX ON issued (number)"

ONE_ROW = Contender(
    ["INSERT INTO issued (number) VALUES (NULL)"],
    setup=f"{UNIQUE_INDEX}; SELECT serialgrain.add_gapless('issued', 'number')",
    check="SELECT max(number) - min(number) + 1 = count(*) FROM issued",
)
GROUP_COMMIT = replace(ONE_ROW, settings={"serialgrain.group_commit": "on"})
PEERS = insert(UPSERT, NEXTVAL, setup=UNIQUE_INDEX)


def many_rows(contender: Contender, number: str, count: int) -> Contender:
    step = f"INSERT INTO issued (number) SELECT {number} FROM generate_series(1, {count})"
    return replace(contender, steps=[step], numbers_a_pass=count)


def bulk(count: int) -> Workload:
    return Workload(
        "gapless-bulk", f"{count:,} gapless rows in one statement",
        {OURS: many_rows(ONE_ROW, "NULL", count),
         NEXTVAL: many_rows(PEERS[NEXTVAL], ONE_NAME[NEXTVAL], count)},
        [Target(NEXTVAL, 0.33, 0.5)],
        clients=1, single_pass=True,
    )


def old_snapshot(commits: int) -> Workload:
    history = f"""
        DO $$ BEGIN
            SET synchronous_commit = off;
            FOR i IN 1..{commits} LOOP {ONE_ROW.steps[0]}; COMMIT; END LOOP;
        END $$"""
    return Workload(
        "gapless-old-snapshot", f"Gapless INSERTs after {commits:,} under an old snapshot",
        {OURS: replace(ONE_ROW, under_old_snapshot=history), NO_SNAPSHOT: ONE_ROW},
        [Target(NO_SNAPSHOT, 0.7, LEVEL)],
    )


def at_once(count: int) -> Workload:
    return Workload(
        "gapless-next", f"{count:,} calls of serial_gapless_next in one statement",
        {OURS: in_one_statement("serial_gapless_next('orders')", count),
         NEXTVAL: in_one_statement(ONE_NAME[NEXTVAL], count)},
        [Target(NEXTVAL, 1, 3)],
        clients=1,
    )


def invoices(tenants: int, rows_a_tenant: int) -> str:
    return f"""
        CREATE TABLE invoice AS
            SELECT tenant, date '2026-01-01' + n * 100 / {rows_a_tenant} AS issued_on,
                   'INV-2026-' || lpad(n::text, 5, '0') AS number
            FROM generate_series(1, {rows_a_tenant}) n, generate_series(1, {tenants}) tenant
            ORDER BY n, tenant;
        CREATE UNIQUE INDEX ON invoice (tenant, number)"""


def audited(tenants: int, rows_a_tenant: int) -> Contender:
    return Contender(
        ["SELECT FROM serialgrain.audit('invoice')"],
        setup=f"""{invoices(tenants, rows_a_tenant)};
            SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{{YYYY}}-{{#####}}',
                                           scope => 'tenant', date_column => 'issued_on')""",
        numbers_a_pass=tenants * rows_a_tenant,
        check=f"SELECT count(*) = {tenants} FROM serialgrain.audit('invoice') WHERE ok",
    )


def audit(series: int) -> Workload:
    rows_a_series = 100
    grouped = Contender(
        ["SELECT count(*) FROM (SELECT FROM invoice GROUP BY tenant"
         " HAVING count(*) > 0 AND min(number) <= max(number)) AS series"],
        setup=invoices(series, rows_a_series), numbers_a_pass=series * rows_a_series,
        settings={"max_parallel_workers_per_gather": "0"},
    )
    return Workload(
        "audit", f"An audit of {series * rows_a_series:,} rows in {series:,} series",
        {OURS: audited(series, rows_a_series), GROUP_BY: grouped,
         A_TENTH: audited(max(series // 10, 1), rows_a_series)},
        # The rates count rows, so 1 against the tenth means that the time is linear.
        [Target(GROUP_BY, 0.25, 0.5), Target(A_TENTH, 0.7, LEVEL)],
        clients=1, single_pass=True, max_rounds=3,
    )


def audit_of_a_tenant(tenants: int) -> Workload:
    rows_a_tenant = 1000
    # These rates count audits, and not rows.
    of_all = replace(audited(tenants, rows_a_tenant), numbers_a_pass=1)
    step = f"SELECT FROM serialgrain.audit('invoice', (1 + floor(random() * {tenants}))::text)"
    return Workload(
        "audit-tenant", f"Audits of one tenant among {tenants:,}, each with {rows_a_tenant:,} rows",
        {OURS: replace(of_all, steps=[step]), ALL_TENANTS: of_all}, [Target(ALL_TENANTS, 20, 200)],
        clients=1, max_rounds=3,
    )


def headlines(size: Sizer) -> list[Workload]:
    return [
        Workload(
            "gapless", "Gapless INSERTs on one series, 32 clients",
            {OURS: ONE_ROW, **PEERS}, [Target(UPSERT, 1.5, 2.5)],
        ),
        Workload(
            "gapless-work", "Gapless INSERTs with 2 ms of other work, 32 clients",
            with_work({OURS: ONE_ROW, UPSERT: PEERS[UPSERT]}), [Target(UPSERT, 4)],
        ),
        Workload(
            "gapless-group", "Gapless INSERTs with group_commit, 32 clients",
            {OURS: GROUP_COMMIT, **PEERS}, [Target(UPSERT, 2.5), Target(NEXTVAL, aim=0.5)],
        ),
        Workload(
            "gapless-slow-disk", "Gapless INSERTs with group_commit on a slow disk, 32 clients",
            {OURS: GROUP_COMMIT, DEFAULT_SETTINGS: ONE_ROW, **PEERS},
            [Target(UPSERT, 7), Target(NEXTVAL, aim=0.75)],
            slow_disk=True,
        ),
        *seal_workloads.INSERTS,
        bulk(size(50_000)),
        series_workloads.new_tenants(size(2_000), size(1_000_000)),
        old_snapshot(size(40_000)),
        at_once(size(1_000_000)),
        audit(size(10_000)),
        audit_of_a_tenant(size(1_000)),
    ]
