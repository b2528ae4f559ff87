"""What the built module, the packaging and the regression tests say of themselves."""

import json
import re

from harness import CHECKOUT, raises_sqlstate, run

# pg_upgrade looks these up for a database that has not been updated yet.
RETIRED = {"serialgrain_gapless_declaration", "serialgrain_read_number", "serialgrain_series_name",
           "serialgrain_template_facts"}


def test_every_copy_of_the_version_agrees(db):
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'serialgrain'")
    meta = json.loads((CHECKOUT / "META.json").read_text())
    debian = re.match(r"serialgrain \((.*)-\d+\)", (CHECKOUT / "debian/changelog").read_text())

    assert db.value("SHOW serialgrain.library_version") == version
    assert meta["version"] == version
    assert meta["provides"]["serialgrain"]["version"] == version
    assert debian[1] == version
    assert re.search(r"^## (.*)", (CHECKOUT / "CHANGELOG.md").read_text(), re.M)[1] == version


def test_module_exports_only_what_the_server_looks_up(db, installation):
    rows = db.sql("SELECT prosrc FROM pg_proc WHERE probin ~ 'serialgrain'")
    functions = {name for name, in rows} | RETIRED
    listing = run("nm", "--dynamic", "--defined-only", installation.module).stdout

    assert {line.split()[-1] for line in listing.splitlines()} == {
        "Pg_magic_func",
        "_PG_init",
        "serialgrain_worker_main",
        *functions,
        *(f"pg_finfo_{name}" for name in functions),
    }


def test_pg_regress_uses_every_public_function_and_view(db):
    """It is all that a packager's `make installcheck` runs."""
    script = "".join(path.read_text() for path in CHECKOUT.glob("sql/*.sql")
                     if "--" not in path.name)
    public = {name for name, in db.sql("""
        SELECT oid::regproc::text || '(' FROM pg_proc
        WHERE pronamespace IN ('public'::regnamespace, 'serialgrain'::regnamespace)
            AND prorettype <> 'trigger'::regtype
            AND obj_description(oid, 'pg_proc') !~ '^(internal:|the function behind the view)'
        UNION ALL
        SELECT 'FROM serialgrain.' || viewname FROM pg_views WHERE schemaname = 'serialgrain'""")}
    assert {"serial_next(", "serialgrain.add_gapless(", "FROM serialgrain.status"} <= public
    assert {use for use in public if use not in script} == set()


def test_the_sql_of_a_later_version_refuses_this_library(db):
    """The upgrade suite does the same with the libraries of earlier releases."""
    script = run(CHECKOUT / "scripts/join-sql").stdout
    # What CREATE EXTENSION would do to it. The tables exist, so it can get no further than them.
    script = re.sub(r"^\\echo.*", "", script, flags=re.M).replace("MODULE_PATHNAME", "serialgrain")
    script = script.replace("@extschema@", "public")
    with raises_sqlstate("42P06"):
        db.sql(script)

    version = db.value("SHOW serialgrain.library_version")
    with raises_sqlstate("55000") as error:
        db.sql(script.replace(f"'{version}'", "'99.0.0'"))
    assert "Restart the server" in error.diag.message_hint
