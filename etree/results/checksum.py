"""A checksum of the training rows that is independent of their source and order."""

import hashlib
import json

import numpy as np

from etree.preprocessing.dataset import Dataset
from etree.utils.hashing import hash_rows


def compute_data_checksum(dataset: Dataset) -> str:
    """Return SHA-256 over the typed attribute and target columns and the weights."""
    digest, columns = hashlib.sha256(), []
    for name in sorted({dataset.classes.name, *(attribute.name for attribute in dataset.attributes)}):
        column = dataset.table[name]
        digest.update(json.dumps([name, column.kind.value, len(column.values)]).encode())
        if column.kind.is_quantity:
            digest.update((column.values + 0.0).astype("<f8").tobytes())
        else:
            digest.update(json.dumps([str(value) for value in column.values]).encode())
        columns.append(column.codes)
    if dataset.weights is not None:
        columns.append(dataset.weights.astype(np.float64).view(np.uint64))
    digest.update(np.sort(hash_rows(columns)).astype("<u8").tobytes())
    return digest.hexdigest()
