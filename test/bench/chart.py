"""Draws the results: one panel of bars a workload."""

from collections.abc import Sequence
from pathlib import Path

from .measure import Result
from .report import rounded
from .workload import OURS

PACKAGES = ["python3-matplotlib"]
COLUMNS = 2


def draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    # Text stays text, and equal results give an equal file.
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "serialgrain", "font.size": 8})
    rows = [results[start:start + COLUMNS] for start in range(0, len(results), COLUMNS)]
    bars = [max(len(result.rounds) for result in row) for row in rows]
    figure = Figure(figsize=(12, 0.4 + 0.45 * len(rows) + 0.2 * sum(bars)), layout="constrained")
    figure.suptitle("Numbers a second: the median round, and the range of all rounds")
    grid = figure.add_gridspec(len(rows), COLUMNS, height_ratios=bars)

    for index, result in enumerate(results):
        axes = figure.add_subplot(grid[index])
        axes.set_title(result.workload.title, loc="left", fontsize=8, fontweight="bold")
        for label in result.rounds:
            rates = result.rates(label)
            axes.barh(label, result.rate(label), color="#336791" if label == OURS else "#b8bec4")
            axes.hlines(label, min(rates), max(rates), color="black", linewidth=0.8)
            axes.text(max(rates), label, f" {rounded(result.rate(label))}", va="center")
        axes.set_ylim(bars[index // COLUMNS] - 0.5, -0.5)
        axes.set_xlim(0, axes.get_xlim()[1] * 1.2)
        axes.set_xticks([])
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)

    figure.savefig(path, metadata={"Date": None, "Creator": None})
