"""Runs the examples of docs/scaling.md and its scripts, so that we test what users read."""

import re
import textwrap
from pathlib import Path

from harness import CHECKOUT, Database, example_text
from harness.server import SUPERUSER


def example(title: str) -> str:
    """The script of that name, or the block whose first line is a comment that starts so."""
    if title.endswith(".sql"):
        return example_text(title)
    page = (CHECKOUT / "docs/scaling.md").read_text()
    blocks = map(textwrap.dedent, re.findall(r"```\w+\n(.*?) *```", page, re.DOTALL))
    [block] = [block for block in blocks if block.lstrip("-# ").startswith(title)]
    return block


def run_example(
    database: Database, title: str, user: str = SUPERUSER, directory: Path = CHECKOUT,
    **variables: object,
) -> None:
    server = database.server
    server.run(
        "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", server.conninfo(database.name, user),
        *(f"--set={name}={value}" for name, value in variables.items()),
        input=example(title), cwd=directory)
