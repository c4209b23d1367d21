"""The bar chart of ETree's speed over the fastest rival's."""

from itertools import groupby
from pathlib import Path

lazy from matplotlib.figure import Figure

TICKS = (0.5, 1, 2, 5, 10, 20, 50, 100)


def save_chart(ratios: dict[str, float], path: Path) -> None:
    """Draw a bar for each of `ratios`. Consecutive names with the same first word share a colour."""
    names = list(ratios)
    figure = Figure(figsize=(8, 1 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    for _, group in groupby(names, lambda name: name.split()[0]):
        rows = {names.index(name): ratios[name] for name in group}
        bars = axes.barh(list(rows), [ratio - 1 for ratio in rows.values()], left=1)
        axes.bar_label(bars, [f"{ratio:.1f}" for ratio in rows.values()], padding=3, fontsize=8)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    axes.set_xlim(min(0.5, *ratios.values()) * 0.7, max(ratios.values()) * 1.5)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_ylim(len(names) - 0.3, -0.7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("ETree's speed over the fastest rival's, one thread each")
    figure.savefig(path, dpi=110)
