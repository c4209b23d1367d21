"""`etree.estimate`."""

from dataclasses import dataclass
from typing import Any

from etree.api.arguments import extract_client, parse_arguments
from etree.mining.estimation import Estimate, estimate_resources
from etree.mining.single_search import read_task_table
from etree.preprocessing.dataset import prepare_dataset
from etree.preprocessing.defaults import resolve_defaults
from etree.task import Task
from etree.views.estimate import format_estimate


@dataclass(frozen=True, repr=False)
class EstimateResult:
    """Has the fields of `etree estimate --format json` as attributes, and prints as its table."""

    estimate: Estimate
    task: Task

    def __getattr__(self, name: str) -> Any:
        if name not in Estimate._fields:
            raise AttributeError(f"An estimate has no '{name}', but: {', '.join(Estimate._fields)}.")
        return getattr(self.estimate, name)

    def __repr__(self) -> str:
        return "".join(format_estimate(self.estimate, self.task)).rstrip()


def estimate(data: Any, target: Any = None, **sections: Any) -> EstimateResult:
    """Estimate the nodes, trees, time and memory of a search, each with a range. It is called like `mine`."""
    task, frame = parse_arguments(data, {"target": target} | extract_client(sections)[0])
    table = read_task_table(task, frame)
    task = resolve_defaults(task, table)
    return EstimateResult(estimate_resources(prepare_dataset(table, task), task), task)
