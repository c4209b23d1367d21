"""Reads and writes result files. Loading needs no rows and runs no code from the file.

The writers take detached results. `results.detaching` computes those, and leaves a detached one unchanged.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from pydantic import StrictInt, ValidationError

from etree.errors import ETreeError
from etree.preprocessing.schema import Record, require
from etree.results.compaction import detach_search_result
from etree.results.detaching import detach_task_result
from etree.results.saved_graph import attach_ranker
from etree.results.search_result import SearchResult
from etree.results.serialization.archive import Archive
from etree.results.serialization.search_result import read_search_result, write_search_result
from etree.results.serialization.whole_graph import (
    read_saved_graph,
    read_test_counts,
    write_saved_graph,
    write_test_counts,
)
from etree.results.summaries.records import Overview, Summary
from etree.results.task_result import TaskResult
from etree.results.validation_schema import (
    ConditionsRecord,
    CrossValidation,
    FrozenRecord,
    HeldOutMetrics,
    HoldoutValidation,
    ValidationRecord,
)
from etree.utils.files import atomic_write
lazy from etree.results.serialization.pmml import extract_result_from_pmml

FORMAT = 2
_ZIP, _PMML, _START = b"PK\x03\x04", b"<PMML", 4096
_CORRUPTION_ERRORS = (ValueError, OverflowError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error)


class FormatHeader(Record, extra="ignore"):
    """The keys that every format version has."""

    format: StrictInt
    engine: str


def serialize_search_result(search_result: SearchResult, *, split_candidates: bool = True) -> bytes:
    """Computing the `split_candidates` takes a pass over the rows."""
    archive = create_archive()
    write_search_result(archive, detach_search_result(search_result, split_candidates=split_candidates))
    return archive.to_bytes()


def deserialize_search_result(content: bytes, name: str = "The result") -> SearchResult:
    return read_archive(content, name, read_search_result)


def create_archive() -> Archive:
    archive = Archive()
    archive.write_json("etree", {"format": FORMAT, "engine": version("guha-etree")})
    return archive


def read_result_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return the bytes of a result file, or of the one embedded in a PMML export."""
    try:
        with Path(path).open("rb") as file:
            start = file.read(_START)  # a table given by mistake may be huge
            content = start + file.read() if start.startswith(_ZIP) or _PMML in start else start
    except OSError as error:
        raise ETreeError(f"Cannot read {path}: {error.strerror or error}.") from None
    if _PMML in start and not start.startswith(_ZIP):
        return extract_result_from_pmml(content, str(path))
    return content


def read_archive[Read](content: bytes, name: str, read: Callable[[Archive], Read]) -> Read:
    """`read` raises ValueError where the archive is damaged."""
    if not content.startswith(_ZIP):
        raise ETreeError(f"{name} is not a saved result. Make one with `etree mine TASK -o RESULT`.")
    try:
        archive = Archive.from_bytes(content)
        header = FormatHeader.model_validate(archive.read_json("etree"))
        require(header.format > 0, "its format is unknown")
        if header.format <= FORMAT:
            return read(archive)
    except _CORRUPTION_ERRORS as error:
        raise ETreeError(f"{name} is damaged, or is not a saved result: {_describe_error(error)}.") from None
    raise ETreeError(
        f"{name} was saved by a newer ETree ({header.engine[:40]!r}, format {header.format}), and this one "
        f"reads up to format {FORMAT}. Upgrade ETree."
    )


def _describe_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first_error = error.errors()[0]
        return f"{'.'.join(map(str, first_error['loc']))[:200]}: {first_error['msg'][:200]}"
    return str(error)[:400].rstrip(".") or "it ends early"


class StudyRecord(FrozenRecord):
    """The fields of `TaskResult` that are saved unchanged."""

    validation: ValidationRecord | None
    conditions: ConditionsRecord | None
    overview: Overview | None
    summary: Summary | None
    blended: HeldOutMetrics | None
    cross_validation: CrossValidation | None = None


def save_task_result(result: TaskResult, path: str | os.PathLike[str]) -> None:
    content = serialize_task_result(result)
    with atomic_write(path) as file:
        file.write(content)


def load_task_result(path: str | os.PathLike[str]) -> TaskResult:
    """Load a result file, or a tree that ETree exported as PMML."""
    return deserialize_task_result(read_result_bytes(path), str(path))


def serialize_task_result(result: TaskResult) -> bytes:
    archive, result = create_archive(), detach_task_result(result)
    write_search_result(archive, result.search_result)
    study = StudyRecord(**{name: getattr(result, name) for name in StudyRecord.model_fields})
    archive.write_json("study", json.loads(study.model_dump_json()))
    if overview_trees := result.overview_trees:
        write_search_result(archive.get_directory("overview"), overview_trees)
    if summary_trees := result.summary_trees:
        write_search_result(archive.get_directory("summary"), detach_search_result(summary_trees))
    if saved_graph := result.search_result.saved_graph:
        write_saved_graph(archive.get_directory("space"), saved_graph)
    if result.test_counts:
        write_test_counts(archive.get_directory("test"), result.test_counts)
    for index, part in enumerate(result.parts):
        write_search_result(archive.get_directory(f"parts/{index}"), part)
    return archive.to_bytes()


def deserialize_task_result(content: bytes, name: str = "The result") -> TaskResult:
    return read_archive(content, name, _read_task_result)


def _read_task_result(archive: Archive) -> TaskResult:
    search_result = read_search_result(archive)
    if not archive.has_member("study.json"):
        return TaskResult(search_result)
    study = StudyRecord.model_validate(archive.read_json("study"))
    pairs = study.conditions.pairs if study.conditions else []
    parts = [read_search_result(archive.get_directory(f"parts/{index}")) for index in range(len(pairs))]
    require(all(part.hypotheses for part in parts), "a condition has no tree")
    class_values = set(search_result.classes.values.tolist())
    require(
        all(class_values.issuperset(part.classes.values.tolist()) for part in parts), "a part has a new class"
    )
    require([pair.rank for pair in pairs] == [*range(1, len(pairs) + 1)], "the pairs are not ranked")
    _check_metrics(study, search_result)
    result = TaskResult(search_result, parts=parts, **dict(study))
    if study.overview and study.overview.roots + study.overview.sizes:
        overview_trees = read_search_result(archive.get_directory("overview"))
        overview = _attach_overview_trees(study.overview, overview_trees)
        result = replace(result, overview=overview, detached_overview_trees=overview_trees)
    if study.summary and archive.has_member("summary/findings.json"):
        summary_trees = read_search_result(archive.get_directory("summary"))
        result = replace(result, summary=_attach_summary_trees(study.summary, summary_trees))
    if archive.has_member("space/node_depth.i4"):
        saved_graph = read_saved_graph(archive.get_directory("space"), search_result)
        result = replace(result, search_result=attach_ranker(replace(search_result, saved_graph=saved_graph)))
    if archive.has_member("test/rows.json"):
        test_counts = read_test_counts(archive.get_directory("test"), search_result)
        result = replace(result, evaluator=test_counts, test_counts=test_counts)
    return result


def _attach_summary_trees(summary: Summary, summary_trees: SearchResult) -> Summary:
    """A tree's rank is the index, from 1, of its entry among the attributes and then the rules."""
    hypotheses = {hypothesis.rank: hypothesis for hypothesis in summary_trees.hypotheses}
    entries = [
        entry.model_copy(update={"hypothesis": hypotheses.get(rank)})
        for rank, entry in enumerate([*summary.attributes, *summary.rules], 1)
    ]
    attribute_count = len(summary.attributes)
    return summary.model_copy(
        update={"attributes": entries[:attribute_count], "rules": entries[attribute_count:]}
    )


def _attach_overview_trees(overview: Overview, overview_trees: SearchResult) -> Overview:
    entries = zip(overview.roots + overview.sizes, overview_trees.hypotheses, strict=True)
    best_trees = [best.model_copy(update={"hypothesis": hypothesis}) for best, hypothesis in entries]
    root_count = len(overview.roots)
    return overview.model_copy(update={"roots": best_trees[:root_count], "sizes": best_trees[root_count:]})


def _check_metrics(study: StudyRecord, search_result: SearchResult) -> None:
    """Views show these records side by side, so they must have the same metrics."""
    validation = study.validation
    all_metrics: list[HeldOutMetrics] = []
    if isinstance(validation, HoldoutValidation):
        all_metrics = [validation.baseline, *validation.trees]
        require(len(validation.trees) <= len(search_result.hypotheses), "more trees are tested than listed")
        for hypothesis in search_result.hypotheses[:1]:
            metric_names = validation.baseline.quantifiers.keys()
            require(metric_names <= hypothesis.quantifiers.keys(), "a tested measure has no training value")
    elif isinstance(validation, CrossValidation):
        all_metrics = [
            metrics for fold in validation.folds for metrics in (fold.tree, fold.baseline) if metrics
        ]
        for metrics in all_metrics[:1]:
            averaged_names = validation.measures.keys() & validation.baseline.keys()
            require(
                averaged_names >= {"accuracy", *metrics.quantifiers}, "a measure has no mean over the folds"
            )
    for metrics in all_metrics:
        lengths = {len(metrics.classes), len(metrics.confusion), *map(len, metrics.confusion)}
        require(len(lengths) == 1, "a confusion matrix does not fit its classes")
        require(metrics.quantifiers.keys() == all_metrics[0].quantifiers.keys(), "the tested measures differ")
