"""Runs the ```sql blocks of README.md and docs/*.md, each page in order in a new database.

A comment after a statement's semicolon is its result: columns are joined by " | " and rows by
", ". One that begins with "e.g." is not compared, which suits a result that has today's date in it.
A block in another language, such as ```text or ```pgsql, is not run. The extension is there
already, unless the page creates it.
"""

import re

import pytest

from harness import CHECKOUT, code_blocks

STATEMENT = re.compile(
    r"""((?: --[^\n]*\n | '[^']*' | (\$\w*\$).*?\2 | [^;] )*?;) [ ]* (?:--[ ]*([^\n]*))?""",
    re.VERBOSE | re.DOTALL)

# Their examples need frameworks or several servers: see the suites clients and scale.
RUN_ELSEWHERE = {"clients.md", "scaling.md"}

PAGES = [
    page for path in sorted([*CHECKOUT.glob("README.md"), *CHECKOUT.glob("docs/*.md")])
    if path.name not in RUN_ELSEWHERE and code_blocks(page := str(path.relative_to(CHECKOUT)))
]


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


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_give_what_is_shown(start_server, page):
    script = [statement for block in code_blocks(page) for statement in statements(block)]
    creates_extension = any("CREATE EXTENSION" in query for query, _ in script)
    # A server of its own, as a page may create roles.
    connection = start_server().create_database("shop", extension=not creates_extension).connect()

    for query, shown in script:
        result = connection.execute(query).pgresult
        if shown is not None and not shown.startswith("e.g."):
            assert as_shown(result) == shown.rstrip(), query
