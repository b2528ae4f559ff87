"""As a managed host runs it. The owner is no superuser, a policy keeps the tenants apart, and
default privileges give every new object to the role of anonymous visitors."""

import pytest

from editions import OWNER, STAMP_OWN_ENTRIES, install_portable, outcome

DEFAULTS = "".join(f"ALTER DEFAULT PRIVILEGES {where} GRANT ALL ON {kind} TO anon, app;"
                   for where in ("", "IN SCHEMA public")
                   for kind in ("TABLES", "SEQUENCES", "FUNCTIONS", "TYPES"))

TENANTS = """
    CREATE TABLE invoice (tenant text DEFAULT current_setting('app.tenant'), posted boolean,
                          number text, seal text, UNIQUE (tenant, number));
    SELECT serialgrain.add_gapless('invoice', 'number', 'INV-{###}', scope => 'tenant',
                                   condition => 'NEW.posted', seal_column => 'seal');
    ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON invoice TO app USING (tenant = current_setting('app.tenant'))"""

GRANTED_TO_ANON = r"""
    SELECT pg_describe_object(classid, objid, objsubid) FROM pg_shdepend
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND refobjid = 'anon'::regrole AND classid <> 'pg_default_acl'::regclass"""


@pytest.fixture(params=["installed", "updated"])
def host(request, new_database, stock_server, script, old_script):
    db = new_database(stock_server)
    if request.param == "updated":
        install_portable(db, old_script)
    db.sql(DEFAULTS + "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO anon", user=OWNER)
    install_portable(db, script)
    db.sql(TENANTS, user=OWNER)
    return db


def as_tenant(db, tenant, statement):
    return outcome(db.connect("app"), f"SET app.tenant = {tenant}; {statement}")


def test_each_tenant_has_its_own_numbers_under_a_policy(host):
    for tenant in ("a", "b", "a"):
        assert as_tenant(host, tenant, "INSERT INTO invoice (posted) VALUES (true), (false)") == []
    assert as_tenant(host, "b", "UPDATE invoice SET posted = true") == []

    assert as_tenant(host, "a", "SELECT number FROM invoice WHERE posted ORDER BY 1") == [
        "INV-001", "INV-002"]
    assert as_tenant(host, "a", "DELETE FROM invoice") == "23001"
    assert as_tenant(host, "a", "SELECT serialgrain.audit('invoice')") == "42501"
    assert host.sql("SELECT scope, last, ok FROM serialgrain.audit('invoice')", user=OWNER) == [
        ("a", 2, True), ("b", 2, True)]


def test_the_anonymous_role_gains_nothing(host):
    as_tenant(host, "a", "INSERT INTO invoice (posted) VALUES (true)")
    anon = host.connect("anon")

    assert host.sql(GRANTED_TO_ANON) == [("table invoice",)]
    for statement in (
        "SELECT serial_next('a')",
        "SELECT serial_gapless_next('a')",
        "TABLE serialgrain.gapless_counters",
        "TABLE serialgrain.gapless_status",
        "TRUNCATE serialgrain.counters",
        "TABLE serialgrain.write_offs",
        "TRUNCATE serialgrain.write_offs",
        "DELETE FROM serialgrain_internal.own_write_offs",
        "DELETE FROM serialgrain_internal.readable_write_offs",
        "SELECT serialgrain.write_off('invoice', 'a', '{[1,1]}', 'mine')",
        "SELECT serialgrain.digest('invoice')",
        "SELECT serialgrain.audit('invoice')",
        "SELECT serialgrain.delete_scope('a')",
        "SELECT serialgrain.drop_gapless('invoice', 'number')",
        "SELECT serialgrain_portable.set_time_zone('UTC')",
        "INSERT INTO invoice VALUES ('a', true)",
    ):
        assert outcome(anon, statement) == "42501", statement
    assert outcome(anon, "TRUNCATE invoice") == "23001"


def test_a_made_up_pending_row_takes_no_number_for_a_role_that_policies_keep_out(host):
    as_tenant(host, "a", "INSERT INTO invoice (posted) VALUES (true)")

    assert outcome(host.connect("anon"), f"""
        INSERT INTO serialgrain_portable.pending (trigger_id, relation, file, version)
        SELECT oid, tgrelid, pg_relation_filenode(tgrelid), '(0,1)'
        FROM pg_trigger WHERE tgname = 'gapless_stamp_number';
        {STAMP_OWN_ENTRIES}""") == "42501"

    assert host.sql("SELECT last, ok FROM serialgrain.audit('invoice')", user=OWNER) == [(1, True)]
