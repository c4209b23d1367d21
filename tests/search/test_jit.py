"""Kernels run with or without their cache, and with a numba version that has not been tested."""

import os
import subprocess
import sys

import pytest

import etree
from etree.mining.precompilation import compile_other_kernels, compile_splitter
from etree.search.splitter import find_candidates
from etree.utils import jit
from etree.utils.jit import hash_sources

SCRIPT = """
import sys
import numpy as np
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import kernel, subroutine
from etree.utils.intrinsics import popcount

class Words(ArrayStruct):
    values: np.ndarray

@subroutine
def count_first_bits(words):
    return popcount(words.values[0])

@kernel
def count_bits(words):
    return count_first_bits(words)

print(count_bits(Words(np.array([7]))), "etree.utils.numba_compat" in sys.modules)
"""
UNTESTED_VERSION = "import numba\nnumba.version_info = numba.version_info._replace(short=(9, 9))\n"
FULL_DISK = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))\n"


def run_script(directory, preamble):
    script = directory / "script.py"
    script.write_text(preamble + SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NUMBA_CACHE_LOCATOR_CLASSES", None)
    process = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_an_untested_numba_version_compiles_and_caches_without_its_internals(tmp_path):
    assert run_script(tmp_path, UNTESTED_VERSION) == ["3", "False"]
    assert list((tmp_path / "cache").rglob("*.nbc"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_kernels_run_uncached_on_a_full_disk(tmp_path):
    assert run_script(tmp_path, FULL_DISK)[0] == "3"
    assert not list((tmp_path / "cache").rglob("*.nbc"))


def test_the_cache_key_covers_a_file_that_holds_only_constants(tmp_path):
    constants = tmp_path / "utils" / "limits.py"
    constants.parent.mkdir()
    constants.write_text("MAX_DEPTH = 1000\n")
    first_key = hash_sources(tmp_path)
    constants.write_text("MAX_DEPTH = 2000\n")
    assert hash_sources(tmp_path) != first_key


def test_only_the_first_run_with_a_cache_directory_starts_precompilation(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_CACHE_DIRECTORY", str(tmp_path / "kernels"))
    monkeypatch.setattr(jit.numba.config, "CACHE_LOCATOR_CLASSES", "")
    assert [jit.claim_first_run(), jit.claim_first_run()] == [True, False]


def test_precompilation_ranks_its_graph():
    assert compile_other_kernels() == 1


@pytest.mark.skipif(jit.numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_every_search_uses_the_precompiled_splitter():
    compile_splitter()
    columns = {"x": [0, 1, 2, 3] * 5, "y": [0, 1, 1, 0] * 5}
    etree.mine(
        columns, target="y", search={"thresholds": "all", "max_depth": 2}, quality={"rank_by": "brier"}
    )
    assert len(find_candidates.signatures) == 1
