"""The suites of scripts/test. Each module here defines one, as SUITE, and gives it its name."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from harness import CHECKOUT, Failure, Installation, Server, install, install_packages, run

# Flags for the further builds of the test programs, which spend more time compiling than running.
QUICK_BUILD = ("-O1", "-g1")


@dataclass(frozen=True)
class Suite:
    # Is given the rest of the command line, and raises Failure if a test fails.
    run: Callable[[Sequence[str]], object]
    # Debian packages beyond the server and the compiler.
    packages: Sequence[str] = ()
    # "always": in plain scripts/test; "ci": with --extra; "release": with --release;
    # "request": only by name.
    when: Literal["always", "ci", "release", "request"] = "ci"
    # Lower runs earlier, so that quick suites report first.
    order: int = 100
    # If not, it gives the same result with every PostgreSQL, and a run with --pg leaves it out.
    uses_server: bool = True


def side_by_side(unit: Literal["test", "file"] = "test") -> list[str]:
    """Options for pytest: one process more than there are cores, as tests spend time waiting."""
    processes = min((os.cpu_count() or 1) + 1, 8)
    return [f"--numprocesses={processes}", "--dist=load" if unit == "test" else "--dist=loadfile"]


def run_pytest(directory: str, arguments: Sequence[str], **build: Any) -> None:
    """Runs all of test/DIRECTORY side by side, or one by one what the arguments select.

    `build` goes to harness.install.
    """
    install_packages("python3-pytest", "python3-pytest-xdist")
    install(**build)  # here, so that a compiler's error is shown once and not for each test
    run(sys.executable, "-m", "pytest", "-c", CHECKOUT / "setup.cfg",
        "-o", f"testpaths=test/{directory}", *(arguments or side_by_side()),
        environment={"SERIALGRAIN_BUILD": json.dumps(build)}, cwd=CHECKOUT, show=True)


def run_installcheck(
    installation: Installation, kind: Literal["REGRESS", "ISOLATION"], tests: Sequence[str] = ()
) -> None:
    """Runs one half of `make installcheck`: the tests that are named, or else all."""
    other, output = ("ISOLATION", ".") if kind == "REGRESS" else ("REGRESS", "output_iso")
    selection = [f"{other}=", *([f"{kind}={' '.join(tests)}"] if tests else [])]
    differences = installation.build_directory / output / "regression.diffs"
    differences.unlink(missing_ok=True)
    with Server(installation, {"fsync": False}) as server:
        try:
            print(installation.make("installcheck", *selection,
                                    environment=server.client_environment))
            server.check_log()
        except Failure:
            if differences.exists():
                print(differences.read_text(errors="replace"))
            print(server.log()[-2000:])
            raise
