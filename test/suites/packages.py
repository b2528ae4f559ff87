"""The Debian package, the source archive and a clone, all from the last commit."""

from . import Suite, run_pytest

SUITE = Suite(
    lambda arguments: run_pytest("packages", arguments),
    packages=["git", "cmake", "build-essential", "debhelper", "postgresql-server-dev-all"],
    when="release",
)
