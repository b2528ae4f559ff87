"""The suites of scripts/test. Each module here defines one, as SUITE, and gives it its name."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from harness import CHECKOUT, Failure, Installation, Server, install, install_packages, run


@dataclass(frozen=True)
class Suite:
    # Is given the rest of the command line, and raises Failure if a test fails.
    run: Callable[[Sequence[str]], object]
    # Debian packages beyond the server and the compiler.
    packages: Sequence[str] = ()
    # "always": in plain scripts/test too; "ci": with --extra; "request": only by name.
    when: Literal["always", "ci", "request"] = "ci"
    # Lower runs earlier, so that quick suites report first.
    order: int = 100


def run_pytest(directory: str, arguments: Sequence[str], **build: Any) -> None:
    """Runs test/DIRECTORY, or the files named in the arguments. `build` goes to harness.install."""
    install_packages("python3-pytest")
    install(**build)  # here, so that a compiler's error is shown once and not for each test
    run(sys.executable, "-m", "pytest", "-c", CHECKOUT / "setup.cfg",
        "-o", f"testpaths=test/{directory}", *arguments,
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
        except Failure:
            if differences.exists():
                print(differences.read_text(errors="replace"))
            print(server.log()[-2000:])
            raise
