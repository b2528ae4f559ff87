"""libFuzzer on templates under sanitizers, and mutated sealed lists and digests on a server.

Given libFuzzer's options, it runs only the first. Given pytest's, it runs only the second.
"""

import re
from collections.abc import Sequence

from harness import CHECKOUT, build_program, run

from . import Suite, run_pytest

FLAGS = ("-fsanitize=fuzzer-no-link,address,undefined", "-fno-sanitize-recover=all")


def fuzz_templates(arguments: Sequence[str]) -> None:
    fuzzer = build_program("template_fuzzer", FLAGS, "clang++")
    # An input that fails is saved beside the program. The search can drift to templates with many
    # scopes, which are slow to read under the sanitizers, so its time is capped too.
    run(fuzzer, f"-dict={CHECKOUT / 'test/fuzz/template.dict'}", "-seed=1", "-runs=200000",
        "-max_total_time=60", "-timeout=30", "-max_len=600", "-len_control=0", "-verbosity=0",
        "-print_final_stats=1", *arguments, cwd=fuzzer.parent, show=True)


def fuzz(arguments: Sequence[str]) -> None:
    for_libfuzzer = any(re.match(r"-\w+=", argument) for argument in arguments)
    if for_libfuzzer or not arguments:
        fuzz_templates(arguments)
    if not for_libfuzzer:
        run_pytest("fuzz", arguments)


SUITE = Suite(fuzz, packages=("clang", "libclang-rt-dev"))
