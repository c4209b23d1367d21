"""Formats the published and the reproduced results as Markdown tables with aligned columns."""

from collections.abc import Sequence

from experiments.published.held_out import AccuracyCurves
from experiments.published.reproduce import ReproducedRow
from experiments.published.slides import Experiment

HEADER = (
    *("n_best", "steps", "threshold"),
    *("verifications, published", "here", "hypotheses, published", "here", "best F₂₀₀₇, published", "here"),
    "best accuracy",
)


def format_reproduced_table(rows: list[ReproducedRow]) -> str:
    return _format_markdown(HEADER, list(map(_format_cells, rows)))


def format_held_out_table(curves_by_experiment: dict[Experiment, AccuracyCurves]) -> str:
    """Return the held-out accuracies at each experiment's largest number of steps."""
    max_n_best = max(len(experiment.n_best_range) for experiment in curves_by_experiment)
    rows = [
        [
            experiment.title,
            str(experiment.step_range[-1]),
            *(f"{accuracy:.4f}" for accuracy in curves.held_out[:, -1]),
        ]
        + [""] * (max_n_best - len(experiment.n_best_range))
        for experiment, curves in curves_by_experiment.items()
    ]
    return _format_markdown(["experiment", "steps", *(f"n_best {n + 1}" for n in range(max_n_best))], rows)


def _format_markdown(header: Sequence[str], rows: list[list[str]]) -> str:
    lines = [header, ["-" * (len(name) - 1) + ":" for name in header], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.rjust, cells, widths, strict=True))} |" for cells in lines)


def _format_cells(row: ReproducedRow) -> list[str]:
    published = row.published
    counts = (published.verifications, row.verifications, published.hypotheses, row.hypotheses)
    return [
        f'"{published.labelled_n_best}" = {published.n_best}'
        if published.labelled_n_best
        else str(published.n_best),
        str(published.steps),
        f"{published.threshold:.2f}" if published.threshold else "",
        *("" if count is None else f"{count:,}" for count in counts),
        f"{published.best_f_2007:.2f}",
        f"{row.best_f_2007:.4f}",
        f"{row.best_accuracy:.4f}",
    ]
