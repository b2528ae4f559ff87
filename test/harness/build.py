"""Builds the extension into a private copy of PostgreSQL, and the test programs with CMake."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .postgres import Postgres, find_postgres
from .system import (
    BUILD, CHECKOUT, JOBS, Environment, Failure, cache_directory, create_once, digest,
    install_packages, locked, run,
)

COMPILER_PACKAGES = ("g++", "make", "libboost-dev")
RELEASES = {"0.1.0": "69ec2f4", "0.2.0": "d58f9bf"}  # their commits, the oldest first
RELEASED = RELEASES["0.1.0"]


@dataclass(frozen=True)
class Installation:
    """A private copy of PostgreSQL, laid out under `prefix` as if that were the root directory."""

    postgres: Postgres
    prefix: Path
    flags: tuple[str, ...] = ()  # the module's extra compiler flags
    environment: Environment = field(default_factory=dict)  # added to that of its servers
    source: Path = CHECKOUT  # the tree that the extension is built from
    compiler: str | None = None  # for C++, if not the one that built the server

    def relocate(self, path: Path) -> Path:
        return self.prefix / path.relative_to("/")

    def program(self, name: str) -> Path:
        return self.relocate(self.postgres.bindir) / name

    @property
    def module(self) -> Path:
        return self.relocate(self.postgres.pkglibdir) / "serialgrain.so"

    @property
    def build_directory(self) -> Path:
        # Beside the source, so that every checkout finds the build of a released tree.
        return self.source / BUILD.name / self.prefix.name

    def take_files(self, other: "Installation") -> None:
        """Installs the other's build of the extension here, as a package manager would."""
        self.module.unlink(missing_ok=True)  # a running server keeps the old file
        shutil.copy(other.module, self.module)
        for path in other.relocate(other.postgres.sharedir).glob("extension/serialgrain*"):
            shutil.copy(path, self.relocate(self.postgres.sharedir) / "extension")

    def make(self, *arguments: object, environment: Environment | None = None) -> str:
        """Runs the project's Makefile in the build directory, and returns its output."""
        variables = [f"PG_CONFIG={self.postgres.pg_config}", f"COPT={' '.join(self.flags)}"]
        self.build_directory.mkdir(parents=True, exist_ok=True)
        with locked(self.build_directory):
            if self.postgres.has_foreign_compiler:
                variables += ["CC=gcc", "CXX=g++", "CFLAGS=-O2",
                              "CXXFLAGS=-g -fno-strict-aliasing -fwrapv"]
            if self.compiler:
                variables += [f"CXX={self.compiler}", "CXXFLAGS=-fno-strict-aliasing -fwrapv"]
            if self.postgres.from_conda:
                # Its pg_config.h promises this header, which today's C libraries lack.
                (self.build_directory / "xlocale.h").write_text("#include <locale.h>\n")
            return run("make", "--silent", JOBS, "-f", self.source / "Makefile", *variables,
                       *arguments, environment=environment, cwd=self.build_directory).stdout


def copy_postgres(postgres: Postgres, prefix: Path) -> Installation:
    """An installation without the extension.

    The programs are real copies, as each finds its libraries and shared files relative to its own
    place. Links do for the rest.
    """
    installation = Installation(postgres, prefix)
    without_ours = shutil.ignore_patterns("serialgrain*")
    for directory in (postgres.pkglibdir, postgres.sharedir):
        if not installation.relocate(directory).exists():
            shutil.copytree(directory, installation.relocate(directory), ignore=without_ours,
                            copy_function=os.symlink)
    shutil.copytree(postgres.bindir, installation.relocate(postgres.bindir), dirs_exist_ok=True,
                    ignore_dangling_symlinks=True)
    if postgres.from_conda:
        _rewrite_paths(installation)
    return installation


def _rewrite_paths(installation: Installation) -> None:
    """Points conda's server at the private prefix, in the way that conda itself moves programs.

    conda overwrites a long placeholder in each compiled-in path and pads with zeros. The server
    still assumes the placeholder's length, which defeats its own search relative to itself.
    """
    server = installation.program("postgres")
    program = server.read_bytes()
    for directory in (installation.postgres.pkglibdir, installation.postgres.sharedir):
        new = bytes(installation.relocate(directory)) + b"\0"
        old = bytes(directory).ljust(len(new), b"\0")
        if old not in program:
            raise Failure(f"cannot move {directory} to {installation.prefix}")
        program = program.replace(old, new)
    server.write_bytes(program)


def install(
    major: int | Postgres | None = None,
    flags: Sequence[str] = (),
    environment: Environment | None = None,
    source: Path = CHECKOUT,
    compiler: str | None = None,
) -> Installation:
    """Builds what has changed and installs it. Each checkout and set of flags has its prefix."""
    install_packages(*COMPILER_PACKAGES)
    postgres = major if isinstance(major, Postgres) else find_postgres(major)
    flags = (*os.environ.get("COPT", "").split(), *flags)
    # A minor upgrade of the server leaves the copied programs stale.
    server = (postgres.bindir / "postgres").stat()
    name = f"pg{postgres.major}-{digest(source, postgres, server.st_mtime, flags, compiler)}"
    prefix = create_once(cache_directory() / name, lambda path: copy_postgres(postgres, path))

    installation = Installation(postgres, prefix, flags, environment or {}, source, compiler)
    if not installation.module.exists():
        print(f"Building serialgrain for PostgreSQL {postgres.major}", file=sys.stderr)
    # -C leaves a file alone that has not changed, as other tests' servers may be reading it.
    installation.make("install", f"DESTDIR={prefix}", "INSTALL=install -C")
    return installation


def released_source(commit: str) -> Path:
    """The tree of an earlier commit, to give to `install`."""

    def create(directory: Path) -> None:
        directory.mkdir()
        run("git", "archive", f"--output={directory / 'source.tar'}", commit, cwd=CHECKOUT)
        run("tar", "-xf", "source.tar", cwd=directory)

    install_packages("git")
    return create_once(cache_directory() / f"source-{commit}", create)


def configure_cmake(
    flags: Sequence[str] = (), compiler: str = "g++", options: Sequence[str] = ()
) -> Path:
    """Returns a build directory of CMake's for these flags. Assertions are live in it."""
    install_packages(*COMPILER_PACKAGES, "cmake", "libgtest-dev", "libgmock-dev")
    pg_config = find_postgres().pg_config
    all_flags = " ".join(["-O2", "-g", os.environ.get("COPT", ""), *flags])
    directory = BUILD / f"cmake-{digest(pg_config, all_flags, compiler, *options)}"
    with locked(directory):
        run("cmake", "-S", CHECKOUT, "-B", directory, "-DCMAKE_BUILD_TYPE=None",
            f"-DPG_CONFIG={pg_config}", f"-DCMAKE_CXX_FLAGS={all_flags}",
            f"-DCMAKE_CXX_COMPILER={shutil.which(compiler) or compiler}",
            f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={directory}", *options)
    return directory


def build_program(
    target: str, flags: Sequence[str] = (), compiler: str = "g++", options: Sequence[str] = ()
) -> Path:
    """Builds an executable that one of test/*/CMakeLists.txt defines, and returns its path."""
    directory = configure_cmake(flags, compiler, options)
    with locked(directory):
        run("cmake", "--build", directory, JOBS, "--target", target)
    return directory / target
