"""The three tables as published."""

from dataclasses import dataclass
from pathlib import Path

TASK_DIRECTORY = Path(__file__).parents[2] / "tasks"


@dataclass(frozen=True)
class PublishedRow:
    n_best: int
    steps: int
    threshold: float | None  # The lower limit on `f_2007`.
    verifications: int | None
    hypotheses: int | None
    best_f_2007: float  # Apparently truncated to two digits.
    labelled_n_best: int | None = None  # The slides' n_best, where their counts need another.


@dataclass(frozen=True)
class Experiment:
    title: str
    task: Path
    published_rows: tuple[PublishedRow, ...]
    group: str | None = None  # The value of `validation.group`.

    @property
    def n_best_range(self) -> range:
        return range(1, max(row.n_best for row in self.published_rows) + 1)

    @property
    def step_range(self) -> range:
        return range(1, max(row.steps for row in self.published_rows) + 1)


BARBORA = Experiment(
    "Barbora",
    TASK_DIRECTORY / "barbora.yaml",
    (
        PublishedRow(4, 1, 0.5, 5, 2, 0.75),
        PublishedRow(4, 2, 0.7, 17, 7, 0.88),
        PublishedRow(4, 3, 0.85, 193, 26, 0.88),
        PublishedRow(4, 4, 0.85, 7910, 222, 0.90),
    ),
    group="birth_number",
)
FOREST_SAMPLE = Experiment(
    "Forest cover, first 10,000 rows",
    TASK_DIRECTORY / "forest-sample.yaml",
    (
        PublishedRow(1, 1, 0.5, 2, 1, 0.50),
        PublishedRow(1, 2, 0.7, 2, 1, 0.71),
        PublishedRow(1, 3, 0.71, 10, 8, 0.71),
        PublishedRow(1, 4, 0.72, 59, 21, 0.72),
        PublishedRow(3, 1, 0.5, 4, 1, 0.50),
        PublishedRow(4, 2, 0.7, 21, 5, 0.72, labelled_n_best=3),
        PublishedRow(4, 3, 0.72, 273, 67, 0.73, labelled_n_best=3),
        PublishedRow(4, 4, 0.74, 6673, 73, 0.74, labelled_n_best=3),
        PublishedRow(5, 1, 0.5, 6, 1, 0.50),
        PublishedRow(5, 2, 0.7, 31, 7, 0.73),
        PublishedRow(5, 3, 0.73, 551, 52, 0.74),
        PublishedRow(5, 4, 0.74, 17396, 183, 0.75),
    ),
)
FOREST_FULL = Experiment(
    "Forest cover, all 581,012 rows",
    TASK_DIRECTORY / "forest-full.yaml",
    (PublishedRow(1, 3, None, None, None, 0.30), PublishedRow(4, 3, None, None, None, 0.52)),
)
EXPERIMENTS = (BARBORA, FOREST_SAMPLE, FOREST_FULL)
