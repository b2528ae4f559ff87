"""Checks a chain of default seals without PostgreSQL.

    python3 check_export.py [SEAL] < export

The export has one counter's documents in order, as export.sql writes them. If it does not begin
with the counter's first, give the seal that comes before it, which serialgrain.write_offs keeps
for archived documents. Only a digest can show that a chain is whole and was not sealed anew, so
compare the last seal with the one there.
"""

import json
import sys
from hashlib import sha256

# Numbers are kept as their text. A list is a table of lines, each a list of values.
Value = None | bool | str | list[list["Value"]]


def field(value: Value) -> bytes:
    if value is None:
        return b"-,"
    if isinstance(value, list):
        text = b"".join(sorted(map(fields, value)))
    elif isinstance(value, bool):
        text = b"true" if value else b"false"
    else:
        text = value.encode()
    return b"%d:%s," % (len(text), text)


def fields(values: list[Value]) -> bytes:
    return b"".join(map(field, values))


def trimmed(decimal: str) -> str:
    return decimal.rstrip("0").rstrip(".")


def check(previous: str = "") -> int:
    documents = broken = 0
    for line in sys.stdin.buffer:
        seal, *values = json.loads(line, parse_int=str, parse_float=trimmed)
        if seal != sha256(previous.encode() + sha256(fields(values)).digest()).hexdigest():
            print("broken:", values[0])
            broken += 1
        # Going on from the stored seal lets a changed document break only itself.
        previous = seal or ""
        documents += 1
    if documents == 0:
        sys.exit("the export is empty")
    if broken == 0:
        print(f"documents: {documents}, last seal: {previous}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(check(*sys.argv[1:]))
