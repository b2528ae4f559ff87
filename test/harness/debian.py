"""Fetches from Debian's archive what the system is not to install: sources and unreleased packages.

It uses the mirror that the system is configured with, but lists and downloads of its own.
"""

import platform
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .system import Failure, cache_directory, install_packages, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def system_archive() -> tuple[str, str]:
    """The address of the system's mirror, and its release there, such as "bookworm"."""
    system = platform.freedesktop_os_release()
    sources = run("apt-get", "indextargets", "--no-release-info", "--format",
                  "$(REPO_URI) $(RELEASE)", "Component: main").stdout.splitlines()
    for address, release in map(str.split, sources):
        if system["ID"] == "debian" and release == system.get("VERSION_CODENAME"):
            return address, release
    raise Failure("this needs Debian, with its main archive among apt's sources")


class PrivateApt:
    """apt with all of its state in a scratch directory, which lasts for a `with` block."""

    def __enter__(self) -> "PrivateApt":
        self.directory = Path(tempfile.mkdtemp(prefix="apt-", dir=cache_directory()))
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.directory)

    def update(self, kind: str, *releases: str) -> None:
        """Reads the lists of a kind, "deb" or "deb-src", by default of the system's release.

        Security updates are left out: mirrors do not always keep their sources.
        """
        address, own_release = system_archive()
        for name in ("lists/partial", "archives/partial", "empty"):
            (self.directory / name).mkdir(parents=True, exist_ok=True)
        (self.directory / "status").touch()
        (self.directory / "sources.list").write_text("".join(
            f"{kind} [signed-by={KEYRING}] {address} {release} main\n"
            for release in releases or [own_release]))
        self._run("apt-get", "update", "--error-on=any")

    def prefer(self, release: str, packages: Sequence[str]) -> None:
        """Takes these packages from that release, if it has them."""
        (self.directory / "preferences").write_text(
            f"Package: {' '.join(packages)}\nPin: release a={release}\nPin-Priority: 990\n")

    def source(self, package: str) -> Path:
        """Unpacks a source package as its authors released it, and returns its directory.

        Debian's patches are left out, because they make `make install` write to /usr.
        """
        install_packages("dpkg-dev")
        self._run("apt-get", "source", "--download-only", package)
        [description] = self.directory.glob(f"{package}_*.dsc")
        run("dpkg-source", "--extract", "--skip-patches", description, self.directory / "source")
        return self.directory / "source"

    def libraries_of(self, packages: Sequence[str]) -> list[str]:
        """The shared libraries that these packages need, directly or through each other."""
        found: set[str] = set()
        while packages:
            listing = self._run("apt-cache", "depends", "--important", *packages)
            packages = sorted(set(re.findall(r"Depends: (z?lib\S+)", listing)) - found)
            found.update(packages)
        return sorted(found)

    def unpack(self, packages: Sequence[str], root: Path) -> None:
        """Unpacks binary packages as if `root` were /. None of their scripts is run."""
        self._run("apt-get", "download", *packages)
        for archive in self.directory.glob("*.deb"):
            run("dpkg-deb", "--extract", archive, root)
            archive.unlink()

    def _run(self, program: str, *arguments: str) -> str:
        options = {
            "Dir::Etc::SourceList": "sources.list",
            "Dir::Etc::SourceParts": "empty",
            "Dir::Etc::Preferences": "preferences",
            "Dir::Etc::PreferencesParts": "empty",
            "Dir::State::Lists": "lists",
            "Dir::State::Status": "status",
            "Dir::Cache": "",
            "Dir::Cache::pkgcache": "packages.bin",
        }
        return run(program,
                   *(f"--option={name}={self.directory / path}" for name, path in options.items()),
                   *arguments, environment={"LC_ALL": "C"}, cwd=self.directory).stdout
