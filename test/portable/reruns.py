"""Running the extension's own tests on the portable edition."""

import importlib
import sys

import pytest

from harness import CHECKOUT

sys.path.append(str(CHECKOUT / "test/cluster"))


def tests_of(modules: list[str], different: set[str]) -> dict[str, object]:
    """For a test module's globals: their tests less the `different` ones, and the fixture db."""
    mishaps = importlib.import_module("mishaps")
    tests = {}
    for module in map(importlib.import_module, modules):
        for name, test in vars(module).items():
            if name.startswith("Test"):
                test = type(name, (test,), dict.fromkeys(different))
            if name.lower().startswith("test") and name not in different:
                assert tests.setdefault(name, test) is test, name

    @pytest.fixture
    def db(stock_server, template, new_database, monkeypatch):
        def installed():
            return new_database(stock_server, f"TEMPLATE {template}")

        def copy_of(db, *options):
            copy = installed() if options[:1] in (("-n",), ("-t",)) else new_database(stock_server)
            # A dump of the schema that the edition is in has its functions, which exist already.
            errors = db.server.run("psql", "-X", copy.name, input=mishaps.dump(db, *options)).stderr
            assert all("already exists" in line for line in errors.splitlines())
            return copy

        for module in modules:
            monkeypatch.setattr(f"{module}.copy_of", copy_of, raising=False)
        return installed()

    return {**tests, "db": db}


def members_of(module: str, *names: str) -> dict[str, object]:
    return {name: getattr(importlib.import_module(module), name) for name in names}
