"""Runs the ```sql blocks of README.md and docs/*.md, each page in order in a new database,
and likewise each script of examples/sql.

A comment after a statement's semicolon is its result: columns are joined by " | " and rows by
", ". One that begins with "e.g." is not compared, which suits a result that has today's date in it.
A block in another language, such as ```text or ```pgsql, is not run. The extension is there
already, unless the page creates it, and so is the role app.
"""

import re

import pytest

from harness import CHECKOUT, code_blocks, example_text, raises_sqlstate

STATEMENT = re.compile(
    r"""((?: --[^\n]*\n | '[^']*' | (\$\w*\$).*?\2 | [^;] )*?;) [ ]* (?:--[ ]*([^\n]*))?""",
    re.VERBOSE | re.DOTALL)

# Their examples need frameworks or several servers: see the suites clients and scale.
RUN_ELSEWHERE = {"clients.md", "scaling.md"}

PAGES = [
    page for path in sorted([*CHECKOUT.glob("README.md"), *CHECKOUT.glob("docs/*.md")])
    if path.name not in RUN_ELSEWHERE and code_blocks(page := str(path.relative_to(CHECKOUT)))
]
SCRIPTS = [f"sql/{path.name}" for path in sorted(CHECKOUT.glob("examples/sql/*.sql"))]


def statements(block):
    """Each statement, with the result that is shown for it or None."""
    while re.sub(r"--.*", "", block).strip():
        match = STATEMENT.match(block)
        assert match, f"a statement lacks its semicolon: {block}"
        yield match[1], match[3]
        block = block[match.end():]


def as_shown(result):
    def cell(row, column):
        value = result.get_value(row, column)
        return "NULL" if value is None else value.decode()

    return ", ".join(" | ".join(cell(row, column) for column in range(result.nfields))
                     for row in range(result.ntuples))


@pytest.mark.parametrize("name", PAGES + SCRIPTS)
def test_the_examples_run_and_give_what_is_shown(start_server, name):
    blocks = code_blocks(name) if name in PAGES else [example_text(name)]
    script = [statement for block in blocks for statement in statements(block)]
    creates_extension = any("CREATE EXTENSION" in query for query, _ in script)
    # A server of its own, as a page may create roles.
    server = start_server()
    if not any(re.search(r"CREATE ROLE app\b", query) for query, _ in script):
        server.sql("CREATE ROLE app")
    connection = server.create_database("shop", extension=not creates_extension).connect()

    for query, shown in script:
        result = connection.execute(query).pgresult
        if shown is not None and not shown.startswith("e.g."):
            assert as_shown(result) == shown.rstrip(), query


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_a_tenant_gets_its_own_preview_and_audit_through_the_owners_functions(start_server):
    server = start_server()
    server.sql("CREATE ROLE billing LOGIN; CREATE ROLE app LOGIN")
    db = server.create_database("shop")
    db.sql("GRANT CREATE ON SCHEMA public TO billing")
    db.sql(example_text("sql/tenant_functions.sql"), user="billing")
    db.sql("SET serialgrain.protect = off; DELETE FROM invoice WHERE number = 'INV-2026-00001'"
           " AND tenant = 'acme'", user="billing")

    def as_tenant(tenant, query):
        return db.sql(f"SET app.tenant = '{tenant}'; {query}", user="app")

    own = "SELECT my_next_invoice('2026-05-01'), my_audit()"
    assert as_tenant("acme", own) == [("INV-2026-00003", False)]
    assert as_tenant("beta", own) == [("INV-2026-00002", True)]
    assert as_tenant("acme", "SELECT count(*) FROM serialgrain.series") == [(1,)]
    for direct in ["SELECT * FROM serialgrain.audit('invoice')", """SELECT serialgrain.preview(
            'invoice', '{"tenant": "beta", "issued_on": "2026-05-01"}')"""]:
        with raises_sqlstate("42501"):
            as_tenant("acme", direct)
