"""What the built module, the packaging and the regression tests say of themselves."""

import json
import re

from harness import CHECKOUT, page_text, run


def test_every_copy_of_the_version_agrees(db):
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'serialgrain'")
    meta = json.loads((CHECKOUT / "META.json").read_text())
    debian = re.match(r"serialgrain \((.*)-\d+\)", (CHECKOUT / "debian/changelog").read_text())

    assert meta["version"] == version
    assert meta["provides"]["serialgrain"]["version"] == version
    assert debian[1] == version
    assert re.search(r"^## (.*)", (CHECKOUT / "CHANGELOG.md").read_text(), re.M)[1] == version


def test_module_exports_only_what_the_server_looks_up(db, installation):
    rows = db.sql("SELECT prosrc FROM pg_proc WHERE probin ~ 'serialgrain'")
    functions = {name for name, in rows}
    listing = run("nm", "--dynamic", "--defined-only", installation.module).stdout

    assert {line.split()[-1] for line in listing.splitlines()} == {
        "Pg_magic_func",
        "_PG_init",
        "serialgrain_worker_main",
        *functions,
        *(f"pg_finfo_{name}" for name in functions),
    }


def test_pg_regress_calls_every_function_of_the_reference():
    """It is all that a packager's `make installcheck` runs."""
    script = "".join(path.read_text() for path in CHECKOUT.glob("sql/*.sql")
                     if "--" not in path.name)
    documented = re.findall(r"`(serial_\w+|serialgrain\.\w+)\(", page_text("docs/reference.md"))
    assert documented
    assert {name for name in documented if f"{name}(" not in script} == set()
