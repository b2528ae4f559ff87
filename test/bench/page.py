"""Rewrites the figures of the manual's page, each of which stands between two comments."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness import CHECKOUT, Failure

PAGE = CHECKOUT / "docs/performance.md"

BLOCK = re.compile(r"(<!-- scripts/bench writes: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def check(path: Path, blocks: Iterable[str]) -> None:
    """Called before measuring, so that a long run is not wasted."""
    if not path.is_file():
        raise Failure(f"{path} does not exist")
    found = sorted(match[2] for match in BLOCK.finditer(path.read_text()))
    if found != sorted(blocks):
        raise Failure(f"{path} must mark one place for each of: {', '.join(blocks)}")


def rewrite(path: Path, blocks: Mapping[str, str]) -> None:
    path.write_text(
        BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n{match[3]}", path.read_text()))
