"""The portable edition on a server without the extension, and compared with the extension."""

from . import Suite, run_pytest

SUITE = Suite(lambda arguments: run_pytest("portable", arguments))
