"""The data that the page embeds, checked without a browser."""

import base64
import gzip
import re

import pytest

import etree

pytestmark = pytest.mark.usefixtures("released_defaults")


def read_report(path):
    """Return the page's text followed by its decompressed payload."""
    text = path.read_text(encoding="utf-8")
    return text + gzip.decompress(base64.b64decode(re.search(r'gzip">([^<]*)', text)[1])).decode()


@pytest.mark.parametrize(
    ("suffix", "expected_source"), [("/loans.csv", "loans.csv"), ("/*.csv", "*.csv"), ("", "a local table")]
)
def test_report_omits_data_directory(tmp_path, suffix, expected_source):
    directory = tmp_path / "client-acme"
    directory.mkdir()
    (directory / "loans.csv").write_text("Loans\n\nx,empty,y\n" + "1,,a\n2,,a\n8,,b\n9,,b\n" * 5)
    path = f"{directory}{suffix}"
    etree.mine(path, target="y", validation={"test": path}).save(tmp_path / "result.etree")
    etree.load(tmp_path / "result.etree").report(tmp_path / "report.html")
    text = read_report(tmp_path / "report.html")
    assert f"{expected_source}, 20 rows" in text
    assert "client-acme" not in text
    assert tmp_path.name not in text
