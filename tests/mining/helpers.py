import pickle

import numpy as np

from etree.mining.executor import LOCAL_EXECUTOR, Executor
from etree.mining.pipeline import run_task
from etree.tables.loading import convert_frame
from etree.task import make_task
from tests.engine.helpers import get_outline


class PicklingExecutor(Executor):
    """Pickles all that would pass between processes."""

    def map(self, function, context, jobs):
        function, context = pickle.loads(pickle.dumps((function, context)))
        return (pickle.loads(pickle.dumps(function(context, job))) for job in jobs)


def generate_columns(rows=400, seed=0):
    """In the north the class follows `x`, in the south it is nearly constant, and in the west it is noise."""
    rng = np.random.default_rng(seed)
    region, x = rng.choice(["north", "south", "west"], rows), rng.random(rows).round(4)
    probabilities = np.select([region == "north", region == "south"], [0.05 + 0.9 * (x > 0.5), 0.02], 0.5)
    return {
        "region": region,
        "x": x,
        "z": rng.random(rows).round(4),
        "size": rng.choice(["s", "m", "l", "?"], rows),
        "y": np.where(rng.random(rows) < probabilities, "yes", "no"),
    }


def select_rows(columns, rows):
    return {name: np.asarray(cells)[rows] for name, cells in columns.items()}


def run_study(columns, progress=None, executor=LOCAL_EXECUTOR, **task):
    return run_task(make_task({"target": "y"} | task), convert_frame(columns), executor, progress=progress)


def describe_trees(search_result):
    return [
        (round(hypothesis.score, 10), get_outline(hypothesis.tree)) for hypothesis in search_result.hypotheses
    ]
