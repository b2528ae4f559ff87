"""libFuzzer on templates and parse_number, under sanitizers. Takes libFuzzer's options."""

from collections.abc import Sequence

from harness import CHECKOUT, build_program, run

from . import Suite

FLAGS = ("-fsanitize=fuzzer-no-link,address,undefined", "-fno-sanitize-recover=all")


def fuzz(arguments: Sequence[str]) -> None:
    fuzzer = build_program("template_fuzzer", FLAGS, "clang++")
    # An input that fails is saved beside the program.
    run(fuzzer, f"-dict={CHECKOUT / 'test/fuzz/template.dict'}", "-seed=1", "-runs=200000",
        "-timeout=30", "-max_len=600", "-len_control=0", "-verbosity=0", "-print_final_stats=1",
        *arguments, cwd=fuzzer.parent, show=True)


SUITE = Suite(fuzz, packages=("clang", "libclang-rt-dev"), uses_server=False)
