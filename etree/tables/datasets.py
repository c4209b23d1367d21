"""Named data sets: two that are downloaded once, and three that come with scikit-learn."""

import importlib.util
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
lazy import pooch

from etree.errors import ETreeError
from etree.tables.frames import read_frame
from etree.tables.normalization import NameIndex
from etree.tables.readers import read_file
from etree.tables.request import Batch, ReadRequest

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class PublishedDataset:
    converted_file_name: str  # A converted copy, which takes precedence.
    file_name: str
    url: str
    sha256: str
    settings: dict[str, object]  # The `data` keys for the publisher's file.


_COVERTYPE_COLUMNS = (
    *("Elevation", "Aspect", "Slope", "Horizontal_Distance_To_Hydrology", "Vertical_Distance_To_Hydrology"),
    *("Horizontal_Distance_To_Roadways", "Hillshade_9am", "Hillshade_Noon", "Hillshade_3pm"),
    "Horizontal_Distance_To_Fire_Points",
    *(f"Wilderness_Area{number}" for number in range(1, 5)),
    *(f"Soil_Type{number}" for number in range(1, 41)),
    "Cover_Type",
)
PUBLISHED_DATASETS = {
    "barbora": PublishedDataset(
        "barbora-loans.csv",
        "Barbora.mdb",
        "https://raw.githubusercontent.com/michalkovy/ferda/ce69a2d651f7d4d84ea9c2cef7c6e4aaf3e3ebe3"
        "/ferda/src/tests/OdbcTests/odbc/Barbora.mdb",
        "5298fa3765a07dcf494ae07608aeccad573cfd96589b8cf4002c1f5fa2085903",
        {"table": "Loans"},
    ),
    "covertype": PublishedDataset(
        "covertype.parquet",
        "covtype.data.gz",
        "https://ndownloader.figshare.com/files/5976039",
        "614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
        {"columns": _COVERTYPE_COLUMNS, "header": False},
    ),
}

_WINE_COLUMNS = (
    "alcohol malic_acid ash alcalinity_of_ash magnesium total_phenols flavanoids nonflavanoid_phenols "
    "proanthocyanins color_intensity hue od280_od315 proline"
)
_CELL_NUCLEUS_FEATURES = (
    "radius texture perimeter area smoothness compactness concavity concave_points symmetry fractal_dimension"
)
_BUNDLED_DATASETS = {  # File name and column names.
    "iris": ("iris.csv", ["sepal_length", "sepal_width", "petal_length", "petal_width"]),
    "wine": ("wine_data.csv", _WINE_COLUMNS.split()),
    "breast_cancer": (
        "breast_cancer.csv",
        [
            template.format(name)
            for template in ("mean_{}", "{}_error", "worst_{}")
            for name in _CELL_NUCLEUS_FEATURES.split()
        ],
    ),
}
_CLASS_NAMES = {"class_0": "cultivar_1", "class_1": "cultivar_2", "class_2": "cultivar_3"}
DATASETS = (*PUBLISHED_DATASETS, *_BUNDLED_DATASETS)


def read_dataset(name: str, request: ReadRequest) -> Iterator[Batch]:
    """Yield the batches of the data set `name`."""
    name = DATASETS[NameIndex(DATASETS).get_index(name, "data set")]
    if name in _BUNDLED_DATASETS:
        return iter([read_frame(_load_bundled(*_BUNDLED_DATASETS[name]), request)])
    published = PUBLISHED_DATASETS[name]
    path = _fetch_file(name, published)
    if path.name == published.file_name:
        request.data = request.data.model_copy(update=published.settings)
    return read_file(str(path), request)


def _load_bundled(file: str, names: list[str]) -> dict[str, np.ndarray]:
    """Return column name → (rows,) array: float64 features, and the classes as text."""
    package = importlib.util.find_spec("sklearn")  # Importing it takes a second.
    assert package and package.origin
    metadata, *lines = (Path(package.origin).parent / "datasets" / "data" / file).read_text().splitlines()
    *features, codes = np.loadtxt(lines, delimiter=",").T
    classes = np.array([_CLASS_NAMES.get(label, label) for label in metadata.split(",")[2:]])
    return dict(zip(names, features, strict=True)) | {"class": classes[codes.astype(int)]}


def _fetch_file(name: str, published: PublishedDataset) -> Path:
    """Return the path of a local copy, after downloading the file if there is none."""
    cache_directory = user_cache_path("etree") / "data"
    local_directory = os.environ.get("ETREE_DATA")
    for directory in [Path(local_directory), cache_directory] if local_directory else [cache_directory]:
        for path in (directory / published.converted_file_name, directory / published.file_name):
            if path.is_file():
                return path

    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        return Path(
            pooch.retrieve(
                published.url, published.sha256, published.file_name, cache_directory, downloader=downloader
            )
        )
    except (OSError, ValueError) as error:
        reason = "the download failed" if isinstance(error, OSError) else "the download has a wrong checksum"
        raise ETreeError(
            f"There is no copy of the data set {name}, and {reason}. Save {published.url} as "
            f"{published.file_name} in {cache_directory}, or in a directory that the environment "
            "variable ETREE_DATA names."
        ) from error
