"""Unpacks a PostgreSQL that only Debian's development branches have, with all its libraries."""

import re
import sys
from pathlib import Path

from .debian import PrivateApt
from .system import cache_directory, create_once, install_packages, run


def unreleased_root(major: int) -> Path:
    return cache_directory() / f"unreleased{major}"


def unreleased_pg_config(major: int) -> Path:
    def create(root: Path) -> None:
        install_packages("patchelf")
        print(f"Unpacking PostgreSQL {major} from Debian experimental", file=sys.stderr)
        programs = [f"postgresql-{major}", f"postgresql-client-{major}"]
        with PrivateApt() as apt:
            apt.update("deb", "unstable", "experimental")
            apt.prefer("experimental", ["libpq5", "libpq-dev"])
            apt.unpack([*programs, *apt.libraries_of(programs),
                        f"postgresql-server-dev-{major}", "libpq-dev"], root)
        _use_own_libraries(root, major)
        _declare_missing_functions(root / f"usr/include/postgresql/{major}/server/pg_config.h")

    return create_once(unreleased_root(major), create) / f"usr/lib/postgresql/{major}/bin/pg_config"


def _use_own_libraries(root: Path, major: int) -> None:
    """The programs need a newer C library than the system's, and so the loader that goes with it.

    The paths are written into each program. Environment variables would also reach the system's
    programs that these start, such as the shell.
    """
    [loader] = root.glob("usr/lib/*-linux-*/ld-linux*.so.*")
    home = root / f"usr/lib/postgresql/{major}"
    for program in [*home.glob("bin/*"), *home.glob("lib/pgxs/src/test/*/*")]:
        if program.is_file() and program.read_bytes().startswith(b"\x7fELF"):
            run("patchelf", "--set-interpreter", loader, program)
            # Unlike a RUNPATH, an RPATH also holds for the libraries' own libraries.
            run("patchelf", "--force-rpath", "--set-rpath", loader.parent, program)


def _declare_missing_functions(config: Path) -> None:
    """Has the server's headers declare strlcpy() and strlcat(), which the system's may lack."""
    config.write_text(re.sub(r"(HAVE_DECL_STRLC\w+) 1", r"\1 0", config.read_text()))
