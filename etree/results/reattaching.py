"""Attaches the training rows to a loaded result."""

from dataclasses import replace

from etree.errors import ETreeError
from etree.preprocessing.dataset import Dataset
from etree.results.checksum import compute_data_checksum
from etree.results.search_result import SearchResult

_OTHER_TABLE = "This is not the table that the result was mined from"


def attach_dataset(result: SearchResult, dataset: Dataset) -> SearchResult:
    """Raises ETreeError unless `dataset` has the rows that were mined."""
    dataset = _reorder_attributes(dataset, result)
    expected = compute_data_checksum(result.dataset) if result.dataset else result.checksum
    if expected is None:
        raise ETreeError(
            "The result was mined from partitions on a cluster, so no table can be matched to it."
        )
    if compute_data_checksum(dataset) != expected or not _is_compatible(dataset, result):
        row_count = len(dataset.target)
        difference = (
            "its values differ"
            if row_count == result.rows
            else f"it gives {row_count:,} rows, not {result.rows:,}"
        )
        raise ETreeError(f"{_OTHER_TABLE}: {difference}.")
    return replace(result, dataset=dataset, attributes=dataset.attributes)


def _reorder_attributes(dataset: Dataset, result: SearchResult) -> Dataset:
    """The table's columns may have been reordered, and trees refer to attributes by index."""
    indices = {attribute.name: index for index, attribute in enumerate(dataset.attributes)}
    names = [attribute.name for attribute in result.attributes]
    if sorted(names) != sorted(indices):
        raise ETreeError(f"{_OTHER_TABLE}: it has other columns.")
    order = [indices[name] for name in names]
    return replace(
        dataset,
        attributes=tuple(dataset.attributes[index] for index in order),
        codes=tuple(dataset.codes[index] for index in order),
        degrees={
            new_index: dataset.degrees[old_index]
            for new_index, old_index in enumerate(order)
            if old_index in dataset.degrees
        },
    )


def _is_compatible(dataset: Dataset, result: SearchResult) -> bool:
    """Kernels index histograms by the result's codes without bounds checks."""
    used_indices = {
        *hypothesis.tree.graph.splits["attribute"].tolist() for hypothesis in result.hypotheses[:1]
    }
    pairs = ((dataset.attributes[index], result.attributes[index]) for index in used_indices)
    has_same_encoding = all(
        (fitted.split_type, fitted.size) == (saved.split_type, saved.size) for fitted, saved in pairs
    )
    return has_same_encoding and len(dataset.classes) == len(result.classes)
