"""Reads the examples of the manual, so that what is tested is what users read."""

import re
import textwrap

from .system import CHECKOUT


def page_text(page: str, heading: str | None = None) -> str:
    """A page such as "docs/gapless.md", or only its section under that second-level heading."""
    text = (CHECKOUT / page).read_text()
    if heading is None:
        return text
    _, found, rest = text.partition(f"\n## {heading}\n")
    assert found, f'{page} has no heading "{heading}"'
    return rest.partition("\n## ")[0]


def code_blocks(page: str, heading: str | None = None, language: str = "sql") -> list[str]:
    """The fenced blocks, in order. The language is a regular expression."""
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page_text(page, heading), re.M | re.S)
    return [textwrap.dedent(code) for name, code in blocks if re.fullmatch(language, name)]


def code_block_with(page: str, part: str, language: str = "sql") -> str:
    """The one block of the page that has this text in it."""
    blocks = [block for block in code_blocks(page, language=language) if part in block]
    assert len(blocks) == 1, f'{page} has {len(blocks)} blocks with "{part}" in them'
    return blocks[0]


def example_text(name: str) -> str:
    """A script such as "sql/short_codes.sql", which the manual links to."""
    return (CHECKOUT / "examples" / name).read_text()


def example_steps(name: str) -> list[str]:
    """The steps of such a script, each of which begins with a comment that has its number."""
    return re.split(r"^(?=-- \d+\. )", example_text(name), flags=re.M)[1:]
