"""The code in docs/clients.md is the code that runs."""

import re
import textwrap

from harness import CHECKOUT

PAGE = CHECKOUT / "docs/clients.md"


def excerpts(path, length):
    lines = path.read_text().splitlines(keepends=True)
    return [textwrap.dedent("".join(lines[start:start + length])) for start in range(len(lines))]


def test_each_block_is_quoted_from_the_file_last_linked_before_it():
    parts = re.split(r"^```.*\n", PAGE.read_text(), flags=re.MULTILINE)
    assert len(parts) > 1

    for prose, block in zip(parts[0::2], parts[1::2]):
        link = re.findall(r"\]\((\.\./examples/.*?)\)", prose)[-1]
        assert block in excerpts(PAGE.parent / link, block.count("\n")), link
