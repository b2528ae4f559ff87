"""What the harness needs of the machine: commands, packages, directories and an account."""

import fcntl
import hashlib
import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
JOBS = f"-j{os.cpu_count() or 1}"
# Below those that the kernel picks for outgoing connections.
PORTS = range(20000, 32000)

Environment = Mapping[str, str]


class Failure(Exception):
    """A failure whose message says all that a user needs: no traceback is shown."""


def run(
    *command: object,
    environment: Environment | None = None,
    show: bool = False,
    check: bool = True,
    **options: Any,
) -> "subprocess.CompletedProcess[str]":
    """Runs a command. Its output is captured unless `show`; `options` go to subprocess.run."""
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        raise Failure(f"{words[0]} is needed, and was not found")
    result = subprocess.run(
        words,
        env=child_environment(environment or {}),
        capture_output=not show,
        encoding="utf-8",
        errors="replace",
        **options,
    )
    if check and result.returncode != 0:
        output = "" if show else f"\n{result.stdout}{result.stderr}"
        raise Failure(f"{shlex.join(words)} exited with status {result.returncode}{output}")
    return result


def child_environment(additions: Environment) -> dict[str, str]:
    return {**os.environ, **additions}


def prepare_process() -> None:
    """Makes this process fit to own servers."""
    # PGHOSTADDR, PGSERVICE and their like would send our clients to one of the user's servers.
    for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
        del os.environ[name]
    # The servers' account must be able to read what is installed for it.
    os.umask(0o022)
    # Unwind as after Ctrl-C, which stops the servers.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def run_main(main: Callable[[], None]) -> NoReturn:
    """Runs a command-line program."""
    prepare_process()
    try:
        main()
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(0)


def cache_directory() -> Path:
    """Outside the checkout and the home directory, which the servers' account may not enter."""
    path = Path(os.environ.get("SERIALGRAIN_CACHE", f"/var/tmp/serialgrain-{os.geteuid()}"))
    path.mkdir(mode=0o755, parents=True, exist_ok=True)
    if path.lstat().st_uid != os.geteuid():
        raise Failure(f"{path} belongs to another user; set SERIALGRAIN_CACHE to another path")
    return path.resolve()


def digest(*parts: object) -> str:
    """A short name for whatever is built from these parts."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keeps other runs of the harness out of a directory."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def create_once(directory: Path, create: Callable[[Path], object]) -> Path:
    """Has `create` make the directory, unless an earlier call got to the end of that."""
    done = Path(f"{directory}.done")
    with locked(directory):
        if not (done.exists() and directory.exists()):
            done.unlink(missing_ok=True)
            shutil.rmtree(directory, ignore_errors=True)
            create(directory)
            done.touch()
    return directory


def server_account() -> dict[str, Any]:
    """Options that make a subprocess run as the servers do: PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def give_to_server_account(path: Path) -> Path:
    if account := server_account():
        os.chown(path, account["user"], account["group"])
    return path


def private_directory() -> Path:
    """A new directory that only the servers' account can enter. The caller removes it."""
    return give_to_server_account(Path(tempfile.mkdtemp(prefix="run-", dir=cache_directory())))


def free_port() -> int:
    """A port that stays free until the caller gets round to using it.

    Tests run side by side, so all processes take their ports in turn from one counter.
    """
    counter = cache_directory() / "last-port"
    with locked(counter):
        last = int(counter.read_text() or 0) if counter.exists() else 0
        for port in (*range(max(last + 1, PORTS.start), PORTS.stop), *PORTS):
            with socket.socket() as probe, suppress(OSError):
                probe.bind(("127.0.0.1", port))
                counter.write_text(str(port))
                return int(port)
    raise Failure("no port is free")


def install_packages(*packages: str) -> None:
    """Installs the missing ones among these Debian packages."""
    if packages:
        run(CHECKOUT / "scripts/install-packages", *packages, show=True)


def conda_environment(*packages: str) -> Path:
    """The prefix of an environment with these conda-forge packages, such as "postgresql=18"."""

    def create(prefix: Path) -> None:
        print(f"Installing {' '.join(packages)} from conda-forge", file=sys.stderr)
        run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
            "--override-channels", "--channel", "conda-forge", *packages)

    return create_once(cache_directory() / f"conda-{digest(packages)}", create)
