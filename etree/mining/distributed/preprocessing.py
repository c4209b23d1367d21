"""The counterpart of `prepare_dataset` for rows that stay on the workers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add

from distributed import Future

from etree.errors import ETreeError
from etree.mining.distributed.client import ClusterClient
from etree.mining.distributed.loading import MAX_SHARED_VALUES, TableSchema, read_files
from etree.mining.distributed.partition_rows import (
    Extent,
    SharedValues,
    bin_partition,
    compute_extent,
    compute_quantile_grid,
    compute_statistics,
    select_partition_rows,
)
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.column_selection import get_column, resolve_settings
from etree.preprocessing.dataset import Dataset, fit_attributes
from etree.preprocessing.defaults import TableProfile, apply_defaults, choose_labels, describe_score_choice
from etree.preprocessing.encoders import IntervalEncoder
from etree.preprocessing.formatting import format_cut
from etree.preprocessing.row_filter import create_row_filters
from etree.preprocessing.row_selection import describe_dropped_rows, validate_max_weight, validate_where
from etree.preprocessing.target_grouping import define_target
from etree.tables.normalization import quote_text
from etree.tables.table import Table
from etree.task import AttributeSetting, Range, Task


def prepare_partitions(cluster: ClusterClient, task: Task) -> tuple[Dataset, TableProfile, int, list[Future]]:
    """Return a dataset without rows, its profile, the row count and futures of BinnedData."""
    assert task.data
    futures, schema = read_files(cluster, task.data, task.target, task.get_required_columns())
    header, high_cardinality = schema.header, schema.statistics.high_cardinality
    settings = _get_settings(header, task)
    _validate_high_cardinality(schema, task, settings)
    notices = validate_where(header, task.where)

    labeled_task = task.model_copy(
        update={"quality": task.quality.model_copy(update={"labels": choose_labels(task)})}
    )
    definition = define_target(header[task.target], labeled_task)
    high_cardinality -= {header[task.target].name}
    shared = cluster.broadcast((schema, task, definition.grouping))
    futures = [cluster.persist(select_partition_rows, raw, shared) for raw in futures]
    requests = (cluster.submit(compute_extent, future, high_cardinality) for future in futures)
    extents = list(_pool_extents(cluster.gather_in_order(requests, "files typed")))
    futures = [future for future, extent in zip(futures, extents, strict=True) if extent.row_count]
    shared_values = _merge_extents(header.replace_column(definition.all_classes), task, extents)
    _validate_identifiers(shared_values, task, high_cardinality & settings.keys(), extents)
    unlabeled_count = sum(extent.unlabeled_count for extent in extents)
    notices += describe_dropped_rows(
        header[task.target], unlabeled_count, sum(extent.zero_weight_count for extent in extents)
    )

    shared, mdl_columns = cluster.broadcast(shared_values), [name for name in settings if settings[name].mdl]
    requests = (cluster.submit(compute_statistics, future, shared, mdl_columns) for future in futures)
    statistics = reduce(add, cluster.gather_in_order(requests, "files summed"))
    target = shared_values.header[task.target]
    positive_labels = [] if definition.positive_label is None else [definition.positive_label]
    profile = TableProfile.compute(target, statistics, len(header.columns), positive_labels)
    resolved_task = apply_defaults(task, profile)
    notices += describe_score_choice(task, resolved_task)
    classes, selection = fit_attributes(shared_values.header, resolved_task, statistics, definition)
    attributes = tuple(
        attribute if attribute.name in shared_values.value_masks else _disable_rounding(attribute)
        for attribute in selection.attributes
    )
    notices += [*selection.notices, *_describe_grids(attributes, shared_values, settings)]

    shared = cluster.broadcast((shared_values, attributes, classes))
    binned_partitions = [cluster.persist(bin_partition, future, shared) for future in futures]
    dataset = Dataset(
        attributes=attributes,
        codes=(),
        degrees={},
        classes=classes,
        target=target.codes,
        weights=None,
        table=shared_values.header,
        root=selection.root,
        required=selection.required,
        left_out=selection.left_out,
        notices=tuple(notices),
        rows_without_class=unlabeled_count,
        row_filters=create_row_filters(header, task),
    )
    return dataset, profile, shared_values.row_count, binned_partitions


def _get_settings(header: Table, task: Task) -> dict[str, AttributeSetting]:
    """Return the setting of each column that may become an attribute."""
    forbidden = [get_column(header, name, "search.forbid") for name in task.search.forbid]
    settings, _ = resolve_settings(header, task)
    return {column.name: setting for column, setting in settings.items() if column not in forbidden}


def _validate_high_cardinality(
    schema: TableSchema, task: Task, settings: dict[str, AttributeSetting]
) -> None:
    """Refuse each use of a high-cardinality column that needs the list of its values."""
    header = schema.header
    if task.classes and (task.classes.equal_frequency or task.classes.equal_width):
        raise ETreeError("classes: with the files of a table on a cluster, give `cuts` or `groups`.")
    uses = {} if task.classes and task.classes.cuts else {header[task.target].name: "be the target"}
    for name, setting in settings.items():
        lists_values = (
            setting.split in ("each", "binary", "subset")
            or setting.groups
            or setting.ordered
            or setting.merge
        )
        is_cut = setting.cuts or setting.equal_width or setting.equal_frequency or setting.mdl
        if not header[name].kind.is_quantity or setting.ordered or (lists_values and not is_cut):
            uses[name] = "split by its values. Leave it out with search.forbid"
    for name, condition in task.where.items():
        if not isinstance(condition, Range):
            uses[get_column(header, name, "where").name] = "have values picked by `where`"
    if task.weights and not (column := get_column(header, task.weights, "weights")).kind.is_quantity:
        uses[column.name] = "give weights, being text"
    for name in sorted(schema.statistics.high_cardinality & uses.keys()):
        raise ETreeError(
            f"Column {quote_text(name)} has over {MAX_SHARED_VALUES:,} different values, "
            f"so on a cluster it cannot {uses[name]}."
        )


def _validate_identifiers(
    shared_values: SharedValues, task: Task, names: frozenset[str], extents: list[Extent]
) -> None:
    """Refuse a high-cardinality column that may be an identifier, since no process has all its values."""
    suspected_names = names.difference(*(extent.non_identifiers for extent in extents))
    for name in sorted(suspected_names) if task.attributes is None else ():
        if len(shared_values.header[name].values):
            raise ETreeError(
                f"Column {quote_text(name)} may be an identifier: no file repeats any of its whole numbers. "
                "Leave it out with search.forbid, or list the attributes."
            )


def _merge_extents(header: Table, task: Task, extents: list[Extent]) -> SharedValues:
    if not (row_count := sum(extent.row_count for extent in extents)):
        raise ETreeError(
            "No row is left to mine: none matches `where`, has a class and has a positive weight."
        )
    value_masks, samples = extents[0].value_masks, defaultdict(list)
    for extent in extents:
        for name, sample in extent.quantiles.items():
            samples[name].append(sample)
    columns = tuple(
        replace(
            column,
            values=column.values[value_masks[column.name]]
            if column.name in value_masks
            else compute_quantile_grid(samples[column.name]),
        )
        for column in header.columns
    )
    header = replace(header, columns=columns)
    if task.weights is not None:
        validate_max_weight(header[task.weights])
    return SharedValues(header, value_masks, row_count, task.target, task.weights)


def _pool_extents(extents: Iterable[Extent]) -> Iterator[Extent]:
    """Merge the value masks into the first extent as they arrive, to keep only one copy in memory."""
    first = None
    for extent in extents:
        first = first or extent
        for name in list(extent.value_masks) if extent is not first else ():
            first.value_masks[name] = first.value_masks[name] | extent.value_masks.pop(name)
        yield extent


def _disable_rounding(attribute: Attribute) -> Attribute:
    """Keep cuts and thresholds exact, since a grid does not show how far they can be rounded."""
    encoder = attribute.encoder
    if isinstance(encoder, IntervalEncoder):
        encoder = replace(encoder, texts=tuple(format_cut(encoder.kind, cut) for cut in encoder.cuts))
    return replace(attribute, encoder=encoder, has_short_thresholds=False)


def _describe_grids(
    attributes: tuple[Attribute, ...], shared_values: SharedValues, settings: dict[str, AttributeSetting]
) -> Iterator[str]:
    for attribute in attributes:
        setting, grid = settings[attribute.name], shared_values.header[attribute.name].values
        if attribute.name not in shared_values.value_masks and not setting.cuts and not setting.equal_width:
            yield (
                f"Column {quote_text(attribute.name)} has over {MAX_SHARED_VALUES:,} different values, so "
                f"its cuts were chosen on a grid of {len(grid):,} quantiles. The trees' figures are exact."
            )
