"""Finds, or installs, the PostgreSQL to build against."""

import functools
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .system import Failure, conda_environment, install_packages, run
from .unreleased_server import unreleased_pg_config, unreleased_root

# The released major versions, and the one that is still to come.
MAJORS = (15, 16, 17, 18)
NEXT_MAJOR = 19
# Of each released major version, the oldest minor release that the README promises.
OLDEST_MINORS = ("15.8", "16.4", "17.0", "18.0")


@dataclass(frozen=True)
class Postgres:
    """A PostgreSQL as its pg_config describes it. The harness never writes to it."""

    pg_config: Path
    major: int
    bindir: Path
    pkglibdir: Path
    sharedir: Path

    @property
    def from_conda(self) -> bool:
        return (self.bindir.parent / "conda-meta").is_dir()

    @property
    def has_foreign_compiler(self) -> bool:
        """Whether its makefiles record a compiler and flags that only its build machine had."""
        return self.from_conda or self.bindir.is_relative_to(unreleased_root(self.major))


def find_postgres(major: int | None = None) -> Postgres:
    """That major version; by default what PG_CONFIG names, or else the system's."""
    if major is None:
        return _describe(os.environ.get("PG_CONFIG") or _system_pg_config())
    if major in _debian_majors():
        return _describe(_debian_pg_config(major))
    if major == NEXT_MAJOR:
        return _describe(unreleased_pg_config(major))
    return conda_postgres(major)


def conda_postgres(version: int | str) -> Postgres:
    """conda-forge's latest of a major version, such as 18, or exactly a minor one: "18.0"."""
    return _describe(conda_pg_config(version))


def conda_pg_config(version: int | str) -> Path:
    return conda_environment(f"postgresql={version}") / "bin/pg_config"


def _debian_majors() -> list[int]:
    return [major for major in (*MAJORS, NEXT_MAJOR)
            if Path(f"/usr/lib/postgresql/{major}/bin/postgres").exists()]


def _debian_pg_config(major: int) -> str:
    install_packages(f"postgresql-server-dev-{major}")
    return f"/usr/lib/postgresql/{major}/bin/pg_config"


def _system_pg_config() -> str:
    if not shutil.which("apt-get"):
        return "pg_config"
    if not _debian_majors():
        install_packages("postgresql")
    if not _debian_majors():
        raise Failure(f"this system offers no PostgreSQL from {MAJORS[0]} to {MAJORS[-1]}; "
                      "install one and set PG_CONFIG")
    return _debian_pg_config(_debian_majors()[-1])


@functools.cache
def _describe(name: str | Path) -> Postgres:
    pg_config = shutil.which(name)
    if not pg_config:
        raise Failure(f"{name} was not found; install PostgreSQL and set PG_CONFIG")
    answers = run(pg_config, "--version", "--bindir", "--pkglibdir", "--sharedir", "--pgxs")
    version, bindir, pkglibdir, sharedir, pgxs = answers.stdout.splitlines()
    major = int(re.findall(r"\d+", version)[0])
    if major < MAJORS[0]:
        raise Failure(f"{pg_config} is from {version}; version {MAJORS[0]} or later is needed")
    for needed in (Path(bindir, "postgres"), Path(pgxs)):
        if not needed.exists():
            raise Failure(f"{needed} is missing; install the server and its development files")
    return Postgres(
        Path(pg_config).absolute(), major, Path(bindir), Path(pkglibdir), Path(sharedir)
    )
