"""What the fuzzers of the parsers in SQL share. SEEDS=100 runs more inputs."""

import os

SEEDS = range(int(os.environ.get("SEEDS", 3)))

# A parser that hangs is cancelled, and 57014 is none of the errors that it may give.
HANG_GUARD = "SET statement_timeout = '60s'"


def mutate_text(random, text, pieces):
    """Replaces a stretch, which may be empty, with a piece, a stretch of the text, or nothing."""

    def stretch():
        start = random.randint(0, len(text))
        return start, start + random.choice([0, 0, 1, 1, 2, 5, 12])

    start, end = stretch()
    new = random.choice([random.choice(pieces), random.choice(pieces), text[slice(*stretch())],
                         text[start:end].swapcase(), ""])
    return text[:start] + new + text[end:]
