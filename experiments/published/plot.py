"""The first tree's accuracy against the number of candidates and of steps."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.published.held_out import AccuracyCurves
from experiments.published.slides import Experiment

COLOURS = ("#9ecae1", "#6baed6", "#3182bd", "#08519c", "#08204b")
MARKERS = "osD^v"


def save_plot(path: Path, curves_by_experiment: dict[Experiment, AccuracyCurves]) -> None:
    figure = Figure(figsize=(11, 6.4), layout="constrained")
    panels = figure.subplots(2, len(curves_by_experiment), sharex="col", sharey="col", squeeze=False)
    for (upper, lower), (experiment, curves) in zip(panels.T, curves_by_experiment.items(), strict=True):
        _draw_panel(upper, experiment, curves.training)
        _draw_panel(lower, experiment, curves.held_out)
        upper.set_title(experiment.title)
        upper.legend(title="n_best", frameon=False)
        lower.set(xlabel="steps (the slides' depth)", xticks=list(experiment.step_range))
    panels[0, 0].set_ylabel("accuracy on the training rows")
    panels[1, 0].set_ylabel("accuracy on held-out rows")
    figure.savefig(path, dpi=100)


def _draw_panel(panel: Axes, experiment: Experiment, accuracies: np.ndarray) -> None:
    for n_best, curve, colour, marker in zip(
        experiment.n_best_range, accuracies, COLOURS, MARKERS, strict=False
    ):
        panel.plot(
            experiment.step_range,
            curve,
            color=colour,
            marker=marker,
            markersize=9 - n_best,
            label=str(n_best),
        )
    panel.spines[["top", "right"]].set_visible(False)
