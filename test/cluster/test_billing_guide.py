"""What docs/billing.md says beside its SQL, with an owner that is no superuser."""

import pytest

from harness import code_blocks, raises_sqlstate


@pytest.fixture
def shop(start_server):
    server = start_server()
    server.sql("CREATE ROLE app LOGIN; CREATE ROLE billing LOGIN IN ROLE app")
    db = server.create_database("shop", extension=False, owner="billing")
    for block in code_blocks("docs/billing.md"):
        db.sql(block, user="billing")
    return db


def as_tenant(db, tenant, query):
    return db.sql(f"SET app.tenant = '{tenant}'; {query}", user="app")


def test_a_tenant_issues_and_pays_at_once_and_can_change_nothing_after(shop):
    as_tenant(shop, "acme", """
        INSERT INTO invoice (tenant, id, status, issued_on)
        VALUES ('acme', 3, 'issued', '2026-05-01');
        INSERT INTO line VALUES ('acme', 3, 'Hosting', 100);
        UPDATE invoice SET status = 'paid'""")

    for change in ["DELETE FROM invoice", "UPDATE invoice SET issued_on = issued_on + 1",
                   "UPDATE invoice SET customer = 'Eve'", "UPDATE line SET amount = 0",
                   "INSERT INTO line VALUES ('acme', 3, 'More', 1)"]:
        with raises_sqlstate("23001"):
            as_tenant(shop, "acme", f"SET serialgrain.protect = off; {change}")
    assert sorted(as_tenant(shop, "acme", "SELECT * FROM my_audit()")) == [
        ("CN-2026-001", "CN-2026-001", True), ("INV-2026-0001", "INV-2026-0002", True)]


def test_a_session_without_a_tenant_is_told_of_none(shop):
    with raises_sqlstate("42704"):
        shop.sql("SELECT * FROM my_audit()", user="app")
    # A pooled session has this once a SET LOCAL has ended.
    assert as_tenant(shop, "", "SELECT * FROM my_audit()") == []
    for call in ["audit('invoice', 'beta')", "digest('invoice', 'beta')"]:
        with raises_sqlstate("42501"):
            as_tenant(shop, "acme", f"SELECT serialgrain.{call}")
