"""The demo and the benchmark, briefly: that they work, whatever they measure."""

from . import Suite, run_pytest

SUITE = Suite(lambda arguments: run_pytest("tools", arguments), when="release")
