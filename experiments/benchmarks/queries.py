"""A query on a loaded result against the search, and `predict_all` against a loop over `predict`."""

from functools import partial

from experiments.benchmarks.etree_jobs import Settings, prepare_prediction, prepare_query
from experiments.benchmarks.runner import Measurement, Runner, check_equal, format_duration, format_ratio
from experiments.benchmarks.workloads import Workload, check_same_result

SEARCHES = {
    "car": Workload("car", {"search.max_depth": 4}),
    "credit-g": Workload("credit-g", {"search.max_depth": 5, "search.n_best": 4}),
    "adult": Workload("adult", {"search.max_depth": 5, "search.n_best": 4}),
}
QUERIES: dict[str, Settings] = {
    "at most 12 leaves": {"search.max_leaves": 12},
    "another penalty": {"quality.leaf_penalty": 0.005},
    "within 0.01": {"quality.within": 0.01},
}
PREDICTIONS = {
    "predict_all, car": Workload("car", {"output.top": 100}),
    "predict_all, adult": Workload("adult:7000", {"search.max_depth": 4, "output.top": 2500}),
}


def run_section(runner: Runner) -> None:
    cases = {
        f"query, {table}, {name}": (SEARCHES[table], QUERIES[name]) for table in SEARCHES for name in QUERIES
    }
    runner.print_table(
        ("case", "query", "original search", "ratio", "search for the query"), cases, _measure_query
    )
    runner.print_table(
        ("case", "rows × trees", "`predict_all`", "loop", "ratio"), PREDICTIONS, _measure_prediction
    )


def _measure_query(runner: Runner, case: tuple[Workload, Settings]) -> tuple[str, ...]:
    workload, settings = case
    query = workload.measure(runner, prepare_job=partial(prepare_query, query=settings))
    fresh_search = workload.update(settings).measure(runner)
    check_equal("completeness", query.answer["complete"], fresh_search.answer["complete"])
    check_same_result(query, fresh_search)
    return *_format_pair(query, workload.measure(runner)), format_duration(fresh_search.seconds)


def _measure_prediction(runner: Runner, workload: Workload) -> tuple[str, ...]:
    matrix, loop = (
        workload.measure(runner, prepare_job=partial(prepare_prediction, uses_loop=uses_loop))
        for uses_loop in (False, True)
    )
    check_equal("the prediction matrix", matrix.answer, loop.answer)
    return " × ".join(f"{size:,}" for size in matrix.answer[0]), *_format_pair(matrix, loop)


def _format_pair(fast: Measurement, slow: Measurement) -> tuple[str, str, str]:
    return (
        format_duration(fast.seconds),
        format_duration(slow.seconds),
        format_ratio(slow.seconds, fast.seconds),
    )
