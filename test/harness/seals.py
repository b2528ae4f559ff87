"""The default seal as the manual defines it, for tests that check the server's."""

import hashlib
from collections.abc import Iterable


def _field(value: object) -> bytes:
    if value is None:
        return b"-,"
    if isinstance(value, (list, tuple)):
        text = b"".join(sorted(b"".join(map(_field, line)) for line in value))
    else:
        text = str(value).encode()
    return b"%d:%s," % (len(text), text)


def fingerprint(values: Iterable[object]) -> bytes:
    """Takes the number, the date and the sealed items: texts, integers, dates or lists of lines."""
    return hashlib.sha256(b"".join(map(_field, values))).digest()


def default_seal(previous: str, values: Iterable[object]) -> str:
    return hashlib.sha256(previous.encode() + fingerprint(values)).hexdigest()
