"""What 0.1.0 stored must load and predict as it did."""

import itertools
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import pandas as pd
import pytest

import etree

SAVING_DIRECTORY = Path(__file__).parent
RELEASED_DIRECTORY = SAVING_DIRECTORY / "released"
EXPECTED = json.loads((RELEASED_DIRECTORY / "expected.json").read_text())
# The UCI Car Evaluation table is the Cartesian product of its categories.
CAR_CATEGORIES = {
    "buying": ["vhigh", "high", "med", "low"],
    "maint": ["vhigh", "high", "med", "low"],
    "doors": ["2", "3", "4", "5more"],
    "persons": ["2", "4", "more"],
    "lug_boot": ["small", "med", "big"],
    "safety": ["low", "med", "high"],
}
CAR_ROWS = pd.DataFrame(itertools.product(*CAR_CATEGORIES.values()), columns=list(CAR_CATEGORIES))[
    :: EXPECTED["row_step"]
]


def load_pickle(path):
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize(("name", "load"), [("result.etree", etree.load), ("result.pickle", load_pickle)])
def test_released_result_loads_and_saves_again(name, load, tmp_path):
    loaded = load(RELEASED_DIRECTORY / name)
    loaded.save(tmp_path / "again.etree")
    for result in (loaded, etree.load(tmp_path / "again.etree")):
        assert str(result.sound) == EXPECTED["sound"]
        assert [hypothesis.score for hypothesis in result] == EXPECTED["scores"]
        assert result.predict(CAR_ROWS).tolist() == EXPECTED["result"]
        assert result.overview.roots
        assert result.summary is not None
        assert "safety" in result.explain()
        assert "safety" in str(result)


@pytest.mark.parametrize(("name", "load"), [("vote.pickle", load_pickle), ("cart.joblib", joblib.load)])
def test_released_estimator_loads_and_pickles_again(name, load):
    loaded = load(RELEASED_DIRECTORY / name)
    for estimator in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert estimator.predict(CAR_ROWS).tolist() == EXPECTED[Path(name).stem]
        assert estimator.feature_importances_.sum() == pytest.approx(1)
        assert estimator.get_params()["min_leaf"] == 1
        assert "safety" in estimator.result_.export("text")
        assert 0 < estimator.result_[0].quantifiers["f_measure"] <= 1


def test_released_estimator_loads_before_etree_is_imported():
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).tree_.attributes[0])"
    command = [sys.executable, "-c", script, RELEASED_DIRECTORY / "vote.pickle"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "safety\n"


@pytest.mark.parametrize("name", ["vote", "pruned", "leaf"])
def test_estimators_with_every_attribute_setting_keep_their_probabilities(name):
    sample = load_pickle(SAVING_DIRECTORY / "samples" / "estimators-0.1.0.pickle")
    probabilities = sample["estimators"][name].predict_proba(pd.DataFrame(sample["rows"]))
    assert probabilities.tolist() == [pytest.approx(row) for row in sample["probabilities"][name]]
    assert sample["estimators"]["unfitted"].get_params()["max_depth"] == 2


def get_key_paths(document, prefix=""):
    if isinstance(document, list):
        return {*get_key_paths(element, prefix) for element in document}
    if isinstance(document, dict):
        return {
            *(f"{prefix}{key}", *get_key_paths(value, f"{prefix}{key}.")) for key, value in document.items()
        }
    return set()


def get_saved_keys(path):
    """Return the member names of a result file, and the key paths of its JSON members."""
    with zipfile.ZipFile(path) as archive:
        documents = {name: json.loads(archive.read(name)) for name in archive.namelist() if ".json" in name}
        return set(archive.namelist()) | get_key_paths(documents)


@pytest.mark.parametrize(
    "name", ["released/result.etree", "samples/format-1.etree", "samples/format-1-study.etree"]
)
def test_saving_again_writes_every_key_of_format_1(name, tmp_path):
    etree.load(SAVING_DIRECTORY / name).save(tmp_path / "again.etree")
    assert get_saved_keys(SAVING_DIRECTORY / name) - get_saved_keys(tmp_path / "again.etree") == set()
