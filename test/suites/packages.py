"""The Debian package, the source archive and a clone, all from the last commit."""

from . import Suite, run_pytest

SUITE = Suite(
    # One by one. Each is a whole build, and side by side they can outlast the limit for a hang.
    lambda arguments: run_pytest("packages", arguments or ["test/packages"]),
    packages=["git", "cmake", "build-essential", "debhelper", "postgresql-server-dev-all"],
    when="release",
)
