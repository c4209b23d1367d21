"""Without a cluster."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

SCRIPT = """
import json, sys
from pathlib import Path
import etree

def peak():
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])

search = {"max_depth": 1, "threads": 1}
etree.mine(Path(sys.argv[1], "0.parquet"), "column_0", search=search)
before = peak()
rows = etree.mine(sys.argv[1], "column_0", search=search).rows
print(json.dumps([rows, peak() - before, sorted({"dask", "distributed"} & sys.modules.keys())]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_only_the_codes_are_held_and_nothing_of_dask_is_imported(tmp_path):
    part, files = pl.DataFrame(np.random.default_rng(0).integers(0, 4, (50_000, 40))), 30
    part.write_parquet(tmp_path / "0.parquet")
    for number in range(1, files):
        (tmp_path / f"{number}.parquet").hardlink_to(tmp_path / "0.parquet")
    rows, test_mask, imported = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path]))
    assert rows == files * len(part) and not imported
    assert test_mask < files * part.estimated_size() / 2


@pytest.mark.parametrize("extra_arguments", [[], ["--sweep", "search.n_best=1,2"]])
def test_the_missing_extra_is_named_for_a_directory(tmp_path, extra_arguments):
    (tmp_path / "0.csv").write_text("x,y\n0,L\n1,R\n")
    script = "import sys, etree.cli; sys.modules['distributed'] = None; sys.exit(etree.cli.main())"
    arguments = ["mine", tmp_path, "--target", "y", "--set", "search.cluster=local", *extra_arguments]
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert process.returncode == 2 and "needs the extra 'cluster'" in process.stderr
