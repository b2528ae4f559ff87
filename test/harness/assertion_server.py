"""Builds a PostgreSQL with assertions from Debian's source package, once for each machine."""

import sys
from pathlib import Path

from .debian import PrivateApt
from .system import JOBS, cache_directory, create_once, digest, install_packages, run

# The build takes minutes, so it leaves out all that the tests can do without.
OPTIONS = ("--enable-cassert", "--without-readline", "--without-zlib", "--without-icu",
           "CFLAGS=-Og", "CXXFLAGS=-Og")
CONTRIB = ("btree_gist", "citext", "dblink", "postgres_fdw")


def assertion_pg_config(major: int) -> Path:
    def create(prefix: Path) -> None:
        install_packages("g++", "make", "bison", "flex", "perl", "bzip2")
        print(f"Building PostgreSQL {major} with assertions", file=sys.stderr)
        with PrivateApt() as apt:
            apt.update("deb-src")
            source = apt.source(f"postgresql-{major}")
            run(source / "configure", f"--prefix={prefix}", *OPTIONS, cwd=source)
            for part in (".", *(f"contrib/{name}" for name in CONTRIB)):
                # COPT is meant for the extension, and PostgreSQL's makefiles would obey it too.
                run("make", JOBS, "COPT=", "install", cwd=source / part)

    name = f"assertions{major}-{digest(OPTIONS, CONTRIB)}"
    return create_once(cache_directory() / name, create) / "bin/pg_config"
